"""The examples in the README and the docs run, their links lead somewhere, and generated pages are current."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from oarlock import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.name


# test/gpu runs the examples of gpu.md, on its simulator.
@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python") and x.stem != "gpu"], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's Python is one script. Its `$ oarlock` lines follow, in the same folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (script := tmp_path / f"{page.stem}.py").write_text("\n".join(blocks(page, "python")))
    runpy.run_path(str(script), run_name="__main__")
    for line in re.findall(r"^\$ oarlock (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        assert cli.execute(shlex.split(line)) == 0, line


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
    assert script["PAGE"].read_text() == script["page"](), f"run `python docs/{generator.name}`"
