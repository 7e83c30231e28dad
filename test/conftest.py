import os

import hypothesis
import pytest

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
