"""`jit.export`: a program as machine code for one kind of processor."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.jit import exported
from oarlock.jit.freezing import Snapshot
from oarlock.jit.specs import Spec
from oarlock.places import Device, device_name
from oarlock.runtime.layouts import overlap_pairs
from oarlock.runtime.progress import BUILDING, compiling
from oarlock.runtime.signatures import Layout, Signature
from oarlock.saving.description import is_captured
from oarlock.saving.file_format import export_path, may_be_an_export
from oarlock.saving.writing import in_the_way, move_durably

_X86_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave".split()
_IMPLIED_FEATURES = {
    "x86-64-v3": _X86_V3,
    "x86-64-v4": [*_X86_V3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"],
}
"""What LLVM uses for these processors, beyond the features that a target lists."""


def export(
    function: Any,
    path: str | os.PathLike[str],
    input_spec: Sequence[Spec] | None = None,
    target: str = "host",
    device: Device = None,
) -> Path:
    """Compile what `save` takes for `target`, and write it to `path.oarx`, for `load_exported`.

    Without `device`, it is the one that the function runs on.
    """
    from oarlock.jit import backend

    processor, loaded = backend.target_named(target), Snapshot(function, input_spec).loaded()
    device = device_name(device or loaded.device)
    members: dict[str, bytes] = {}
    interfaces: dict[str, dict[str, Any]] = {}
    with compiling(loaded.__name__) as progress:
        progress.stage = BUILDING
        for signature in loaded.signatures:
            for layout in dict.fromkeys([Layout(), _any_layout(signature)]):
                name = exported.program_member(signature, layout)
                members[name], interfaces[name] = backend.build_program(signature, layout, processor, device)
        members[exported.SUPPORT], symbols = backend.build_library(processor)
    features = {feature[1:] for feature in processor.features.split(",") if feature.startswith("+")}
    manifest = {
        "runtime": exported.runtime_digest(),
        "target": target,
        "device": device,
        "triple": processor.triple,
        "features": sorted(features.union(_IMPLIED_FEATURES.get(processor.cpu, ()))),
        "description": loaded.description,
        "arrays": [[key, array.shape, array.dtype.name] for key, array in loaded.arrays.items()],
        "interfaces": interfaces,
        "support": symbols,
    }
    members[exported.MANIFEST] = json.dumps(manifest).encode()
    _write(destination := export_path(path), members, list(loaded.arrays.values()))
    return destination


def _any_layout(signature: Signature) -> Layout:
    """The layout whose code serves any strides and any overlap."""
    strided = tuple(
        number
        for number, given in enumerate(signature.inputs)
        if given.kind == "array" and not is_captured(given.source, {})
    )
    return Layout(strided, overlapping=bool(overlap_pairs(signature)))


def _write(path: Path, members: dict[str, bytes], arrays: list[np.ndarray]) -> None:
    import zipfile

    if path.exists() and not may_be_an_export(path):
        raise in_the_way(path, "a file that Oarlock did not write")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.urandom(8).hex()}.partial")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for name, contents in members.items():
                archive.writestr(zipfile.ZipInfo(name), contents)
            with archive.open(exported.ARRAYS, "w", force_zip64=True) as member:
                for array in arrays:
                    member.write(array.reshape(-1).view(np.uint8).data)
        move_durably(partial, path)
    finally:
        partial.unlink(missing_ok=True)
