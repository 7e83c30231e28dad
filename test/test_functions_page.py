import runpy
from pathlib import Path


def test_page_is_current():
    script = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "generate_functions.py"))
    assert script["PAGE"].read_text() == script["page"](), "run `python docs/generate_functions.py`"
