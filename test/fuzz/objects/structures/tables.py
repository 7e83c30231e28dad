"""Productions for dicts and sets."""

from objects.structures.rules import rules

DICTS = rules("""
    leaf dict[H,T]: {}
    leaf dict[H,T]: {$H: $T<< | , $H: $T>>}
    leaf dict[H,T]: {$H(_i=int): $T(_i=int) for _i in range(@int)}
    dict[H,T]: {_e: $T(_e=H) for _e in $list[H]}
    dict[H,T]: {_k: $T(_k=H _e=U) for _k, _e in @dict[H,U].items() if $bool(_k=H)}
    dict[H,T]: <<dict(@dict[H,T]) | @dict[H,T].copy() | {**@dict[H,T], $H: $T} | ($dict[H,T]|$dict[H,T])>>
    dict[H,T]: <<dict(zip($list[H], $list[T])) | dict.fromkeys($list[H], $T)>>
    list[H]: <<list(@dict[H,T]) | list(reversed(@dict[H,T])) | [*@dict[H,T].keys()]>>
    list[T]: list(@dict[H,T].values())
    list[tuple[H,T]]: list(@dict[H,T].items())
    list[K]: sorted(@dict[K,O], key=@dict[K,O].get)
    int: len(@dict[H,T])
    bool: $H <<in | not in>> @dict[H,T]
    T: @dict[H,T].<<get | pop | setdefault>>($H, $T)
    T: @dict[H,T][<<$H | next(iter(@dict[H,T]))>>]
    opt[T]: @dict[H,T].<<get($H) | pop($H, None)>>
    tuple[H,T]: @dict[H,T].popitem()
    do: @dict[H,T][$H] = $T
    do: for _i in range(@int):
        @dict[H,T][$H(_i=int)] = $T(_i=int)
    do: for _e in $list[H]:
        @dict[H,N][_e] = @dict[H,N].get(_e, 0) + $N
    do: @dict[H,list[T]].setdefault($H, []).append($T)
    do: @dict[H,T].<<update($dict[H,T]) | clear()>>
    do: for _k in list(@dict[H,T])<< | [::2]>>:
        if $bool(_k=H):
            del @dict[H,T][_k]
    do: for _k, _e in @dict[H,T].items():
        $do(_k=H _e=T)
    do: for _e in @dict[H,T].values():
        $do(_e=T)
    leaf record[T,U]: <<{'a': $T, 'b': $U} | dict(a=$T, b=$U) | {'b': $U, 'a': $T}>>
    record[T,U]: {**@record[T,U], 'a': $T}
    do: @record[T,U]['c'] = $int
    int: @record[T,U].<<get | pop>>('c', 0)
""")

DICT_SUBCLASSES = rules("""
    leaf counter[K]: collections.Counter(<< | $list[K]>>)
    counter[K]: ($counter[K] <<+ | ->> $counter[K])
    int: <<@counter[K][$K] | len(@counter[K]) | sum(@counter[K].values())>>
    list[tuple[K,int]]: @counter[K].most_common(<< | 3>>)
    do: @counter[K]<<[$K] += $int | .update($list[K])>>
    leaf groups[K,T]: collections.defaultdict(list)
    list[T]: @groups[K,T][$K]
    do: for _i in range(@int):
        @groups[K,T][$K(_i=int)].append($T(_i=int))
    do: for _k, _e in list(@groups[K,T].items()):
        $do(_k=K _e=list[T])
    leaf ordered[K,T]: collections.OrderedDict()
    do: for _i in range(@int):
        @ordered[K,T][_k := $K(_i=int)] = $T(_i=int)
        @ordered[K,T].move_to_end(_k<< | , last=False>>)
    do: while len(@ordered[K,T]) > 3:
        _k, _e = @ordered[K,T].popitem(<< | last=False>>)
        $do(_k=K _e=T)
    list[K]: list(@ordered[K,T])
    T: @ordered[K,T].<<get | pop>>($K, $T)
""")

SETS = rules("""
    leaf set[H]: set()
    set[H]: <<{$H} | {$H, $H} | set($list[H]) | @set[H].copy()>>
    leaf set[H]: {$H(_i=int) for _i in range(@int)}
    set[H]: ($set[H]<<& | - | ^>>$set[H])
    set[H]: <<($set[H]|$set[H]) | @set[H].union($list[H]) | @set[H].intersection($list[H])>>
    set[K]: set(@dict[K,T])
    list[K]: <<list(@set[K]) | [_e for _e in @set[K] if $bool(_e=K)]>>
    list[O]: sorted(@set[O])
    int: len(@set[H])
    bool: $H <<in | not in>> @set[H]
    bool: @set[H]<< <= $set[H] | > $set[H] | .isdisjoint($list[H])>>
    K: (@set[K].pop() if @set[K] else $K)
    do: @set[H].<<add | add | discard | remove>>($H)
    do: for _i in range(@int):
        @set[H].<<add | add | discard>>($H(_i=int))
    do: @set[H].<<update($list[H]) | difference_update($list[H]) | clear()>>
    do: @@set[H] <<-= | &= | ^=>> $set[H]
    do: for _e in @set[K]:
        $do(_e=K)
    leaf frozenset[K]: frozenset(<< | [$K] | $list[K]>>)
    frozenset[K]: <<(@frozenset[K]|{$K}) | (@frozenset[K] - {$K}) | ($frozenset[K] & $frozenset[K])>>
    frozenset[K]: frozenset($set[K])
    list[K]: list(@frozenset[K])
    int: len(@frozenset[K])
    bool: $K in @frozenset[K]
""")

RULES = DICTS + DICT_SUBCLASSES + SETS
