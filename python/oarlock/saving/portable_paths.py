"""Takes the author's folders out of a program that is about to leave this process.

Kernel reports and error sites are derived from locations, so what is built from the result has none either.
"""

from __future__ import annotations

import functools
import json
import linecache
import zlib
from typing import Any

from mlir import ir

from oarlock.saving.calls import TEMPLATE_ATTRIBUTES
from oarlock.source_names import portable_name
from oarlock_dialect.builder import definition
from oarlock_dialect.locations import from_location, to_location
from oarlock_dialect.regions import blocks, walk


def make_paths_portable(module: ir.Module) -> None:
    """Rename the files in every location and template."""
    portable = functools.cache(_portable_location)
    for operation in walk(module.operation):
        operation.location = portable(operation.location.attr)
        for block in blocks(operation):
            for argument in block.arguments:
                argument.set_location(portable(argument.location.attr))
        if name := TEMPLATE_ATTRIBUTES.get(definition(operation)):
            operation.attributes[name] = ir.StringAttr.get(portable_json(operation.attributes[name].value))


def _portable_location(attribute: ir.Attribute) -> ir.Location:
    """It takes the attribute because equal locations do not hash alike."""
    location = ir.Location.from_attr(attribute)
    chain = [place._replace(file=portable_name(place.file)) for place in from_location(location)]
    return to_location(chain) if chain else ir.Location.unknown()


def portable_json(text: str) -> str:
    """A template, or a description with its templates."""
    parsed = json.loads(text, object_hook=_portable_calls)
    match parsed:
        case ["print_tensor", _, _, _, ["tuple", str(file), int(line)]]:
            # `first_n` counts by this key, so a checksum keeps apart the files that now have one name.
            checksum = zlib.crc32("".join(linecache.getlines(file)).encode(errors="replace"))
            parsed[-1] = ["tuple", portable_name(file), line, checksum]
    return json.dumps(parsed)


def _portable_calls(entries: dict[str, Any]) -> dict[str, Any]:
    if "calls" in entries:
        entries["calls"] = [[name, portable_name(file), *rest] for name, file, *rest in entries["calls"]]
    return entries
