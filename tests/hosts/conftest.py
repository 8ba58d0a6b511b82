from contextlib import ExitStack, closing

import psutil
import pytest

from support.hosts import HOSTS, agents, processes

MADE = pytest.StashKey[list]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A wait for the broker that times out says nothing of the hosts, so add what they show."""
    report = yield
    if call.when == "call" and call.excinfo and call.excinfo.errisinstance(TimeoutError):
        for host in item.stash.get(MADE, []):
            report.sections.append((host.kind, host.describe()))
    return report


@pytest.fixture
def make_host(box, request):
    """Make a host of a kind. Each has its own config and model, and all share the box's HOME."""
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "run these tests by tests/hosts/run.sh, which cuts off the network"
    made = request.node.stash[MADE] = []

    def make(kind):
        made.append(host := HOSTS[kind](box))
        cleanup.callback(host.close)
        return host

    with ExitStack() as cleanup:
        cleanup.callback(processes.kill_working_in, box.root)
        yield make
    for host in made:
        host.model.check()


@pytest.fixture(params=["pi", "claude", "codex"])
def host(request, make_host):
    """These in turn. For others: `parametrize("host", ["qwen", "gemini"], indirect=True)`."""
    return make_host(request.param)


@pytest.fixture
def pi(make_host):
    return make_host("pi")


@pytest.fixture
def claude(make_host):
    return make_host("claude")


@pytest.fixture
def codex(make_host):
    return make_host("codex")


@pytest.fixture
def peer(box):
    with closing(agents.Peer()) as connected:
        yield connected


@pytest.fixture(params=["claude", "codex"])
def mcp_host(request, make_host):
    return make_host(request.param)


@pytest.fixture
def agent(mcp_host, peer):
    """Claude Code, then Codex: idle in its TUI, and an approved contact of `peer`."""
    return agents.start(mcp_host, peer)
