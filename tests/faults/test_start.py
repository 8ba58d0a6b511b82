"""Starting a broker from awkward places."""

import fcntl
import os
import signal
import sys
import threading

import pytest

from comms import CommsError
from comms.client import launch
from comms.client import starter as spawn
from comms.system.home import Home

from .rig import eventually, is_gone


def test_the_broker_inherits_no_variable_that_only_begins_like_a_needed_one(box):
    secrets = {"LANGCHAIN_API_KEY": "1", "HOMEBREW_GITHUB_API_TOKEN": "2", "PATHWAY_KEY": "3"}
    box.run("a", "status", env=secrets)
    assert secrets.keys().isdisjoint(box.broker().environ())


def test_a_starter_that_ignores_its_children_and_blocks_signals_starts_a_sound_broker(box):
    def as_a_daemon():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    box.run("a", "status", preexec_fn=as_a_daemon)
    broker = box.broker()
    broker.terminate()
    eventually(lambda: is_gone(broker), "the broker to obey SIGTERM")


def test_a_starter_with_no_standard_streams_starts_a_broker(box):
    script = (
        "import os; from comms.client.blocking import Client;"
        " os.closerange(0, 3); Client({}).call('ping')"
    )
    assert box.spawn(sys.executable, "-c", script).wait(30) == 0


def test_a_suspended_starter_does_not_block_the_others_for_good(box, monkeypatch):
    monkeypatch.setattr(spawn, "TURN_SECONDS", 0.1)
    box.home.mkdir()
    with open(box.home / "spawn.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert box.probe("a").ok("ping") == {}


def test_a_python_that_was_uninstalled_is_not_blamed_on_the_home(box, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(box.root / "gone/python"))
    with pytest.raises(CommsError) as caught:
        launch.reach(Home())
    assert (caught.value.code, "gone/python" in caught.value.message) == ("START_FAILED", True)


def test_a_broker_that_keeps_dying_in_silence_is_given_up_on(box):
    dying = box.python_with(
        "import os, sys\nif 'comms.broker' in sys.orig_argv: os.kill(os.getpid(), 9)"
    )
    error = box.json("a", "status", status=1, python=dying)["error"]
    assert (error["code"], "killed" in error["message"]) == ("START_FAILED", True)


def test_a_folder_that_everyone_shares_is_refused_as_a_home_and_keeps_its_mode(box):
    box.home.mkdir()
    box.home.chmod(0o1777)
    assert box.json("a", "status", status=1)["error"]["code"] == "HOME_UNUSABLE"
    assert (box.home.stat().st_mode & 0o7777, list(box.home.iterdir())) == (0o1777, [])


def test_a_home_whose_path_is_not_utf8_is_refused(box):
    error = box.json("a", "status", status=1, env={"COMMS_HOME": "caf\udce9"})["error"]
    assert (error["code"], "UTF-8" in error["message"]) == ("HOME_UNUSABLE", True)


@pytest.mark.parametrize("field", ["shell", "host", "pid"])
def test_a_pid_that_names_a_thread_counts_as_no_process(box, field):
    """A client in a sandbox with its own pids may give any number."""
    done = threading.Event()
    (thread := threading.Thread(target=done.wait)).start()
    try:
        box.probe("a", receiver=True, **{"pid": os.getpid(), field: thread.native_id})
        box.crash()
        assert [peer["id"] for peer in box.json("b", "peers", "--known")["peers"]] == ["a"]
    finally:
        done.set()
