"""A user's install, from a wheel and from git, in a new environment that has no C compiler."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).parents[2]


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1500, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """The environment variables of a user for whom only that environment's programs are on the path."""
    root = tmp_path_factory.mktemp(f"from {request.param}")
    output_of(sys.executable, "-m", "venv", root / "environment")
    programs = root / "environment" / "bin"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    variables |= {"PATH": str(programs), "OARLOCK_CACHE_DIR": str(root / "cache")}
    if request.param == "wheel":
        output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", root, CHECKOUT)
        (wanted,) = root.glob("*.whl")
    else:
        (programs / "git").symlink_to(shutil.which("git"))
        wanted = f"git+{CHECKOUT.as_uri()}"
    output_of("python", "-m", "pip", "install", "--no-compile", wanted, env=variables, cwd=root)
    yield variables
    shutil.rmtree(root)


def test_the_readme_and_the_command_line_work_in_an_empty_folder(installed, tmp_path):
    def run(*command):
        return output_of(*command, env=installed, cwd=tmp_path)

    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]
    (tmp_path / "example.py").write_text(example)
    printed = run("python", "example.py")
    assert printed.strip()
    assert run("python", "example.py") == printed  # This time from the cache.

    (tmp_path / "model.py").write_text(
        "import numpy as np\ndef solve(a):\n    return np.linalg.inv(a @ a) + 1\n"
    )
    np.save(tmp_path / "a.npy", a := np.eye(3) * 2)
    run("oarlock", "compile", "model.py:solve", "--input", "f64[?,?]", "--emit", "bytecode", "-o", "solver")
    (tmp_path / "model.py").unlink()
    assert "f64[?,?]" in run("oarlock", "inspect", "solver")
    run("oarlock", "run", "solver", "a.npy", "-o", "result.npy")
    np.testing.assert_allclose(np.load(tmp_path / "result.npy"), np.linalg.inv(a @ a) + 1)


def test_a_type_checker_sees_the_types(installed, tmp_path):
    (tmp_path / "user.py").write_text(
        "import oarlock, oarlock_dialect, oarlock_transforms\nreveal_type(oarlock.jit.load('f').report().name)\n"
    )
    python = shutil.which("python", path=installed["PATH"])
    printed = output_of(sys.executable, "-m", "mypy", "--python-executable", python, "user.py", cwd=tmp_path)
    assert re.search(r'Revealed type is "(builtins\.)?str"', printed)
