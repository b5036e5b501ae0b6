import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("SURVMARK_PROGRESS", "0")
os.environ.setdefault("MPLBACKEND", "Agg")

# No deadline: the first example may wait for a kernel to compile.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def workers_at_once(monkeypatch):
    """A test's loops are so short that they would otherwise never leave this process."""
    monkeypatch.setattr("survmark.resampling.loops._WORKERS_START_SECONDS", 0)


@pytest.fixture(scope="session")
def shared_data():
    """Third-party files that may sit beside the checkout; they are never committed."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no third-party data beside the checkout")
    return folder
