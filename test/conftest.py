import os
import signal

import hypothesis
import pytest

from oarlock.jit import function

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.register_profile("thorough", hypothesis.settings.get_profile("seeded"))
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests start from an empty cache, and leave the user's alone."""
    os.environ["OARLOCK_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and a test that waits for it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def whole_functions(request, monkeypatch):
    """The interpreter would give the right result in place of a broken compiler, so only its own tests may use it."""
    if not request.node.get_closest_marker("interpreter"):
        monkeypatch.setitem(function.to_static.__kwdefaults__, "full_graph", True)
