import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before NumPy loads: the BLAS threads of tests that run side by side would fight.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# No deadline: the first example of a test may compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def heed_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and Spark leaves its own handler."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets."""
    folder = os.environ.get("FASTMINE_DATA")
    if not folder:
        pytest.skip("FASTMINE_DATA does not name the folder of public data sets")
    return Path(folder)
