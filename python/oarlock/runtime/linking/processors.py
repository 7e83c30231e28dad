"""How many threads the pool has."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")

_QUOTA_FILES = {"cgroup2": ("cpu.max",), "cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}
"""By type of file system. Together they hold the microseconds that a group may run, and in what period."""


def thread_count() -> int:
    if setting := os.environ.get("OARLOCK_NUM_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"OARLOCK_NUM_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas()])


def _quotas() -> Iterator[int]:
    """In cores, rounded up. A group is held to the quota of every group above it too."""
    for folder, files in _control_groups():
        match " ".join(_text(folder / name) for name in files).split():
            case [time, period] if time.isdecimal() and period.isdecimal() and int(time) and int(period):
                yield math.ceil(int(time) / int(period))


def _control_groups() -> Iterator[tuple[Path, tuple[str, ...]]]:
    """The folders of the process's group and of those above it, as far as they are mounted."""
    groups = {
        "cgroup" if controllers else "cgroup2": PurePosixPath(path)
        for controllers, path in re.findall(r"^\d+:(.*?):(.*)$", _text(PROCESS / "cgroup"), re.MULTILINE)
        if not controllers or "cpu" in controllers.split(",")
    }
    mounts = re.findall(r"^\S+ \S+ \S+ (\S+) (\S+) .*? - (\S+) ", _text(PROCESS / "mountinfo"), re.MULTILINE)
    for root, mount_point, kind in mounts:
        # A container may mount only its own part of the tree. `..` leads out of what it can see.
        if kind in groups and groups[kind].is_relative_to(root := _unescaped(root)):
            group = groups[kind].relative_to(root)
            for folder in () if ".." in group.parts else (group, *group.parents):
                yield Path(_unescaped(mount_point), folder), _QUOTA_FILES[kind]


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), path)


def _text(path: Path) -> str:
    """Empty if there is no such file, as on macOS, or in a group that has no CPU controller."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
