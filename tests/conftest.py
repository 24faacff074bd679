import gc
import signal
import tempfile
from pathlib import Path

import pytest

# These need root, and run only when they are named, as `make test-containers` does.
collect_ignore = ["containers"]

# A shell's background job ignores SIGINT, and so would the runs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Python's garbage collector would otherwise search all the collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def _running_lab():
    # Imported here so that unit tests do not pay for it.
    from tests.lab import Lab

    # Several labs share the machine, and a Go program's spare threads spin while they look for work.
    with tempfile.TemporaryDirectory(prefix="evenkeel-lab-") as folder, Lab(Path(folder), cores=1) as lab:
        yield lab


@pytest.fixture
def lab(_running_lab):
    """An empty cluster. Each worker starts one control plane, and wipes it between tests."""
    yield _running_lab
    _running_lab.reset()
