"""Writes a folder that tests and times Oarlock on a GPU machine with only NumPy and llvmlite.

Copy it there, and run `python FOLDER`.
"""

import argparse
import functools
import inspect
import json
import shutil
import sys
from pathlib import Path

import oarlock

HERE = Path(__file__).parent
TESTS = HERE.parent / "test"
sys.path += [str(TESTS), str(TESTS / "gpu")]

import gpu_cases  # noqa: E402

from programs import gpu as gpu_programs  # noqa: E402

SOURCES = {
    "__main__.py": HERE / "harness" / "gpu_run.py",
    "oracle.py": TESTS / "oracle.py",
    "gpu_cases.py": TESTS / "gpu" / "gpu_cases.py",
    "harness/timing.py": HERE / "harness" / "timing.py",
    # Without the package's `__init__.py`, whose other programs need SciPy.
    **{
        f"programs/{name}.py": HERE / "programs" / f"{name}.py" for name in ("cases", "dense", "gpu", "loops")
    },
}


def traced(function, calls):
    """`function` with a signature for each call, though none has been made."""
    compiled = oarlock.jit.to_static(function, device="cuda")
    for arguments in calls:
        signature = compiled.trace(dict(inspect.signature(function).bind(*arguments).arguments))
        if all(signature.inputs != other.inputs for other in compiled.signatures):
            compiled.signatures.append(signature)
    return compiled


def export(folder, words=(), small=False, target="avx2"):
    folder.mkdir(parents=True)
    for name, package in (("oarlock", Path(oarlock.__file__).parent), ("peers", HERE / "peers")):
        shutil.copytree(package, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in SOURCES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, folder / name)
    programs = {f"tests/{name}": case for name, case in gpu_cases.CASES.items()}
    programs |= {
        case.name: (case.function, [functools.partial(gpu_programs.blank_arguments, case)])
        for case in gpu_programs.cases(small)
    }
    names = [name for name in programs if not words or any(word in name for word in words)]
    for name in names:
        function, calls = programs[name]
        oarlock.jit.export(
            traced(function, (make() for make in calls)), folder / "exported" / name, target=target
        )
    (folder / "contents.json").write_text(json.dumps({"names": names, "small": small}))
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it must not exist yet")
    parser.add_argument(
        "-k", action="append", default=[], metavar="WORD", help="only cases with this in their names"
    )
    parser.add_argument("--small", action="store_true", help="tiny benchmark sizes, for a quick trial")
    parser.add_argument(
        "--target", choices=["avx2", "neon"], default="avx2", help="the GPU machine's processor"
    )
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already")
    size = export(options.folder, options.k, options.small, options.target)
    print(f"{options.folder}: {size / 1e6:.1f} MB. On the GPU machine, run: python {options.folder.name}")


if __name__ == "__main__":
    main()
