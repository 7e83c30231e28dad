"""Runs one NumPy source under another array library."""

import types


def rebound(function, namespace):
    """`function`, with its globals `np` and `erf` taken from `namespace`."""
    names = function.__globals__ | {"np": namespace, "erf": namespace.erf}
    # Compilers keep their results on the code object, and cases must not share them.
    return types.FunctionType(function.__code__.replace(), names, function.__name__)


def like_numpy(library, **differences):
    """A module with `library`'s functions, and `differences` where NumPy's name or meaning is another."""
    namespace = types.ModuleType(f"{library.__name__}_like_numpy")
    vars(namespace).update(
        {name: value for name, value in vars(library).items() if name[0] != "_"} | differences
    )
    return namespace


def interior(array):
    return (slice(1, -1),) * array.ndim


def driven_from_python(loop, namespace, compile_step):
    """A loop whose step is compiled, for a peer whose own control flow is no faster than Python's."""
    start, step = rebound(loop.start, namespace), compile_step(rebound(loop.step, namespace))

    def counted(*arguments):
        state = start(*arguments)
        for _ in range(loop.iterations(*arguments)):
            state = step(*state, *arguments)
        return state[0]

    def conditional(*arguments):
        state, going = start(*arguments), True
        while going:
            *state, going = step(*state, *arguments)
        return state[0]

    return counted if loop.iterations else conditional
