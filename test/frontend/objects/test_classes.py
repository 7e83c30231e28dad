import abc
import contextlib
import copy
import dataclasses
import enum
import functools
import types
import typing
from dataclasses import dataclass, field

import numpy as np

from programs import LABELS, MIXED, RISING, agrees


class Shape(abc.ABC):
    sides = 0

    def __init__(self, size):
        self.__size = size

    @property
    def size(self):
        return self.__size

    @size.setter
    def size(self, value):
        if value < 0:
            raise ValueError("negative size")
        self.__size = value

    @abc.abstractmethod
    def area(self): ...

    def describe(self):
        return f"{type(self).__name__} with {self.sides} sides"

    @classmethod
    def unit(cls):
        return cls(cls.one())

    @staticmethod
    def one():
        return 1.0


class Square(Shape):
    sides = 4

    def __init__(self, size, scale=2):
        super().__init__(size * scale)

    def area(self):
        return self.size**2

    def describe(self):
        return super().describe() + f" and area {self.area():.1f}"

    @functools.cached_property
    def diagonal(self):
        print("computing")
        return self.size * 2**0.5


@agrees((Square(1.0), 2.0), (Square(1.0), -5.0))
def test_methods_properties_and_super(given, change):
    made = Square.unit()
    print(given.describe(), made.describe(), given.diagonal + given.diagonal)
    made.size += 1
    given.size += change
    return made, isinstance(given, Shape), hasattr(made, "colour"), getattr(made, "sides", None)


@agrees(1.0)
def test_abstract_class_cannot_be_made(x):
    return Shape(x)


@dataclass
class State:
    position: np.ndarray
    time: float = 0.0
    history: list = field(default_factory=list)


@dataclass
class Damped(State):
    rate: float = 0.5
    speed: float = field(init=False, default=1.0)
    notes: dict = field(init=False, default_factory=dict)

    def __post_init__(self):
        self.notes["start"] = self.position.sum()

    def step(self):
        self.position = self.position * self.rate
        self.time += self.speed
        self.history.append(self.time)


@agrees(RISING, RISING / 100)
def test_dataclass_with_inheritance_and_factories(x):
    state = Damped(x, rate=0.25)
    while state.position.max() > 0.1:
        state.step()
    print(state)
    return state


@agrees((Damped(RISING), 0), (Damped(RISING), 3))
def test_changes_to_an_argument_reach_the_caller(state, steps):
    for _ in range(steps):
        state.step()
        print(state.history)
    state.notes["steps"] = steps
    del state.rate


@dataclass(frozen=True, order=True, slots=True)
class Vector:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, scale):
        return Vector(scale * self.x, scale * self.y)

    def __neg__(self):
        return dataclasses.replace(self, x=-self.x)

    def __round__(self):
        return Vector(round(self.x), round(self.y))

    def __abs__(self):
        return (self.x**2 + self.y**2) ** 0.5


@agrees(0, 4)
def test_operators_and_a_new_instance_each_turn(n):
    position, path = Vector(1.0), []
    for _ in range(n):
        position += 0.5 * -Vector(position.y, position.x)
        path.append(round(position))
    return path, abs(position), position == Vector(1.0), position < Vector(0.9), dataclasses.asdict(position)


@agrees(Vector(1.0))
def test_frozen_dataclass(vector):
    vector.x = 2.0


@agrees(MIXED)
def test_best_so_far_is_an_object(x):
    best = current = None
    for i, value in enumerate(x):
        current = Vector(value, i)
        if best is None or current.x > best.x:
            best = current
    return best, current


class Fit(typing.NamedTuple):
    slope: float
    error: float = 1.0

    def better(self):
        return self._replace(error=self.error / 2)


@agrees(Fit(2.0), Fit(1.0, 0.01))
def test_named_tuples(fit):
    while fit.error > 0.2:
        fit = fit.better()
    slope, _ = fit
    print(fit)
    return fit, slope, fit._asdict(), Fit(error=fit[0], slope=3), Fit._make([slope, 2])


class Phase(enum.Enum):
    HEAT = 1
    COOL = 2


class Level(enum.IntEnum):
    LOW = 0
    HIGH = 1


@agrees((MIXED, Phase.HEAT), (RISING, Phase.COOL))
def test_enums(x, phase):
    level = Level.LOW
    for value in x:
        if phase is Phase.HEAT and value > 1:
            phase, level = Phase.COOL, Level.HIGH
        print(phase, phase.name, phase.value)
    return phase, level is Level.HIGH, len(x) + level, [p.name for p in Phase], Phase(2)


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if self.n <= 0:
            raise StopIteration
        self.n -= 1
        return self.n


class Batches:
    def __init__(self, x):
        self.x = x

    def __len__(self):
        return len(self.x) // 2

    def __getitem__(self, i):
        if i >= len(self):
            raise IndexError(i)
        return self.x[2 * i : 2 * i + 2]


@agrees((MIXED, 3))
def test_iteration_protocols(x, n):
    counter = Countdown(n)
    return next(counter), list(counter), [b.sum() * i for i, b in enumerate(Batches(x))], 1 in Countdown(n)


class Section:
    def __init__(self, forgiving):
        self.forgiving = forgiving

    def __enter__(self):
        print("enter")
        return self

    def __exit__(self, kind, error, traceback):
        print("exit", kind, error)
        return self.forgiving


@agrees((0, True), (0, False), (2, False), (5, True))
def test_with(n, forgiving):
    with Section(forgiving) as section, np.errstate(all="ignore"):
        if 4 // n == 2:
            return section.forgiving
    with contextlib.suppress(IndexError):
        print(RISING[n])
    return "end"


@agrees(lambda: (types.SimpleNamespace(w=RISING.copy(), inner={"n": [1]}),))
def test_copies(model):
    shallow, deep = copy.copy(model), copy.deepcopy(model)
    model.w += 1
    model.inner["n"].append(2)
    return shallow, deep


@agrees(Vector(0.0, 2.0), Vector(1.0), Fit(3.0), {"kind": "a", "n": 2})
def test_match_on_classes_and_mappings(thing):
    match thing:
        case Vector(x=0, y=y) | Fit(y, _):
            return y
        case {"kind": "a", **rest}:
            return rest
        case _:
            return None


@agrees(MIXED)
def test_objects_in_a_fixed_list_are_changed_in_a_loop(x):
    bodies = [State(x[:2] * k) for k in range(3)]
    for value in x:
        for body in bodies:
            body.position += value
        bodies[int(abs(value)) % 3].time += 1
    return bodies


@agrees((MIXED, 3), (RISING, 2))
def test_objects_in_a_run_time_list_are_changed(x, n):
    bodies = [State(x[:2] * value) for value in x if value > 0]
    first = bodies[0]
    for _ in range(n):
        for body in bodies:
            body.position += 1
            body.time += float(body.position[0])
    print(first, copy.deepcopy(bodies[1]))
    return bodies


@agrees(
    ([State(RISING), State(-RISING), State(MIXED)], 1), ([State(RISING), State(-RISING), State(MIXED)], 0)
)
def test_arguments_in_a_run_time_list_are_changed(bodies, i):
    rising = [body for body in bodies if body.position[i] > 0]
    for body in rising:
        body.time += 1
    return len(rising), rising[0] is bodies[0]


class Cube(Square):
    def describe(self):
        return super().describe() + ", six times"


@agrees(1.0, -1.0)
def test_class_chosen_at_run_time(x):
    shape = Cube(2.0) if x > 0 else Square(3.0)
    return shape.describe(), shape.__dict__


class Unfinished:
    @property
    def size(self):
        return self.missing


@agrees(())
def test_a_property_that_raises_is_absent():
    return hasattr(Unfinished(), "size"), getattr(Unfinished(), "size", 3)


class Phase(enum.Enum):
    SOLID, LIQUID, GAS = 1, 2, 3


@agrees(LABELS, LABELS + 1)
def test_enum_member_by_its_value(labels):
    return Phase(int(labels[0]))


class Options:
    def __init__(self, **given):
        self.__dict__.update(given)


@agrees(MIXED)
def test_the_dict_of_an_instance_is_a_view(x):
    options = Options(rate=x[0])
    seen = vars(options)
    options.rate = 2.0
    seen["steps"] = 3
    return seen["rate"], options.steps, seen
