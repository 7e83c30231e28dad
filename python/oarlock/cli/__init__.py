"""The `oarlock` command. See `docs/command-line.md`."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence

import oarlock
from oarlock.cli import check, compile, export, inspect, opt, outputs, run
from oarlock.cli.common import CommandError, named, names_source
from oarlock.errors import CompileError

_COMMANDS = {"opt": opt, "check": check, "compile": compile, "inspect": inspect, "run": run, "export": export}


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="oarlock",
        description="Work with Oarlock's programs and IR.",
        epilog="The exit code is 0 for success, 1 for an error, and 2 for a wrong command line.",
    )
    if "--version" in arguments[:1]:
        print("oarlock", oarlock.__version__)
        parser.exit()
    parser.add_argument("--version", action="store_true", help="show the release and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = str(module.execute.__doc__)
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in arguments[:1]:  # Only now, as listing the options of `opt` imports MLIR.
            command.set_defaults(execute=module.execute, parser=command)
            module.add_options(command, arguments[1:])
            return command.parse_intermixed_args(arguments[1:])
    parser.parse_args(arguments)
    parser.error("the command must come first")


def execute(arguments: Sequence[str]) -> int:
    """Carry out a command line in this process, and return its exit code."""
    try:
        with outputs.recording_inputs():
            options = _options(arguments)
            options.execute(options)
        sys.stdout.flush()
        return 0
    except SystemExit as leaving:
        return leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except CompileError as error:
        message = str(error) if "error: " in str(error) else f"oarlock: error: {error}"
    except CommandError as error:
        message = f"oarlock: error: {error}"
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            message = f"oarlock: error: {error.filename}: {error.strerror}"
        else:
            message = f"oarlock: error: {named(error)}"
    print(message, file=sys.stderr)
    return 1


def main() -> int:
    arguments = sys.argv[1:]
    runs_users_code = arguments[:1] == ["run"] or any(map(names_source, arguments))
    return execute(arguments) if runs_users_code else _execute_apart(arguments)


def _execute_apart(arguments: Sequence[str]) -> int:
    """On IR or bytecode from elsewhere, MLIR's own assertions can end the process."""
    if (child := os.fork()) == 0:
        code = 128 + signal.SIGINT  # A terminal's Ctrl-C comes twice, since the parent forwards it.
        try:
            code = execute(arguments)
            sys.stdout.flush()
        finally:
            os._exit(code)
    for forwarded in (signal.SIGINT, signal.SIGTERM):
        signal.signal(forwarded, lambda number, _: os.kill(child, number))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -code in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL):
        print(
            "oarlock: error: MLIR stopped: the input is damaged, or not what the passes expect",
            file=sys.stderr,
        )
        return 1
    return code if code >= 0 else 128 - code
