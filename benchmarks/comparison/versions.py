"""Installs each of the two versions in a folder of its own. Both use this environment's NumPy and MLIR."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path


def commit_named(repository: Path, name: str) -> str | None:
    command = ["git", "rev-parse", "--verify", "--quiet", "--short", "--end-of-options", f"{name}^{{commit}}"]
    return subprocess.run(command, cwd=repository, capture_output=True, text=True).stdout.strip() or None


def extract(repository: Path, commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=repository)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def install(checkout: Path, folder: Path) -> None:
    """Copy the packages of the checkout's wheel into `folder`, with any dependencies that are missing here."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text())
    for package in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        source = checkout / package
        shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    # Otherwise the first process to import a module would be timed compiling it.
    compileall.compile_dir(folder, quiet=2)
    if missing := _missing(project["project"]["dependencies"]):
        print(f"Installing {', '.join(missing)} for this run", flush=True)
        _pip_install("--no-deps", "--target", str(folder), *missing)


def _missing(requirements: list[str]) -> list[str]:
    """The releases that pip would add to this environment, or replace in it, to meet `requirements`."""
    if not requirements:
        return []
    report = json.loads(_pip_install("--dry-run", "--report", "-", *requirements))
    return ["{name}=={version}".format_map(item["metadata"]) for item in report["install"]]


def _pip_install(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | {"PIP_ROOT_USER_ACTION": "ignore"})
