"""Makes and judges the cases of both grammars under the bare decorator."""

import re
import sys
from dataclasses import replace

import comparing
import generator
import objects.comparing
import objects.generator
import objects.structures.generator
from judging import Verdict
from objects.cases import Session

import oarlock
from interpreted.dropping import with_dropped_statements

TRIES_FOR_A_LOOP = 3
"""Few array programs have a loop, and leaving one and entering it again is the hardest case."""


def generate_arrays(seed):
    """Saving and the GPU refuse what the interpreter would run, so neither is asked for."""
    for attempt in range(TRIES_FOR_A_LOOP):
        case = generator.generate(TRIES_FOR_A_LOOP * seed + attempt)
        if re.search(r"^ *(for|while) ", case.source, re.MULTILINE):
            break
    machine = "host" if case.machine == "gpu" else case.machine
    return replace(case, source=with_dropped_statements(case.source, seed), saved=False, machine=machine)


def _reached_lines(case):
    """Most methods of a generated class are never called."""
    lines, session, before = set(), Session(case.source), sys.gettrace()

    def trace(frame, event, argument):
        if frame.f_code.co_filename != "<generated>":
            return None
        lines.add(frame.f_lineno)
        return trace

    sys.settrace(trace)
    try:
        list(session.calls(case.steps))
    finally:
        sys.settrace(before)
    return lines


def generate_objects(seed, generate=objects.generator.generate):
    case = generate(seed)
    source = with_dropped_statements(case.source, seed, _reached_lines(case).__contains__)
    return replace(case, source=source, saved_after=0)


def generate_structures(seed):
    return generate_objects(seed, objects.structures.generator.generate)


def compare(case, folder):
    """As the case's grammar does, but nothing may be refused, and no fault may hide behind the interpreter."""
    grammar = comparing if isinstance(case, generator.Case) else objects.comparing
    decorated = []

    def bare(*args, **kwargs):
        decorated.append(oarlock.jit.to_static(*args, **kwargs))
        return decorated[-1]

    try:
        verdict = grammar.compare(case, folder, bare)
    except oarlock.CompileError as refusal:
        return replace(Verdict.of_refusal(refusal), kind="broke")
    if verdict.kind == "right":
        for step in (step for function in decorated for step in function.report().interpreted):
            if "fault in Oarlock" in step.reason:
                return Verdict("broke", step.reason.splitlines()[0], str(step))
    return verdict
