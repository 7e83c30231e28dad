"""Makes passes without naming them, and applies them to a function's program."""

import oarlock
from oarlock import ir
from oracle import check, normal

OP = ir.PassDesc.OP


def make_pass(pattern, replace, **options):
    def under_test():
        return pattern, replace

    return ir.RegisterPass(**options)(under_test)


def floats(*shapes):
    return tuple(normal(*shape, dtype="float32", seed=seed) for seed, shape in enumerate(shapes))


def program_of(function, args, specs=None):
    return oarlock.jit.to_static(function, specs).program(*args)


def rewritten(rewrite, function, *calls, specs=None):
    """The number of matches and the program, once it has behaved like `function` on each call."""
    program = program_of(function, calls[0], specs)
    matches = rewrite.apply(program)
    with program.module() as module:
        module.operation.verify()
    check(function, *calls, compiled=program)
    return matches, program
