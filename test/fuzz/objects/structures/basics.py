"""Productions for numbers, conditions, control flow, errors, copies and prints."""

from objects.structures.rules import rules

NUMBERS = rules("""
    leaf int: <<0 | 1 | 2 | 3 | 7 | -1 | 12>>
    int: ($int <<+ | - | ^>> $int)
    int: ($int * $int % <<97 | 1009>>)
    int: ($int <<% 5 | // 2 | & 7>>)
    int: <<min | max>>($int, $int)
    leaf float: <<0.0 | 0.5 | -1.25 | 2.0>>
    float: ($float <<+ | ->> $N)
    float: <<float($int) | ($int / 4) | -$float>>
    leaf bool: @int % <<2 | 3>> == <<0 | 1>>
    bool: $N <<< | >= | == | !=>> $N
    bool: (<<not | $bool and | $bool or>> $bool)
    bool: @O <<< | <= | >>> $O
    bool: @E <<== | !=>> $E
    bool: @M <<is | is not>> $M
    bool: <<bool | not >>(@M)
""")

WIDE_INTEGERS = rules("""
    wide: (($int * 6364136223846793005 + 1442695040888963407) & 0xFFFFFFFFFFFFFFFF)
    wide: (($wide * <<$wide | 0x9E3779B97F4A7C15>>) <<& 2**64 - 1 | % 2**64>>)
    wide: ($wide ^ $wide)
    wide: ($wide >> 7)
    wide: ($wide << 13 & 2**64 - 1)
    leaf wide: (abs($int) * 2**<<40 | 61>> % 2**64)
    wide: (($int + 2**<<33 | 50>>) * ($int + 2**41) % <<1000000007 | (2**61 - 1)>>)
    wide: pow($int, abs($int) + 50, <<1000000007 | 2**61 - 1>>)
    int: ($wide <<% 101 | // 2**58 | & 63>>)
    bool: $wide > $wide
    do: _h = 14695981039346656037
    & for _e in $list[int]:
        $new(_h=wide) = ((_h ^ (_e & 255)) * 1099511628211) <<& 0xFFFFFFFFFFFFFFFF | % 2**64>>
""")

UNIONS = rules("""
    leaf opt[T]: None
    opt[T]: $T
    leaf opt[T]: ($T if $bool else None)
    bool: @opt[T] <<is | is not>> None
    R: (@opt[R] if @opt[R] is not None else $R)
    do: if (_e := @opt[T]) is not None:
        $do(_e=T)
    leaf either[T,U]: ($T if $bool else $U)
    either[T,U]: <<$T | $U>>
    bool: isinstance(@either[T,U], <<int | list | tuple | str | (int, float)>>)
""")

FLOW = rules("""
    T: ($T if $bool else $T)
    do: @@T = $T
    do: @@N <<+= | -=>> $N
    do: _e = $T
    & @@T, $new(_r=T) = _e, @@T
    do: if $bool:
        $do()
    do: if $bool:
        $do()
    else:
        $do()
    do: for _i in range(<<@int | @int % 7 | 1, @int, 2>>):
        $do(_i=int)
    do: for _i in range(@int):
        if $bool(_i=int):
            <<break | continue>>
        $do(_i=int)
    do: _i = @int
    & while _i > 0:
        _i <<-= 1 | //= 2>>
        $do(_i=int)
    do: def _g(_e):
        $do(_e=T)
        return $U(_e=T)
    & $new(_r=list[U]) = <<[_g(_f) for _f in @list[T]] | list(map(_g, @list[T]))>>
    do: def _g():
        for _e in @list[T]:
            if $bool(_e=T):
                yield $U(_e=T)
    & for _f in _g():
        $do(_f=U)
    do: for _e in @list[T]:
        if $bool(_e=T):
            break
    else:
        $do()
    do: if $bool and $bool:
        return $T
    do: print($P)
    do: print(<<@P | @P, $int, sep='|' | f'{@P} {$int:4d}' | repr(@P)>>)
    M: copy.<<copy | deepcopy>>(@M)
""")

ERRORS = rules("""
    do: if $bool and $bool:
        raise <<Failure($int) | ValueError('bad') | KeyError($int) | Failure($int, $P)>>
    do: assert $int != <<5 | 11 | 30>>
    do: try:
        $do()
        if $bool:
            raise Failure($int)
        $do()
    except Failure as _x:
        _e = _x.args[0]
        $do(_e=int)
    do: try:
        $do()
    except <<Failure | LookupError | (IndexError, ZeroDivisionError) | (ValueError, AttributeError)>>:
        $do()
    do: try:
        $do()
    finally:
        $do()
""")

RULES = NUMBERS + WIDE_INTEGERS + UNIONS + FLOW + ERRORS
