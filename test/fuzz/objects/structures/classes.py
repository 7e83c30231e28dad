"""Writes a program's classes, and the productions that go with their attributes.

Each class has a subclass, a method `weight`, and an int attribute `tag` that only some instances have.
"""

import textwrap

from objects.structures.kinds import kind
from objects.structures.rules import rules

FIXED = """
class Failure(Exception):
    pass
Pair = collections.namedtuple('Pair', 'first second')
@dataclasses.dataclass(frozen=True, order=True)
class Key:
    row: 'int'
    column: 'int'
"""
STYLES = ("plain", "plain", "slots", "dataclass", "dataclass")
LINKS = ("opt[{}]", "opt[{}]", "opt[{}]", "list[{}]", "list[{}]", "dict[int,{}]")

RULES = rules("""
    leaf Key: Key($int, $int)
    Key: dataclasses.replace(@Key, row=$int)
    int: @Key.<<row | column>>
    int: @C.weight($int)
    int: <<getattr(@C, 'tag', -1) | @C.tag>>
    bool: hasattr(@C, 'tag')
    do: @C.tag = $int
    do: @C.v <<= $float | += 0.5 | = $bool>>
    C: (@C if $bool else copy.<<copy | deepcopy>>(@C))
    do: for _e in @list[C]:
        if $bool(_e=C):
            _e.tag = $int(_e=C)
""")


class Class:
    def __init__(self, writer, name):
        """Its attributes lead to its own kind, and to those that the program has so far."""
        random, self.name = writer.random, name
        self.style, self.methods = random.choice(STYLES), {name: [], f"Sub{name}": []}
        links = [x for x in (kind(x.format(name)) for x in LINKS) if writer.has(x)]
        held = [
            random.choice(links) for _ in range(random.choice((1, 1, 2) if name == "Node" else (0, 0, 1)))
        ]
        held += [writer.new_kind(1, "P") for _ in range(random.choice((0, 0, 1)))]
        self.fields = {"v": kind("int"), **dict(zip("abc", held, strict=False))}
        self.links = {field: x for field, x in self.fields.items() if x in links}
        self.initialising = [f"self.{field} = {field}" for field in self.fields]
        random.shuffle(self.initialising)
        if writer.chance(0.4):
            early = writer.expand(random.choice(self._early_steps()), 0)
            self.initialising.insert(random.randrange(len(self.initialising) + 1), early)

    def _early_steps(self):
        """What `__init__` may do while the instance still lacks attributes."""
        steps = ["if v % 2:\n    self.tag = <<v | 0.5>>", "if v == <<7 | 12>>:\n    raise Failure(v)"]
        for field, held in self.links.items():
            if held.name == "opt":
                steps.append(f"if {field} is not None and v % 3 == 0:\n    {field}.{field} = self")
            elif held.name == "list":
                steps.append(f"if v % 3 == 0:\n    {field}.append(self)")
        return steps

    def rules(self):
        name, given = self.name, ", ".join(f"${x}" for x in self.fields.values())
        lines = [
            f"leaf {name}: {name}({given})",
            f"{name}: <<Sub{name} | ({name} if $bool else Sub{name}) | type(@{name})>>({given})",
            f"bool: <<isinstance(@{name}, Sub{name}) | type(@{name}) is {name}>>",
        ]
        for field, held in self.links.items():
            if held.name == "opt":
                chained = ", ".join("_r" if x == field else f"${y}(_i=int)" for x, y in self.fields.items())
                lines += [
                    f"do: _r = $opt[{name}]\n& for _i in range(@int):\n    $new(_r=opt[{name}]) = {name}({chained})",
                    f"do: _e, _i = $opt[{name}], 0\n& while _e is not None and _i < 70:\n"
                    f"    $do(_e={name})\n    _e, _i = _e.{field}, _i + 1",
                    f"do: for _e, _f in zip(@list[{name}], @list[{name}][1:] + @list[{name}][:<<0 | 1>>]):\n"
                    f"    _e.{field} = _f",
                    f"do: @{name}.{field}.{field} = $opt[{name}]",
                ]
        return rules("\n".join(lines))

    def source(self):
        lines = [f"{field}: '{x}'" for field, x in self.fields.items()]
        if self.style == "slots":
            lines.append(f"__slots__ = {(*self.fields, 'tag')}")
        if self.style != "dataclass":
            lines.append(f"def __init__(self, {', '.join(self.fields)}):")
            lines += [textwrap.indent(x, "    ") for x in self.initialising]
        base, derived = (textwrap.indent("\n".join(x), "    ") for x in self.methods.values())
        return "\n".join(
            [
                "@dataclasses.dataclass(eq=False)" if self.style == "dataclass" else "",
                f"class {self.name}:",
                textwrap.indent("\n".join(lines), "    "),
                base,
                f"class Sub{self.name}({self.name}):",
                derived,
            ]
        )
