from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Return the path of a reference file, or skip the test where those files are absent."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"the reference file {name} is not beside the checkout")
        return SHARED / name

    return find
