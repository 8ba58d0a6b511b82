import os

import pytest

from support.sandbox import Sandbox


@pytest.fixture
def box(monkeypatch):
    """A sandbox. The test's own process moves into it too, so `comms.connect()` stays inside."""
    sandbox = Sandbox()
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    for name, value in sandbox.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(sandbox.cwd)
    yield sandbox
    sandbox.close()
