"""Productions for text and bytes that only the run knows."""

from objects.structures.rules import rules

EITHER = rules("""
    S: ($S + $S)
    S: (@S * (@int % 3))
    S: @S[<<1: | :-1 | ::-1 | ::2 | :$int | $int: | $int:$int>>]
    S: @S.<<upper | lower | title | swapcase | capitalize | strip | lstrip | rstrip>>()
    S: @S.<<replace($S, $S) | strip($S) | removeprefix($S) | partition(@S[-1:])[0] | zfill(6) | center(9) | ljust(5)>>
    S: $S.join(<<$list[S] | $S(_e=T) for _e in @list[T]>>)
    list[S]: @S.<<split() | split(@S[:1]) | rsplit(None, 2) | splitlines()>>
    int: len(@S)
    int: @S.<<find | rfind | count | index>>($S)
    bool: <<$S in @S | @S.startswith($S) | @S.endswith($S)>>
    bool: @S.<<isalpha | isdigit | isspace | isupper | islower | isalnum>>()
    do: for _i in range(@int):
        @@S += $S(_i=int)
""")

TEXT = rules("""
    leaf str: <<'' | 'a' | 'b' | ' ' | 'ab' | 'é' | 'ß' | '字'>>
    str: <<chr(97 + $int % 26) | chr(900 + $int % 60) | str($N) | 'abcde'[$int % 5] | bin($int)>>
    str: <<f'{$int}:{@str}' | f'{@int:03d}' | f'{@float:.2f}' | f'{@str:^7}' | f'{@str!r}'>>
    str: <<('%d-%s' % ($int, $str)) | '{} {}'.format($str, $int)>>
    str: <<str | repr>>(@V)
    str: <<@str[$int % len(@str)] | ''.join(sorted(@str)) | ''.join(reversed(@str)) | @str.casefold()>>
    list[str]: list(@str)
    int: <<ord(@str[-1]) % 100 | int(str($int) + '1') | (int(@str) if @str.isdigit() else 0)>>
    do: for _e in @str:
        $do(_e=str)
""")

BYTES = rules("""
    leaf bytes: <<b'' | b'a' | b' ' | b'ab' | bytes([255])>>
    bytes: <<bytes([$int % 256]) | bytes(_e % 256 for _e in $list[int])>>
    bytes: $str.encode()
    str: $bytes.<<decode() | decode('latin-1') | hex()>>
    int: <<@bytes[$int % len(@bytes)] | sum(@bytes)>>
    list[int]: list(@bytes)
    do: for _e in @bytes:
        $do(_e=int)
""")

RULES = EITHER + TEXT + BYTES
