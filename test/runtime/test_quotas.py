"""The pool's size under control groups, on made-up copies of the kernel's files."""

import os

import pytest

import processes
from oarlock.runtime.linking import processors

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


def v2(folder, quota):
    return {f"{folder}/cpu.max": f"{quota} 100000\n"}


def process_in(folder, groups, root, kind, files):
    mount = folder / "control groups"
    for name, text in files.items():
        (mount / name).parent.mkdir(parents=True, exist_ok=True)
        (mount / name).write_text(text)
    escaped = str(mount).replace(" ", r"\040")
    mounts = f"1 0 8:1 / /caf\udce9 rw - ext4 /dev/a rw\n2 1 0:9 {root} {escaped} rw shared:4 - {kind}\n"
    (folder / "mountinfo").write_bytes(os.fsencode(mounts))
    (folder / "cgroup").write_text(f"{groups}\n")
    return folder


@pytest.fixture(autouse=True)
def sixteen_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.delenv("OARLOCK_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("groups", "root", "kind", "files", "threads"),
    [
        ("0::/", "/", V2, v2(".", 200_000), 2),
        ("0::/", "/", V2, v2(".", 250_000), 3),
        ("0::/", "/", V2, v2(".", 1000), 1),
        ("0::/", "/", V2, v2(".", "max"), 16),
        ("0::/", "/", V2, v2(".", 6_400_000), 16),
        ("0::/", "/", V2, {"cpu.max": "garbage"}, 16),
        ("0::/a/b:c/d", "/", V2, v2("a", 300_000) | v2("a/b:c", 500_000) | v2("other", 1000), 3),
        ("0::/a/b", "/", V2, v2("a", "max") | v2("a/b", 400_000), 4),
        ("0::/../elsewhere", "/", V2, v2(".", 100_000), 16),
        ("3:cpuset:/x\n2:cpu,cpuacct:/a/b\n0::/x", "/", V1, v1("a", 200_000) | v1("a/b", -1) | v1("x", 1), 2),
        ("2:cpu:/docker/id", "/docker/id", V1, v1(".", 500_000), 5),
        ("2:cpu:/docker/id/job", "/docker/id", V1, v1(".", 500_000) | v1("job", 300_000), 3),
        ("2:cpu:/docker/other", "/docker/id", V1, v1(".", 500_000), 16),
        ("2:cpu:/", "/", V1, v1(".", -1), 16),
    ],
)
def test_the_tightest_quota_counts(tmp_path, monkeypatch, groups, root, kind, files, threads):
    monkeypatch.setattr(processors, "PROCESS", process_in(tmp_path, groups, root, kind, files))
    assert processors.thread_count() == threads


def test_without_control_groups_every_core_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(processors, "PROCESS", tmp_path)
    assert processors.thread_count() == 16


@pytest.mark.parametrize(("setting", "threads"), [("", "1"), ("3", "3")])
def test_the_pool_follows_the_quota_unless_it_is_told_otherwise(tmp_path, setting, threads):
    process_in(tmp_path, "0::/", "/", V2, v2(".", 100_000))
    script = """
        import pathlib
        from oarlock.jit.compiled import host
        from oarlock.runtime.linking import processors
        processors.PROCESS = pathlib.Path()
        print(len(host.core.chunks_by_thread()))
    """
    assert processes.run(script, tmp_path, OARLOCK_NUM_THREADS=setting) == threads
