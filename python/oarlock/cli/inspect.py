"""`oarlock inspect`."""

from __future__ import annotations

import argparse
import collections
from collections.abc import Iterator, Sequence

from oarlock import jit
from oarlock.cli import common, outputs
from oarlock.runtime.signatures import Input, Signature, Source
from oarlock.saving.description import is_captured


def add_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    common.add_program(parser, nargs="?")
    parser.add_argument(
        "--svg",
        nargs="?",
        const="-",
        metavar="FILE",
        help="draw the loops and fused kernels instead (default: to standard output)",
    )
    parser.add_argument("--signature", type=int, default=0, metavar="N", help="the one to draw (default: 0)")


def execute(options: argparse.Namespace) -> None:
    """Show a program's signatures, ops and parameters, or draw it."""
    if options.program is None:
        if options.svg in (None, "-"):
            options.parser.error("the following arguments are required: PROGRAM")
        options.program, options.svg = options.svg, "-"  # It was `--svg PROGRAM`.
    if options.svg is None:
        print("\n".join(_report(common.program_of(options))))
        return
    from oarlock.jit.program import picture_of

    signatures = common.signatures_with_ir(options)
    if not 0 <= options.signature < len(signatures):
        raise common.CommandError(f"--signature must be from 0 to {len(signatures) - 1}")
    outputs.write_text(picture_of(signatures[options.signature]), options.svg)


def _report(program: jit.LoadedFunction) -> Iterator[str]:
    yield f"{program.__name__}{program.parameters}"
    if isinstance(program, jit.ExportedFunction):
        yield f"target: {program.manifest['target']} ({program.manifest['triple']})"
    for position, signature in enumerate(program.signatures):
        yield f"signature {position}:"
        for number, given in enumerate(signature.inputs):
            if given.kind == "heap" and not is_captured(given.source, {}):
                yield f"  {given.source}: {signature.spelt(given)}"
            elif not is_captured(given.source, {}):
                yield f"  {given.source}: {common.spelled(given)}" + ", written" * (
                    number in signature.written
                )
        yield from (f"  {x.source} == {x.expected!r}" for x in signature.guards if x.test == "equal")
        if signature.bytecode:
            yield from _contents(signature)
    yield f"parameters: {len(program.arrays)}, {sum(x.nbytes for x in program.arrays.values()):,} bytes"
    for key, array in program.arrays.items():
        yield f"  {key}: {common.spelled(Input(Source.argument(key), 'array', array.dtype, array.shape))}"


def _contents(signature: Signature) -> list[str]:
    from oarlock.jit.backend import module_of
    from oarlock_dialect.regions import operations, walk
    from oarlock_dialect.registration import mlir_session
    from oarlock_transforms.functions import body_of, host_functions, programs
    from oarlock_transforms.program.inline_calls import inline_all_calls

    with mlir_session():
        inline_all_calls(module := module_of(signature))
        (function,) = programs(module)
        results = [str(value.type) for value in operations(body_of(function))[-1].operands]
        names = [operation.name for holder in host_functions(module) for operation in walk(holder)]
    counted = collections.Counter(
        name.removeprefix("oar.")
        for name in names
        if name.startswith("oar.") or name in ("scf.for", "scf.if", "scf.while")
    )
    return [
        f"  results: {', '.join(results) or 'none'}",
        f"  ops: {', '.join(f'{name} {count}' for name, count in counted.most_common()) or 'none'}",
    ]
