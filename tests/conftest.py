import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_configure(config):
    """Give the session a cache of its own, which its workers and subprocesses inherit."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="gavelsim-cache-", ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["GAVELSIM_CACHE"] = folder.name


@pytest.fixture(scope="session")
def shared():
    """Return the path of a reference file, or skip the test where those files are absent."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"the reference file {name} is not beside the checkout")
        return SHARED / name

    return find


def pytest_make_parametrize_id(val):
    """An archive holds the time at which it was made, and workers must agree on the tests' names."""
    return "bytes" if isinstance(val, bytes) else None
