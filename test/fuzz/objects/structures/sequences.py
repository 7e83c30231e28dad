"""Productions for lists, tuples, deques, heaps and arrays."""

from objects.structures.rules import rules

LISTS = rules("""
    leaf list[T]: []
    leaf list[T]: <<[$T] | [$T, $T] | [$T] * (@int % 6)>>
    leaf list[T]: [$T(_i=int) for _i in range(<<@int | @int % 5>>)]
    list[T]: [$T(_e=U) for _e in @list[U]]
    list[T]: [_e for _e in $list[T] if $bool(_e=T)]
    list[T]: [_e for _r in @list[list[T]] for _e in _r]
    list[T]: <<list(@list[T]) | @list[T].copy() | list(reversed(@list[T])) | ($list[T] + $list[T]) | [*@list[T], $T]>>
    list[T]: @list[T][<<1: | :-1 | ::2 | ::-1 | :$int | $int: | $int:$int>>]
    list[O]: sorted($list[O]<< | , reverse=True>>)
    list[T]: sorted(@list[T], key=lambda _e: $O(_e=T))
    list[int]: list(range(<<@int | @int, 0, -2>>))
    list[tuple[T,U]]: list(zip(@list[T], $list[U]))
    list[tuple[int,T]]: list(enumerate($list[T]))
    list[list[T]]: [list(_r) for _r in zip(*@list[list[T]])]
    int: len(@list[T])
    int: sum(<<$list[int] | $int(_e=T) for _e in @list[T]>>)
    int: @list[E].<<count | index>>($E)
    bool: $E <<in | not in>> @list[E]
    bool: <<any | all>>($bool(_e=T) for _e in @list[T])
    T: @list[T][<<$int % len(@list[T]) | $int | -1>>]
    T: (@list[T].pop(<< | 0>>) if @list[T] else $T)
    T: <<min | max>>(@list[T], key=lambda _e: $O(_e=T))
    O: <<min | max>>(@list[O]<< | , default=$O>>)
    do: @list[T].append($T)
    do: for _i in range(@int):
        @list[T].append($T(_i=int))
    do: @list[T].<<insert($int, $T) | extend($list[T]) | reverse() | clear()>>
    do: @@list[T] += $list[T]
    do: @list[T][<<$int:$int | :1 | :>>] = $list[T]
    do: del @list[T][<<$int:$int | ::2 | -1: | $int>>]
    do: @list[O].sort(<< | reverse=True>>)
    do: _r = list(@list[T])
    & _r.sort(key=lambda _e: $O(_e=T))
    & @list[T][:] = _r
    do: if (_e := $E) in @list[E]:
        @list[E].remove(_e)
    do: for _e in <<@list[T] | @list[T] | reversed(@list[T]) | @list[T][1:]>>:
        $do(_e=T)
    do: for _i, _e in enumerate(@list[T]):
        $do(_i=int _e=T)
    do: for _e, _f in zip(@list[T], $list[U]):
        $do(_e=T _f=U)
    do: for _i in range(1, len(@list[T])):
        <<@list[T][_i] = $T(_i=int) | @list[T][_i], @list[T][_i // 2] = @list[T][_i // 2], @list[T][_i]>>
    do: while len(@list[T]) > <<0 | 3>>:
        _e = @list[T].pop()
        $do(_e=T)
    do: if @list[T]:
        $new(_e=T), *$new(_r=list[T]) = @list[T]
    else:
        _e, _r = $T, []
""")

HEAPS = rules("""
    do: heapq.<<heappush(@list[O], $O) | heapify(@list[O])>>
    do: for _i in range(@int):
        heapq.heappush(@list[O], $O(_i=int))
    O: (heapq.<<heappop(@list[O]) | heapreplace(@list[O], $O) | heappushpop(@list[O], $O)>> if @list[O] else $O)
    list[O]: heapq.<<nsmallest | nlargest>>(3, @list[O])
    int: bisect.<<bisect_left | bisect_right>>(@list[O], $O)
    do: bisect.insort(@list[O], $O)
""")

TUPLES = rules("""
    leaf tuple[T,U]: ($T, $U)
    do: $new(_e=T), $new(_f=U) = $tuple[T,U]
    do: for _e, _f in @list[tuple[T,U]]:
        $do(_e=T _f=U)
    leaf pair[T,U]: Pair($T, $U)
    pair[T,U]: @pair[T,U]._replace(first=$T)
    leaf seq[T]: <<() | ($T,)>>
    seq[T]: <<tuple($list[T]) | ($seq[T] + ($T,)) | (*@seq[T], $T) | @seq[T][1:] | @seq[T][::-1]>>
    list[T]: list(@seq[T])
    int: len(@seq[T])
    T: @seq[T][$int % len(@seq[T])]
    do: for _e in @seq[T]:
        $do(_e=T)
""")

DEQUES = rules("""
    leaf deque[T]: collections.deque(<< | maxlen=5>>)
    leaf deque[T]: collections.deque($list[T]<< | , 7>>)
    list[T]: list(@deque[T])
    int: len(@deque[T])
    bool: $E in @deque[E]
    T: (@deque[T]<<.pop() | .popleft() | [0] | [-1] | [len(@deque[T]) // 2]>> if @deque[T] else $T)
    do: @deque[T].<<append | appendleft>>($T)
    do: for _i in range(@int):
        @deque[T].<<append | appendleft>>($T(_i=int))
    do: @deque[T].<<rotate($int) | extend($list[T]) | extendleft($list[T]) | reverse() | clear()>>
    do: while len(@deque[T]) > <<0 | 2>>:
        _e = @deque[T].popleft()
        $do(_e=T)
    do: for _e in <<list(@deque[T]) | tuple(reversed(@deque[T]))>>:
        $do(_e=T)
    list[U]: [$U(_e=T) for _e in @deque[T] if $int != 3]
""")

ARRAYS = rules("""
    leaf array: <<np.zeros(3) | np.arange(@int % 5 + 1.0)>>
    array: <<np.full(@int % 4 + 1, $float, float) | np.array($list[float], float)>>
    array: (@array <<+ | ->> $N)
    array: @array<<[1:] | [::2] | [::-1][1:] | [:-1] | .copy()>>
    array: np.concatenate(<<[$array, $array] | @list[array]>>)
    float: <<@array.sum() | float(@array.sum()) | @array[$int % len(@array)]>>
    int: len(@array)
    list[float]: @array.tolist()
    do: @array[<<: | 1: | ::2 | :1>>] <<= | +=>> $float
    do: _e = @array
    & _e <<+= 1.0 | *= -1.0 | [:] = _e[::-1]>>
    do: $new(_r=list[array]) = [@array[<<_i + 1: | :_i | _i::2>>] for _i in range(@int % 7)]
    do: _m = np.zeros((@int % 5 + 1, 3))
    & $new(_r=list[array]) = <<list(_m) | [_m[:, _i] for _i in range(@int % 4)] | [_m[_i] for _i in range(len(_m))]>>
    do: for _e in @list[array]:
        _e[<<: | :1 | -1:>>] += <<@array.sum() % 4 | len(@array)>>
    do: for _i in range(len(@array)):
        @array[_i] += $N(_i=int)
""")

RULES = LISTS + HEAPS + TUPLES + DEQUES + ARRAYS
