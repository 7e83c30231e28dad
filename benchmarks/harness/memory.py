"""The peak memory of one call, by the kernel's count of pages. Linux only.

The call runs in a forked child, where each page that it writes becomes private. So a buffer that is reused from
a pool counts like a new one, and arguments and code do not count.
"""

import ctypes
import multiprocessing
import re
from pathlib import Path


def _bytes(file, field):
    return 1024 * int(re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/self/{file}").read_text(), re.M)[1])


def _in_child(function, arguments, answer):
    _bytes("status", "VmHWM")
    Path("/proc/self/clear_refs").write_text("5")
    before = _bytes("smaps_rollup", "Private_Dirty")
    result = function(*arguments)
    already_freed = _bytes("status", "VmHWM") - _bytes("status", "VmRSS")
    answer.value = _bytes("smaps_rollup", "Private_Dirty") - before + already_freed
    del result


def peak_bytes(function, *arguments):
    ctypes.CDLL(None).malloc_trim(0)
    forking = multiprocessing.get_context("fork")
    answer = forking.Value("q")
    child = forking.Process(target=_in_child, args=(function, arguments, answer))
    child.start()
    child.join()
    assert child.exitcode == 0, "the call failed in a forked child"
    return answer.value
