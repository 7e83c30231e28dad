import functools
import sys

import pytest
from nvidia_tools import assemble
from simulator import Simulator, record_device_code

from oarlock.cuda import arrays

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]  # The simulator and ptxas need Linux.

_the_simulator = functools.cache(Simulator)


@pytest.fixture
def gpu(monkeypatch):
    """The simulated GPU. Afterwards no rule may be broken, and ptxas must accept all the PTX that it got."""
    simulator = _the_simulator().install(monkeypatch)
    simulator.reset()
    record_device_code(monkeypatch)
    yield simulator
    arrays._compiled.cache_clear()
    assert not simulator.violations and not simulator.contexts
    for ptx in simulator.loaded:
        assemble(ptx)
