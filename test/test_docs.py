"""The examples in the README and the docs run, their links lead somewhere, and generated pages are current."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from oarlock import cli
from oarlock.jit import backend

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.name


# test/gpu runs the examples of gpu.md, on its simulator.
@pytest.mark.interpreter
@pytest.mark.filterwarnings("ignore::oarlock.InterpreterWarning")
@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python") and x.stem != "gpu"], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's Python is one script. Its `$ oarlock` lines follow, in the same folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (script := tmp_path / f"{page.stem}.py").write_text("\n".join(blocks(page, "python")))
    runpy.run_path(str(script), run_name="__main__")
    for line in re.findall(r"^\$ oarlock (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        assert cli.execute(shlex.split(line)) == 0, line


def test_the_architecture_shows_real_ir(tmp_path, capsys):
    page = ROOT / "docs" / "architecture.md"
    (source := tmp_path / "example.py").write_text(blocks(page, "py")[0])
    program = str(tmp_path / "example.mlir")
    assert cli.execute(["compile", f"{source}:running", "--input", "f64[?]", "-o", program]) == 0
    assert cli.execute(["opt", program, "--pipeline", "--target", "avx2", "--print-after-all"]) == 0
    stages = dict(part.split("\n", 1) for part in capsys.readouterr().err.split("// IR after ")[1:])
    excerpts = re.findall(r"^```mlir after (\S+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert excerpts
    for name, excerpt in excerpts:
        lines = map(str.strip, stages[name].splitlines())
        for shown in excerpt.splitlines():
            start = shown.strip().removesuffix("...")
            assert not start or any(line.startswith(start) for line in lines), f"{name}: {shown}"


def test_the_architecture_lists_every_pass():
    page = (ROOT / "docs" / "architecture.md").read_text()
    steps = (*backend.passes("cpu"), *backend.passes("cuda"))
    assert [step.name for step in steps if f"`{step.name}`" not in page] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`|!\[.*?\)", "", page.read_text())  # `make bench` draws the pictures.
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@pytest.mark.parametrize("generator", sorted(ROOT.glob("docs/generators/*.py")), ids=name_of)
def test_a_generated_page_is_current(generator):
    script = runpy.run_path(str(generator))
    assert script["PAGE"].read_text() == script["page"](), f"run `python docs/generators/{generator.name}`"
