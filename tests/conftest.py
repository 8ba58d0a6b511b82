import contextlib
import os
import signal

import pytest

import comms
from support.clients import Wire, yes
from support.nursery import Nursery
from support.sandbox import Sandbox


@pytest.fixture(autouse=True)
def interruptible():
    """A suite started with `&` ignores SIGINT, and the commands under test would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def nursery():
    with contextlib.closing(Nursery()) as nursery:
        yield nursery


@pytest.fixture
def box(request, monkeypatch, nursery):
    """A sandbox. The test's own process moves into it too, so `comms.connect()` stays inside."""
    sandbox = Sandbox()
    if not request.node.get_closest_marker("cold"):
        nursery.serve(monkeypatch)
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    for name, value in sandbox.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(sandbox.cwd)
    yield sandbox
    sandbox.close()


@pytest.fixture
async def join(box):
    """`await join("a")` connects a session with that ID and name, whose person says Yes."""
    async with contextlib.AsyncExitStack() as stack:

        async def connect(session_id, name=None, approve=yes, **options):
            session = comms.connect(name, session_id=session_id, approve=approve, **options)
            return await stack.enter_async_context(session)

        yield connect


@pytest.fixture
async def pair(join):
    """Two connected sessions, `a` and `b`, that are approved contacts."""
    a, b = await join("a"), await join("b")
    await a.pair("b")
    return a, b


@pytest.fixture
def wire(box):
    """`wire()` opens a bare connection."""
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Wire(box)))
