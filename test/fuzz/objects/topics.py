"""What programs of objects are made of, in the notation that `notation.py` explains.

Every program takes `x`, an array of four floats, and `n`, an int from 0 to 3. What the compiler may refuse has a
low weight, so that most programs compile.
"""

from objects.notation import Topic

CORE = Topic(
    0,
    definitions="""
        import collections
        import copy
        import dataclasses
        import enum
        import functools
        import math
        import types
        import typing
        import numpy as np
        BYTES = np.array([100, 200], np.uint8)
    """,
    c="<<0 | 1 | 2 | 2 | 3 | -1 | 0.5 | 2.0 | -1.5 | 0.0 | -0.0 | True>>",
    i="<<0 | 1 | 2>>",
    k="<<'a' | 'b' | 'c'>>",
    n="""
        $c
        x[$i]
        <<n | float(x[$i])>>
        ($n <<+ | ->> $n)
        ($n * <<2 | -1 | 2.0 | n>>)
        ($n if $p else $n)
        <<len | sum>>($l)
    """,
    p="""
        x[$i] > 0
        n > <<0 | 1 | 2>>
        $n <<> | <= | == | !=>> $n
        (<<not | x[$i] < 0 and | n == 1 or>> $p)
    """,
    a="""
        x
        (<<x | BYTES>> <<* | +>> $n)
        (x <<* | +>> $c)
    """,
    l="""
        [$c, x[$i]]
        [$n, $n]
        [e * $c for e in x.tolist() if e > 0]
    """,
    d="{'a': $c, 'b': x[$i]}",
    t="""
        <<str | repr>>($any)
        f"{ $any<<!r | !s | >>}"
        ('<<%s | %r>>' % ($any,))
    """,
    any="""
        <<$n | $n | $p | $a | $l | $d>>
        <<n | None | 'a'>>
    """,
    do="""
        v0 <<= | += | += | -=>> $n
        v0 += $n
        print(<<$any | $t | $n, $any>>)
    """,
    flow="""
        if $p:
            $block()
        if $p:
            $block()
        else:
            $block()
        for i in range(n):
            $block(n=i)
        for e in <<x | x.tolist() | $l>>:
            if <<e > 0 | e < 1 | $p>>:
                <<break | continue>>
            $block(n=e)
        try:
            $block()
            if $p:
                raise <<ValueError | KeyError>>($n)
            $block()
        except <<ValueError | LookupError | Exception>>:
            $block()
        try:
            $block()
            v0 += x[n + <<1 | 2>>]
        finally:
            $block()
        if $p:
            $block()
            <<raise ValueError($t) | return $any>>
        def inner(e):
            nonlocal v0
            $block(n=e)
            return $any
        & $new(any) = inner($n)
    """,
)

# Arguments that look alike

NUMBERS = Topic(
    4,
    portable=True,
    parameters="s",
    arguments="""
        2 ~ 2.0 ~ np.int64(2) ~ np.float32(2) ~ np.uint8(2) ~ np.array(2)
        1 ~ True ~ 1.0 ~ np.True_ ~ np.float64(1)
        0.0 ~ -0.0 ~ 0 ~ False ~ np.float64(-0.0)
    """,
    n="""
        s
        math.copysign(1, s)
    """,
    a="(BYTES <<* | +>> s)",
    p="""
        isinstance(s, <<int | float | bool | np.integer | np.generic>>)
        <<type(s) is int | s is True | hasattr(s, 'dtype') | s in (1, 2)>>
    """,
    any="""
        <<s | type(s).__name__ | {s: 1} | [s, s]>>
        {0: 'zero', 1: 'one', 2.0: 'two'}[s]
        <<max | min>>(s, $c)
    """,
)
KEYS = Topic(
    6,
    portable=True,
    parameters="table",
    arguments="""
        {2: 1.0} ~ {2.0: 1.0} ~ {np.int64(2): 1.0} ~ {2: 1}
        {1: 3, 0: 4} ~ {True: 3, False: 4} ~ {0: 4, 1: 3} ~ {1.0: 3, 0.0: 4} ~ {1.0: 3, -0.0: 4}
        {'a': 1, 'b': 2} ~ {'b': 2, 'a': 1} ~ {'b': 1, 'a': 2} ~ {'a': 1, 'b': 2, 'c': 0} ~ {'a': 1.0, 'b': 2}
        {(1, 0.0): 1} ~ {(1, -0.0): 1} ~ {(True, 0): 1} ~ {(1.0, 0.0): 1}
        {'a': 1} ~ collections.<<OrderedDict | Counter>>(a=1) ~ collections.defaultdict(<<int | float>>, a=1)
    """,
    d="<<table | table | dict(table) | {**table, 'c': $c}>>",
    k="<<1 | 2 | 2.0 | True | 0>>",
    n="""
        table.get($k, $c)
        <<len(table) | next(iter(table.values()))>>
    """,
    any="""
        <<list | sorted | max | tuple>>(table)
        list(table.<<items | values>>())
        [BYTES * key for key in table]
        {key: value * x[0] for key, value in table.items()}
    """,
    p="$k in table",
    do="""
        table[$k] = $n
        table.<<pop | setdefault>>($k, $c)
        print(table)
    """,
    flow="""
        for key, value in table.items():
            $block(any=key, n=value)
    """,
)
MEMBERS = Topic(
    5,
    portable=True,
    parameters="group",
    arguments="""
        frozenset({1, 2}) ~ frozenset({1.0, 2.0}) ~ frozenset({True, 2}) ~ {1, 2} ~ {1.0, 2}
        frozenset({0.0}) ~ frozenset({-0.0}) ~ frozenset({0}) ~ {False}
        range(0) ~ range(2, 2) ~ range(3, 1, 2)
        range(0, 3, 2) ~ range(0, 4, 2) ~ (0, 2) ~ [0, 2]
        range(1, 2) ~ range(1, 3, 5) ~ range(1, 0, -1)
        (1, 0.0) ~ (1.0, -0.0) ~ (True, 0) ~ [1, 0.0] ~ (1, -0.0)
        [1, 2] ~ [1.0, 2.0] ~ [1, 2.0] ~ [True, 2] ~ [np.int64(1), np.int64(2)] ~ collections.deque([1, 2])
    """,
    l="sorted(group)",
    n="<<len | sum>>(group)",
    p="<<$n in group | isinstance(group, (tuple, frozenset)) | bool(group)>>",
    any="""
        group
        [BYTES * e for e in sorted(group)]
        getattr(group, '<<start | stop | step>>', None)
        <<max | min>>(group, default=None)
    """,
)
OPTIONS = Topic(
    2,
    portable=True,
    parameters="option",
    arguments="""
        slice(0, 2) ~ slice(False, 2) ~ slice(np.int64(0), 2) ~ slice(None, 2)
        0j ~ complex(-0.0, 0.0) ~ complex(0.0, -0.0) ~ 0.0
        np.dtype('f8') ~ float ~ np.float64 ~ 'f8'
        ('a', (1, 0.0)) ~ ('a', (True, -0.0)) ~ ('a', [1, 0.0])
        'a' ~ np.str_('a') ~ None
    """,
    any="""
        <<option | [option] | type(option).__name__ | repr(option)>>
        <<x[option] | BYTES.astype(option) | option.start | option[1] | option * 1>>
    """,
)
KEYWORDS = Topic(
    5,
    portable=True,
    definitions="""
        def named(a=1, b=2.0, **rest):
            return a - b, rest
    """,
    parameters="**options",
    arguments="""
        a=1, b=2 ~ b=2, a=1 ~ b=1, a=2 ~ a=1.0, b=2 ~ a=1
        a=0.0, c=1, b=2 ~ c=1, b=2, a=0.0 ~ a=-0.0, c=True, b=2 ~ b=2, a=0.0, c=1
    """,
    d="<<options | dict(options) | dict(z=1, **options)>>",
    l="list(options.values())",
    n="options.<<get | pop>>($k, $c)",
    a="np.array(list(options.values()))",
    any="""
        <<list(options) | '-'.join(options) | next(iter(options)) | options.popitem()>>
        <<named | functools.partial(named, b=$c) | functools.partial(named, z=$c)>>(**options)
        named(<<b=$n, a=$n | z=$n, y=$n>>)
    """,
)
SHARED_CONTAINERS = Topic(
    6,
    portable=True,
    parameters="left, right",
    arguments="""
        (z := [1.0, 2.0]), z ~ [1.0, 2.0], [1.0, 2.0] ~ [1, 2], [1.0, 2.0]
        (z := {0: 1, 1: 2}), z ~ {0: 1, 1: 2}, {0: 1, 1: 2} ~ {0: 1, 1: 2}, {1: 2, 0: 1}
        (z := np.ones(2)), z ~ np.ones(2), np.ones(2) ~ (z := np.ones(2)), z[::-1]
        [z := [1], z], z ~ [[1], [1]], [1] ~ [z := [1], [1]], z ~ [z := [1], z], [1]
        (z := collections.deque([1, 2])), z ~ collections.deque([1, 2]), collections.deque([1, 2], 2)
    """,
    side="<<left | right | right | (left if x[$i] > 0 else right)>>",
    n="<<$side[0] | $side[-1] | len($side) | left[0][0]>>",
    p="<<left is right | left[0] is right>>",
    any="""
        <<$side | [$side, $side] | {'a': $side}>>
        copy.<<copy | deepcopy | deepcopy>>(<<$side | [left, right]>>)
    """,
    do="""
        $side[0] <<= | +=>> $n
        <<$side | left[0]>>.append($n)
        left[0], right[1] = right[1], $n
        <<left | right>> += [$c]
    """,
)
LOCAL_CONTAINERS = Topic(
    4,
    portable=True,
    l="<<list($l) | $l[::-1] | ($l + [$n]) | ($l if $p else $l) | sorted($l) | list($d.values())>>",
    d="""
        {$k: $n, $k: $n}
        <<dict($d) | ($d if $p else $d) | ($d|$d) | dict.fromkeys('ba', $n)>>
    """,
    k="<<1 | 1.0 | True | 0.0 | -0.0 | n>>",
    any="""
        <<[$l] * 2 | [$l for _ in range(n)] | dict.fromkeys('ab', $l) | {$k, $k}>>
        collections.<<Counter | deque>>($l)
    """,
    do="""
        $new(l) = $l; $new(any) = <<[$new(l), $new(l)] | {'a': $new(l)} | [$new(l)] * n>>; $new(l).append($n)
        $new(d) = $d; $new(d)[$k] = $n; $new(d).<<pop | setdefault>>($k, $c)
        $l.<<append($n) | reverse() | insert(0, $n)>>
    """,
    flow="""
        $new(any), rows = [], []
        & for e in x.tolist():
            row = <<[e] | {'a': e} | (e, [n])>>
            rows.append(row)
            if e > 0:
                $new(any).append(row)
        & $new(rows) = <<rows | rows[::-1] | copy.deepcopy([rows, $new(any)])>>
        $new(l) = $l
        & for i in range(n):
            $block(n=i)
            $new(l) = <<$new(l) + [i] | $l | $new(l) if $p else [i]>>
        $new(d) = {}
        & for e in $l:
            $new(d)[<<e | e > 0 | int(e) | $k>>] = $n
        for key, value in list($d.items()):
            $block(any=key, n=value)
    """,
)

# Outside state

GLOBALS = Topic(
    6,
    definitions="""
        LEVEL = $c
        STOP = False
        SHAPE = <<(1, 0.0) | frozenset({1, 0.0}) | range(0, 3, 2)>>
        config = types.SimpleNamespace(gain=$c, stop=False)
        def bump(by):
            LEVEL += by
            STOP = LEVEL > 2
            return LEVEL
    """,
    n="<<LEVEL | LEVEL | config.gain | bump($c) | getattr(config, 'extra', $c) | sum(SHAPE)>>",
    p="<<STOP | config.stop | hasattr(config, 'extra') | isinstance(LEVEL, int)>>",
    any="<<SHAPE | sorted(SHAPE) | config | vars(config) | BYTES * LEVEL>>",
    do="""
        <<LEVEL | config.gain | config.extra>> <<= | = | +=>> $n
        <<STOP | config.stop>> = $p
    """,
    flow="""
        for e in x:
            if <<STOP | config.stop>>:
                break
            $block(n=e)
            <<STOP = e < 0 | config.stop = e < 0 | bump(1)>>
    """,
    change="""
        <<LEVEL | config.gain>> = <<$c | np.int64(2) | np.float32(0.5)>>
        LEVEL = <<float | int | bool | -float | np.float64>>(LEVEL)
        <<STOP = not STOP | config.stop = not config.stop>>
        <<config.extra = $c | del config.extra | config = copy.copy(config)>>
        SHAPE = <<(1.0, -0.0) | (True, 0) | frozenset({True, -0.0}) | range(0, 4, 2)>>
    """,
)
OUTSIDE_CONTAINERS = Topic(
    8,
    definitions="""
        LOG = <<[] | [1.0, 2.0] | [1, 2.0] | [0]>>
        ALIAS = <<LOG | list(LOG)>>
        QUEUE = collections.deque([1.0, 2.0]<<, 3 | >>)
        TABLE = <<dict | dict | collections.OrderedDict | collections.Counter>>({'a': 1, <<'b' | 2 | 0.0>>: 2.0})
        NESTED = {'log': <<LOG | [3]>>, 'table': TABLE}
    """,
    l="<<LOG | LOG | ALIAS | NESTED['log'] | list(QUEUE)>>",
    d="<<TABLE | NESTED['table']>>",
    n="""
        <<len(LOG) | LOG[-1] | QUEUE[0] | len(QUEUE) | TABLE['a'] | len(TABLE)>>
        <<LOG.pop() | QUEUE.popleft() | TABLE.get($k, $c) | TABLE.pop($k, $c)>>
    """,
    p="<<$k in TABLE | LOG is ALIAS | bool(LOG) | $c in LOG>>",
    any="<<QUEUE | NESTED | list(TABLE) | list(TABLE.items()) | copy.deepcopy(NESTED)>>",
    do="""
        <<LOG | ALIAS | QUEUE | NESTED['log']>>.append($n)
        <<LOG | QUEUE>>.<<extend([$n, $c]) | clear() | reverse()>>
        <<QUEUE.appendleft($n) | QUEUE.rotate(1) | LOG.insert(0, $n) | LOG.sort() | LOG += [$n] | del LOG[:1]>>
        <<TABLE[$k] | LOG[0] | QUEUE[-1]>> <<= | = | +=>> $n
        <<TABLE.setdefault($k, $n) | TABLE.update(b=$n) | TABLE['a'] = TABLE.pop('a')>>
        <<LOG | NESTED['log']>> = $l
    """,
    change="""
        <<LOG | QUEUE | ALIAS>>.<<append($c) | pop() | clear() | reverse()>>
        <<LOG | ALIAS | NESTED['log']>> = <<list(LOG) | LOG | [float(e) for e in LOG]>>
        <<TABLE[$k] = $c | TABLE.pop($k) | TABLE['a'] = TABLE.pop('a')>>
        <<TABLE[2.0] = TABLE.pop(2) | TABLE[-0.0] = TABLE.pop(0.0) | TABLE = TABLE.copy()>>
        QUEUE = collections.deque(QUEUE, <<2 | None>>)
    """,
)
FUNCTIONS = Topic(
    5,
    definitions="""
        def make(step):
            count = 0
            def tick():
                nonlocal count
                count += step
                return count
            def peek():
                return step
            return tick, peek
        tick, peek = make($c)
        def scaled(e, by=2, *, shift=0.0):
            return e * by + shift
        def negated(e, by=2, *, shift=0.0):
            return -e
        def remember(e, seen=[]):
            seen.append(e)
            return seen
        bound = functools.partial(scaled, by=2)
        scaled.unit = 1
    """,
    parameters="gain=2",
    arguments="~ ~ gain=2 ~ gain=2.0",
    n="""
        <<tick() | peek() | gain | scaled.unit>>
        <<scaled | scaled | bound>>($n<<, shift=$c | >>)
    """,
    l="remember($n)",
    a="<<scaled | bound>>(BYTES)",
    change="""
        <<scaled | program>>.__defaults__ = (<<2.0 | 3 | True | np.int64(2)>>,)
        <<scaled.__kwdefaults__['shift'] | bound.keywords['by'] | scaled.unit>> = $c
        peek.__closure__[0].cell_contents = $c
        <<tick() | tick, peek = make($c) | remember($c) | remember.__defaults__ = ([],)>>
        <<scaled = negated | scaled.__code__ = negated.__code__>>
    """,
)

# Instances

_BASE = """
        class Base:
            <<__slots__ = () | pass | pass>>
            rate = $c
            def get(self):
                return self.v * self.rate
"""
_REST = """
        class Child(Box):
            def get(self):
                return super().get() + 1
        def other_get(self):
            return -self.v
        BOX = <<Box | Box | Child>>($c)
"""
_BOXES = (
    """
        class Box(Base):
            w = 1
            def __init__(self, v):
                self.v = v
    """,
    """
        @dataclasses.dataclass
        class Box(Base):
            v: float
            w: int = 1
    """,
)
INSTANCES = Topic(
    8,
    definitions=tuple(_BASE + box + _REST for box in _BOXES),
    o="""
        BOX
        <<Box | Box | Child>>(<<$c | x[$i] | $n>>)
        ($o if $p else $o)
    """,
    n="$o.<<v | v | w | rate | get()>>\n<<Box | Child | Base>>.rate\nBOX.<<v | rate | get()>>",
    any="$o",
    do="""
        $o.<<v | v | w | rate>> <<= | +=>> $n
        BOX.v <<= | +=>> <<$c | x[$i]>>
    """,
    change="""
        BOX.<<v | w | rate>> = $c
        <<Base | Box | Child>>.<<rate | rate | w>> = $c
        del <<BOX | Box | Child>>.<<rate | w | get>>
        <<Base | Box | Child>>.get = other_get
        BOX.get = types.MethodType(other_get, BOX)
        <<BOX = copy.copy(BOX) | BOX.__class__ = <<Box | Child>> | BOX.__dict__ = dict(vars(BOX), v=$c)>>
    """,
)


def _of_instances(weight, **parts):
    return Topic(weight, needs=(INSTANCES,), **parts)


SHARED_INSTANCES = _of_instances(
    6,
    parameters="p, q",
    arguments="""
        (z := Box(1)), z ~ Box(1), Box(1) ~ Box(1.0), Box(True) ~ Box(1), Child(1)
        BOX, BOX ~ BOX, copy.copy(BOX) ~ copy.copy(BOX), BOX
    """,
    o="<<p | q>>",
    p="<<p is q | p == q | p is BOX | q in [p]>>",
    n="<<p | q>>.<<v | get()>>",
    do="""
        <<p | q>>.v <<= | +=>> $n
        p.v, q.v = q.v + 1, $n
        <<p.peer = q | BOX = p | p, q = q, p>>
    """,
)
OWN_DICT = _of_instances(
    1,
    parameters="owner, fields",
    arguments="(z := Box(1)), vars(z) ~ (z := Box(1)), dict(vars(z)) ~ BOX, vars(BOX) ~ Box(1), vars(BOX)",
    o="owner",
    n="<<owner.v | fields['v']>>",
    p="vars(owner) is fields",
    do="""
        <<owner.v | fields['v'] | fields['rate']>> = $n; v0 += <<owner.get() | fields['v']>>
        owner.__dict__ = <<fields | {'v': $n}>>
    """,
)
COLLECTED = _of_instances(
    6,
    definitions="BOXES = <<[Box(1.0), Box(2.0)] | [BOX, Box(0.5), BOX] | []>>",
    os="""
        BOXES
        [$o, $o]
        [Box(e) for e in x.tolist()<< if e > 0 | >>]
        <<[$o] * 2 | $os[::-1] | [b for b in $os if b.v > 0] | sorted($os, key=lambda b: b.v)>>
    """,
    o="<<$os[0] | $os[-1] | $os[n % 2] | max($os, key=lambda b: b.v)>>",
    l="[b.v for b in $os]",
    do="$os.append($o)",
    flow="""
        for b in $os:
            $block(o=b)
        $new(os), $new(any) = [], []
        & for e in x.tolist():
            b = Box(e)
            $new(os).append(b)
            if <<e > 0 | $p>>:
                $new(any).append(b)
                <<b.v += 1 | pass | $new(os)[0].v += 1>>
        $new(o) = $o
        & for b in $os:
            if b.v > $new(o).v:
                $new(o) = b
        & $new(o).v <<= | +=>> $n
    """,
    change="<<BOXES.append(BOX) | BOXES.reverse() | BOXES[0].v = $c | BOXES[0] = BOXES[-1] | BOXES[0] = copy.copy(BOXES[0])>>",
)
INSPECTION = _of_instances(
    5,
    field="'<<v | w | rate | extra | extra>>'",
    p="""
        hasattr(<<$o | $o | Box>>, <<$field | 'get' | '__len__' | '__dict__'>>)
        hasattr(<<x | n | $l | $d | x[0] | 'a'>>, '<<shape | flags | real | copy | __len__ | tobytes | bit_length>>')
        <<isinstance($o, <<Box | Child | Base>>) | type($o) is Box | callable($o) | $field in vars($o)>>
    """,
    n="getattr($o, $field, $c)",
    any="<<vars($o) | $o.__dict__ | list(vars($o)) | dict(vars($o)) | type($o).__name__ | $o.__class__>>",
    do="""
        setattr($o, $field, $n)
        <<del $o.w | vars($o)[$field] = $n | vars($o).update(extra=$n) | vars($o).pop('extra', None)>>
        $new(o) = $o; $new(d) = vars($new(o)); $new(d)[$field] = $n
    """,
    change="<<<<BOX | Box | Base>>.extra = $c | del <<BOX | Box>>.extra | BOX.v = vars(BOX).pop('v')>>",
)
PROPERTIES = _of_instances(
    4,
    definitions="""
        READS = 0
        class Box:
            @property
            def twice(self):
                <<READS += 1 | pass>>
                return self.v * 2
            @twice.setter
            def twice(self, value):
                self.v = value - 1
            @classmethod
            def of(cls, v):
                return cls(v + cls.rate)
            @staticmethod
            def less(v):
                return v - 1
    """,
    n="<<$o.twice | $o.less($n) | READS | getattr($o, 'twice', $c)>>",
    p="hasattr($o, 'twice')",
    o="<<Box | Child | $o>>.of($n)",
    do="$o.twice <<= | +=>> $n",
    change="""
        <<Box | Child>>.<<twice | rate>> = <<property(other_get) | $c>>
        <<vars(BOX)['twice'] = $c | del BOX.v>>
    """,
)
TEXT = _of_instances(
    6,
    definitions="""
        UNIT = <<'m' | 1>>
        SHOWN = []
        class Box:
            def <<__repr__ | __repr__ | __str__>>(self):
                <<pass | pass | pass | pass | SHOWN.append(1) | self.w += 1 | print('shown')>>
                return <<f'Box({self.v}, {UNIT})' | 'Box %s %s' % (self.v, len(SHOWN)) | f'{self.get()}/{BOX.v}'>>
            def <<__format__ | unused>>(self, spec):
                return f'{self.v}{spec}{UNIT}'
    """,
    shown="<<$o | $o | [$o] | {'a': $o} | ($o, n)>>",
    t="""
        <<str | repr | format | '{}'.format | '{!r}'.format>>($shown)
        f"{ $shown<<!r | !s | >>}"
        ('<<%s | %r>>' % ($shown,))
        format($o, 'k')
    """,
    do="""
        print(<<$shown | $t>>)
        <<UNIT = <<'s' | $n>> | SHOWN.append($c) | BOX.v = $n>>; print($shown)
        $new(t) = $t; <<UNIT = 's' | SHOWN.append($c) | BOX.v = $n>>
    """,
    change="<<UNIT = <<'km' | 1.0>> | SHOWN.append(0)>>",
)
OPERATORS = _of_instances(
    5,
    definitions="""
        class Box:
            def __add__(self, other):
                if isinstance(other, <<Box | (Box, int)>>):
                    return Box(self.v + getattr(other, 'v', other))
                return NotImplemented
            def __radd__(self, other):
                return Box(self.v - 1)
            def <<__iadd__ | __isub__>>(self, other):
                self.v += 1
                return self
            def __neg__(self):
                return <<self | type(self)(-self.v)>>
            def <<__lt__ | __gt__>>(self, other):
                return self.v < other.v
            def <<__eq__ | __ne__ | __contains__>>(self, other):
                return self.v == getattr(other, 'v', other)
            def <<__bool__ | __len__>>(self):
                return bool(self.v > 0)
            def <<__call__ | __getitem__>>(self, e):
                return [self.v, self.w][e]
        class Child:
            def <<__radd__ | __rsub__>>(self, other):
                return Child(7)
    """,
    o="""
        ($o <<+ | + | - | or | and>> $o)
        <<($o + $c) | ($c + $o) | (-$o) | sum([$o, $o]) | min($o, $o) | sorted([$o, $o])[0]>>
    """,
    p="""
        $o <<== | != | > | is>> $o
        <<bool($o) | $c in $o | $o in [$o, $o] | [$o] == [$o] | $c == $o>>
    """,
    n="<<$o(n % 2) | $o[n % 2] | len($o) | [$o, $o].count($o)>>",
    do="$new(o) = $o; $new(o) <<+= | -=>> $o",
    change="<<del Box.__iadd__ | del Child.__radd__ | Box.__neg__ = copy.copy | Base.__sub__ = Box.__add__>>",
)
COPIES = _of_instances(
    4,
    o="<<copy.copy($o) | copy.deepcopy($o) | dataclasses.replace($o, v=$n)>>",
    any="""
        copy.<<copy | deepcopy>>(<<[$o1, $o1] | {'a': $o, 'b': $l} | ($o, [$o])>>)
        dataclasses.<<asdict | astuple>>($o)
    """,
    do="""
        $new(o) = $o; $new(o).items = $l; $new(any) = copy.<<copy | deepcopy>>($new(o)); $new(o).items.append($n)
        $new(o) = $o; $new(o).peer = <<$new(o) | $o>>; $new(any) = copy.deepcopy($new(o))
    """,
)
COPY_HOOKS = Topic(
    0.7,
    needs=(INSTANCES, COPIES),
    definitions=tuple(
        f"class Box:\n    def {head}:\n        {body}"
        for head, body in [
            ("__copy__(self)", "return <<self | Box(self.v + 1)>>"),
            ("__deepcopy__(self, memo)", "return <<self | Box(self.v + 1)>>"),
            ("__getstate__(self)", "return {'v': 7}"),
            ("__setstate__(self, state)", "self.v = state['v'] + 1"),
            ("__reduce__(self)", "return Box, (7,)"),
        ]
    ),
    o="copy.<<copy | deepcopy>>($o)",
    any="copy.deepcopy([$o, $o])",
)
ATTRIBUTE_HOOKS = _of_instances(
    1.2,
    definitions=(
        """
        class Box:
            def __getattr__(self, name):
                if name == 'extra':
                    return self.v + 1
                raise AttributeError(name)
        """,
        """
        class Box:
            def __setattr__(self, name, value):
                <<object.__setattr__(self, name, value * 2) | super().__setattr__(name, -value) | vars(self)[name] = 1>>
        """,
        """
        class Box:
            def __getattribute__(self, name):
                return 7 if name == 'w' else object.__getattribute__(self, name)
        """,
        """
        class Box:
            v = 5
            def __new__(cls, *args):
                return super().__new__(cls)
        """,
        """
        class Box:
            @functools.cached_property
            def extra(self):
                return self.v + 1
        """,
    ),
    n="<<$o.<<extra | w | v>> | getattr($o, 'extra', $c)>>",
    p="hasattr($o, '<<extra | other>>')",
    do="$o.v <<= | +=>> $n",
)
ERRORS = _of_instances(
    3,
    definitions="""
        class Problem(<<Exception | ValueError>>):
            def __init__(self, culprit):
                super().__init__('problem')
                self.culprit = culprit
        class Box:
            def __enter__(self):
                self.w += 1
                return self
            def __exit__(self, kind, error, trace):
                self.v -= 1
                return <<False | kind is Problem>>
    """,
    flow="""
        with $o as held:
            $block(o=held)
            if $p:
                raise Problem($n)
        try:
            $block()
            if $p:
                raise Problem($o)
        except Problem as problem:
            culprit = problem.culprit
            $block(o=culprit)
        if $p:
            $block()
            raise Problem($o)
    """,
)

# Other kinds of class

RECORDS = Topic(
    5,
    definitions=tuple(
        f"""
        class Root:
            __slots__ = ()
            scale = $c
        {record}
            def total(self):
                return self.a + self.b * self.scale
        def other_total(self):
            return self.a
        RECORD = Record($c, $c)
        """
        for record in (
            """@dataclasses.dataclass(<<frozen | slots | order | eq>>=True)
        class Record(Root):
            a: float
            b: float = 1""",
            """class Record(Root):
            __slots__ = ('a', 'b')
            def __init__(self, a, b=1):
                self.a, self.b = a, b""",
            """class Record(typing.NamedTuple):
            a: float
            b: float = 1
            scale = $c""",
            """class Record(collections.namedtuple('Fields', 'a b', defaults=[1]), Root):
            <<__slots__ = () | pass>>""",
        )
    ),
    parameters="record",
    arguments="Record(1, 0.0) ~ Record(1.0, -0.0) ~ Record(True, 0) ~ RECORD",
    r="<<record | RECORD | Record($n) | Record(b=$n, a=$c) | ($r if $p else $r)>>\n<<record | RECORD>>",
    n="$r.<<a | b | scale | total() | total()>>",
    p="<<$r == $r | $r < $r | isinstance($r, tuple) | hasattr($r, '<<__dict__ | _fields | b | count>>')>>",
    any="<<$r | $r._replace(a=$n) | $r._asdict() | tuple($r) | dataclasses.replace($r, b=$n) | copy.copy($r)>>",
    do="$r.<<a | b | other>> = $n\nprint($r)",
    flow="""
        match $r:
            case Record(a=<<0 | 1>>):
                $block()
            case Record(b=e):
                $block(n=e)
    """,
    change="""
        <<Record | Root | RECORD>>.scale = $c
        <<Record.total = other_total | Record.b = property(other_total) | RECORD.a = $c | del RECORD.b>>
        <<RECORD = Record($c, $c) | Record.__init__.__defaults__ = ($c,) | Record.__new__.__defaults__ = ($c,)>>
    """,
)
_ENUM = """
        class Mode({}):
            LOW = {}
            HIGH = {}
            def weight(self):
                return self.scale if self is Mode.HIGH else 0
        Mode.scale = $c
        def other_weight(self):
            return 5
        MODE = Mode.LOW
"""
ENUMS = Topic(
    5,
    definitions=(
        _ENUM.format("enum.<<Enum | Enum | IntEnum | IntEnum | IntFlag | Flag>>", 1, 2),
        _ENUM.format("enum.<<Enum | IntEnum>>", 0, 3),
        _ENUM.format("<<enum.StrEnum | str, enum.Enum>>", "'a'", "'b'"),
    ),
    parameters="mode",
    arguments="Mode.HIGH ~ Mode.LOW ~ Mode.HIGH ~ Mode.HIGH.value",
    m="<<mode | mode | MODE | Mode.HIGH | (Mode.HIGH if x[$i] > 0 else Mode.LOW)>>",
    n="<<$m.weight() | $m.scale | Mode.scale | ($m + $n) | ($n * $m) | int($m)>>",
    a="<<(<<BYTES | x>> <<* | + | ==>> $m) | np.array([$m, $m]) | np.full(2, $m)>>",
    p="<<$m <<is | == | !=>> $m | $m == <<1 | 2 | 'b'>> | bool($m) | isinstance($m, <<int | str | Mode>>) | $m in $m>>",
    any="""
        <<$m | $m.name | $m.value | list(Mode) | Mode($m.value) | Mode['LOW'] | {$m: n}>>
        <<$m|$m | $m & $m | x[$m] | $m + 'z' | $m.upper() | {'a': 1, 2: 2}.get($m) | max($m, $c)>>
    """,
    do="MODE = $m\nprint($m, f'{$m}')",
    change="<<MODE = Mode.HIGH | <<Mode | Mode.HIGH>>.scale = $c | Mode.weight = other_weight>>",
)
DESCRIPTORS = Topic(
    0.8,
    definitions="""
        class Field:
            def __get__(self, instance, owner):
                return <<0 | 0 if instance is None else instance.raw + 1>>
            def <<__set__ | unused>>(self, instance, value):
                instance.raw = value * 2
        class Meta(type):
            @property
            def size(cls):
                return 4
        class Holder(<<metaclass=Meta | object | object>>):
            raw = 1
            size = 2
            field = Field()
        HOLDER = Holder()
        def missing(name):
            if name == 'late':
                return HOLDER.raw
            raise AttributeError(name)
        plugin = types.ModuleType('generated_plugin')
        plugin.__getattr__ = missing
    """,
    n="<<<<HOLDER | Holder | Holder()>>.<<field | field | size>> | plugin.late>>",
    p="<<bool(Holder.field) | hasattr(plugin, 'late')>>",
    do="HOLDER.field = $n",
    change="<<HOLDER.raw = $c | HOLDER.field = $c | vars(HOLDER)['field'] = $c | plugin.late = $c>>",
)
BUILT_IN_SUBCLASSES = Topic(
    0.8,
    definitions="""
        class Odd(<<int | float | str | tuple>>):
            tag = 1
            def <<__add__ | __mul__ | __rmul__ | __eq__ | __getitem__>>(self, other):
                return 7
            def <<__str__ | __repr__ | unused>>(self):
                return 'odd'
        ODD = Odd('2')
    """,
    parameters="odd",
    arguments="ODD ~ Odd('2') ~ Odd.__base__('2')",
    u="<<odd | ODD>>",
    any="<<$u | $u + $u | $u * 2 | 2 * $u | BYTES * $u | $u == 2 | $u[0] | $u.tag | type($u).__name__ | f'{$u}'>>",
    change="<<Odd | ODD>>.tag = $c",
)
ARRAY_PROTOCOLS = Topic(
    0.8,
    definitions=tuple(
        f"""
        class Column:
            def __init__(self, data):
                self.data = data
            def __rmul__(self, other):
                return 7
            {members}
        COLUMN = Column(np.array([1.0, 3.0, 2.0, 2.0]))
        """
        for members in (
            """def __array__(self, dtype=None, copy=None):
                return self.data
            def <<sum | mean | max>>(self, **options):
                return 9""",
            "<<__array_ufunc__ = None | __array_priority__ = 100>>",
            """def <<__array_ufunc__ | __array_function__>>(self, *args, **options):
                return 9""",
            """def <<__float__ | __index__>>(self):
                return <<2 | 2.0>>""",
        )
    ),
    column="<<COLUMN | Column(x)>>",
    any="""
        np.<<sum | mean | max | asarray | negative | shape>>($column)
        <<x * $column | x[0] * $column | np.add(x, $column) | x[$column] | float($column) | [1, 2, 3][$column]>>
    """,
)
ENTRIES = Topic(
    1.5,
    definitions="""
        class Model:
            bias = $c
            def forward(self, *args, k=2.0, **options):
                self.last = k
                return program(*args, **options), k + self.bias
            def __call__(self, *args, k=3, **options):
                return self.forward(*args, k=k, **options)
        MODEL = Model()
        entry = <<MODEL | MODEL.forward | functools.partial(MODEL.forward, k=1)>>
    """,
    n="<<MODEL.bias | MODEL.last>>",
    change="<<<<MODEL | Model>>.bias | Model.<<forward | __call__>>.__kwdefaults__['k']>> = $c",
)

TOPICS = [topic for topic in list(globals().values()) if isinstance(topic, Topic) and topic.weight]
