"""Runs Python in another process, as a user of a shipped program would."""

import os
import subprocess
import sys
import textwrap


def start(script, folder, python=sys.executable, **environment):
    return subprocess.Popen(
        [python, "-c", textwrap.dedent(script)],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    printed, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return printed.strip()


def run(script, folder, **options):
    return output_of(start(script, folder, **options))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
