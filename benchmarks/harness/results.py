"""Results are kept in one JSON file for each engine or measurement, so that a part can be run again alone."""

import json
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "bench"


def file_of(name):
    return FOLDER / f"{name}.json"


def read(file):
    return json.loads(file.read_text()) if file.exists() else {}


def update(file, entries):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(read(file) | entries, indent=1))


def markdown(table):
    """A heading and its rows as a Markdown table."""
    heading, *rows = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))
