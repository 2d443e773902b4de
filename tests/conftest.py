import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# HMMLAB_EFFORT=100 runs the property tests a hundred times longer, on fresh examples.
EFFORT = int(os.environ.get("HMMLAB_EFFORT", "1"))
settings.register_profile(
    "hmmlab",
    max_examples=40 * EFFORT,
    derandomize=EFFORT == 1,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("hmmlab")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "HMMLAB_DATA" not in os.environ:
        pytest.skip("HMMLAB_DATA does not name the folder of public data")
    return Path(os.environ["HMMLAB_DATA"])


@pytest.fixture(scope="session")
def examples():
    """The folder of example models."""
    return Path(__file__).parents[1] / "examples"


def pytest_collection_modifyitems(items):
    for item in items:
        if re.search(r"cluster|cuda|tensors|torch|\[gpu\]", item.nodeid):
            item.add_marker("extras")
