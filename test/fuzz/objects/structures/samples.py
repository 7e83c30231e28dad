"""Makes the arguments of a generated program from its annotations, with sharing and cycles among them."""

import collections
import random

import numpy as np

from objects.structures.kinds import kind

LETTERS = ("ab", "abc ", "aB 12,\n", "aé ßΣ", "a字😀 İ")
INTS = {
    "int": lambda number, random: number,
    "float": lambda number, random: float(number),
    "numpy": lambda number, random: np.int64(number),
    "mixed": lambda number, random: random.choice((int, int, float, bool))(number),
}
"""What stands for the ints inside structures."""


def sample(program, size, seed, ints="int"):
    """An int parameter is given `size`, and a container about that many items."""
    sampler = _Sampler(program.__globals__, random.Random(seed), size, INTS[ints])
    return [size if x == "int" else sampler.value(kind(x), size) for x in program.__annotations__.values()]


class _Sampler:
    def __init__(self, names, random, size, as_int):
        self.names, self.random, self.size, self.as_int = names, random, size, as_int
        self.made = collections.defaultdict(list)
        self.sharing, self.letters = random.choice((0, 0.1, 0.3, 0.5)), random.choice(LETTERS)
        self.instances_left = size + 1

    def value(self, wanted, size):
        if (made := self.made[wanted]) and self.random.random() < self.sharing:
            earlier = self.random.choice(made)
            return earlier[1:] if wanted.name == "array" and self.random.random() < 0.5 else earlier
        if wanted.name in ("Node", "Item"):
            return self._instance(wanted)
        made.append(value := self._new(wanted, size))
        return value

    def _instance(self, wanted):
        base = self.names[wanted.name]
        made = object.__new__(
            self.names.get(f"Sub{wanted.name}", base) if self.random.random() < 0.2 else base
        )
        self.made[wanted].append(made)
        self.instances_left -= 1
        fields = [(name, kind(x)) for name, x in base.__annotations__.items()]
        for name, held in fields + [("tag", kind("int"))] * (self.random.random() < 0.2):
            leads_on = any(x.name in ("Node", "Item") for x in held.walk())
            size = 0 if leads_on and self.instances_left <= 0 else self.random.randrange(1, 4)
            setattr(made, name, self.value(held, size))
        return made

    def _new(self, wanted, size):
        random, (name, parts) = self.random, wanted

        def items(held=parts[:1]):
            return [
                self.value(*held, random.choice((0, 1, 2, 3, 3, 5)) if size > 5 else 2) for _ in range(size)
            ]

        def entries(held=parts[1:]):
            return zip(items(), items(held), strict=True)

        match name:
            case "int":
                return self.as_int(random.randrange(-3, self.size + 5), random)
            case "wide":
                return random.getrandbits(random.choice((20, 62, 64)))
            case "float":
                return random.randrange(-20, 20) / 4
            case "str" | "bytes":
                text = "".join(random.choices(self.letters, k=size))
                return text if name == "str" else text.encode()
            case "array":
                return np.array([random.randrange(-20, 20) / 4 for _ in range(size + 1)])
            case "Key":
                return self.names["Key"](random.randrange(5), random.randrange(5))
            case "opt":
                return self.value(*parts, size) if size and random.random() < 0.9 else None
            case "either":
                return self.value(random.choice(parts), size)
            case "tuple" | "pair" | "record":
                a, b = (self.value(x, size) for x in parts)
                return (
                    (a, b)
                    if name == "tuple"
                    else self.names["Pair"](a, b)
                    if name == "pair"
                    else {"a": a, "b": b}
                )
            case "dict" | "ordered":
                return (dict if name == "dict" else collections.OrderedDict)(entries())
            case "groups":
                return collections.defaultdict(list, entries([kind(f"list[{parts[1]}]")]))
        others = {"seq": tuple, "deque": collections.deque, "counter": collections.Counter}
        return {"list": list, "set": set, "frozenset": frozenset, **others}[name](items())
