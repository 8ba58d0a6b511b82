"""Which processes end with a worker."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from comms.system.home import Home
from comms.system.processes import family as families
from comms.system.processes.family import Family
from support.macos import Mac

MARKED = {"COMMS_WORKER": "w-1"}


@pytest.fixture
def mac(monkeypatch):
    """This process is the supervisor, among forty strangers."""
    mac = Mac(monkeypatch)
    refusals = [{}, psutil.AccessDenied(), OSError(22, "sysctl"), RuntimeError("argmax")]
    for n in range(40):
        mac.run(6_000_000 + n, parent=1, session=6_000_000 + n)
    for n, refusal in enumerate(refusals):
        mac.run(2 + n, parent=1, session=2 + n, environment=refusal)
    return mac


def test_on_macos_only_the_workers_own_processes_end(mac, monkeypatch):
    monkeypatch.setattr(families, "GRACE_SECONDS", 0.02)
    me, pid = os.getpid(), 5_000_000
    strangers = set(mac.programs)
    mac.run(pid, parent=me, session=me)  # a protected program: its environment looks empty
    mac.run(pid + 1, parent=pid, session=pid + 1, environment=OSError(), ends_on=[signal.SIGKILL])
    mac.run(pid + 2, parent=1, session=pid + 2, environment=MARKED)
    mac.run(pid + 3, parent=me, session=me, environment=MARKED, address="/tmp/not-detached")
    mac.run(pid + 4, parent=1, session=pid + 4, environment=MARKED, address="/tmp/t", name="tmux")
    mac.run(pid + 5, parent=pid + 4, session=pid + 5, environment=MARKED)
    mac.clock_step = 3600
    family = Family(Home(), "w-1", me, certain=True, since=0)
    assert family.end() == []
    assert set(mac.programs) == strangers | {pid + 4, pid + 5}
    assert {signalled for signalled, _ in mac.signals} == {pid, pid + 1, pid + 2, pid + 3}
    assert family.spared == [f"tmux (pid {pid + 4})"]


def test_a_session_whose_number_may_have_been_reused_is_reported_and_not_signalled(mac):
    mac.run(5_000_001, parent=1, session=5_000_000)
    assert Family(Home(), "w-1", 5_000_000, certain=False, since=10).end() == [5_000_001]
    mac.clock_step = 20  # it has booted since
    assert Family(Home(), "w-1", 5_000_000, certain=False, since=10).end() == []
    assert mac.signals == []


def test_a_tmux_server_and_its_panes_are_spared_while_other_daemons_end(box):
    worker = {**box.env, "COMMS_WORKER": f"w-{box.root.name}"}
    tmux = ["tmux", "-S", str(box.root / "tmux")]
    job = box.root / "job"
    pane = f"(setsid sleep 600 & echo $! > {job}); exec sleep 600"
    start = [*tmux, "-f", os.devnull, "new", "-d", "-P", "-F", "#{pid} #{pane_pid}", pane]
    kept = [psutil.Process(int(pid)) for pid in subprocess.check_output(start, env=worker).split()]
    try:
        while not (job.exists() and job.read_text()):
            time.sleep(0.01)
        kept.append(psutil.Process(int(job.read_text())))
        daemon = box.spawn("sleep", "600", env=worker)
        family = Family(Home(), worker["COMMS_WORKER"], None, certain=False, since=time.time())
        assert family.end() == []
        assert daemon.wait(30) == -signal.SIGTERM
        assert all(process.status() != psutil.STATUS_ZOMBIE for process in kept)
        assert family.spared == [f"tmux: server (pid {kept[0].pid})"]
    finally:
        for process in reversed(kept):
            process.kill()
