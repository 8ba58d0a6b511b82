"""Whom a process acts as when a mark has been inherited, and what root may do with a home."""

import os
import shlex
import subprocess
import sys

import pytest

from support.sandbox import COMMS
from support.terminal import Terminal


def acting_as(box, line, **env):
    """The session of a command that a line of shell runs. `true` keeps each shell alive."""
    line = line.format(f"{COMMS} status --json")
    out, err = box.spawn("sh", "-c", f"{line}; true", env=env).communicate(timeout=60)
    assert '"session"' in out, err
    return out.split('"id": "')[1].split('"')[0]


def test_of_two_marks_the_one_set_last_counts(box):
    assert acting_as(box, "CODEX_THREAD_ID=codex sh -c '{}; true'", COMMS_AGENT="claude") == "codex"
    assert acting_as(box, "export COMMS_AGENT=claude; {}", CODEX_THREAD_ID="codex") == "claude"
    worker = {"COMMS_AGENT": "w-1", "COMMS_WORKER": "w-1"}
    assert acting_as(box, "CODEX_THREAD_ID=its-thread {}", **worker) == "w-1"


async def test_a_person_in_an_agents_tmux_is_a_person_and_the_agent_still_is_not(box, join):
    await join("peer")
    tmux = ["tmux", "-S", str(box.root / "tmux"), "-f", os.devnull]
    agent = {**box.env, "COMMS_AGENT": "agent"}

    def in_a_hidden_pane(command):
        """What the agent can do: open a window that nobody looks at."""
        out = box.root / "out"
        line = f"{command} > {out}; {shlex.join(tmux)} wait-for -S done"
        subprocess.run([*tmux, "new-window", "-d", line, ";", "wait-for", "done"], env=agent)
        return out.read_text()

    subprocess.run([*tmux, "new", "-d", "sh"], env=agent, check=True)
    try:
        assert '"id": "agent"' in in_a_hidden_pane("comms status --json")
        person = Terminal(box, program=[*tmux, "attach"])
        person.wait("0:sh*")
        assert "HUMAN_REQUIRED" in in_a_hidden_pane("comms approve peer --json")

        person.enter("comms send peer hello; comms status --json")
        person.wait("[y/N]")
        person.type("y")
        person.wait('{"session": {"id": "s-')
        assert not box.json(None, "peers", env={"COMMS_AGENT": "agent"})["peers"][0]["approved"]

        subprocess.run([*tmux, "detach-client", "-s", "0"], env=agent, check=True)
        itself = Terminal(box, program=[*tmux, "attach"], env={"COMMS_AGENT": "agent"})
        itself.wait('{"session"')
        itself.enter("clear; comms approve peer --json")
        itself.wait("HUMAN_REQUIRED")
    finally:
        subprocess.run([*tmux, "kill-server"], env=agent)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_is_refused_a_users_home_and_leaves_nothing_in_it(box):
    os.chown(box.root, 12345, 12345)
    for _ in ("before the home exists", "after"):
        error = box.json("a", "peers", status=1)["error"]
        assert error["code"] == "HOME_UNUSABLE" and "without sudo" in error["next_action"]
        assert not list(box.root.glob(".comms/*"))
        box.home.mkdir(exist_ok=True)
        os.chown(box.home, 12345, 12345)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_can_make_its_own_home_in_a_mounted_folder_but_not_under_sudo(box):
    os.chown(box.cwd, 12345, 12345)
    env = {"HOME": str(box.root / "root"), "COMMS_HOME": str(box.cwd / "state")}
    box.run("a", "peers", env=env | {"SUDO_UID": "12345"}, status=1)
    box.run("a", "peers", env=env)


def test_the_broker_and_commands_ignore_python_path(box):
    for stranger in ("msgpack.py", "comms.py", "filelock.py"):
        (box.cwd / stranger).write_text("raise SystemExit('the wrong module')")
    script = (
        "import os, comms.client.blocking as b; os.environ['PYTHONPATH'] = os.getcwd();"
        "print(b.Client({}).call('ping'))"
    )
    assert box.spawn(sys.executable, "-P", "-c", script).communicate(timeout=60) == ("{}\n", "")
    box.run("a", "status", env={"PYTHONPATH": str(box.cwd)})


def test_talking_works_in_a_deleted_folder_and_a_relative_home_names_the_cause(box):
    def in_a_deleted_folder(**env):
        line = f"mkdir gone; cd gone; rmdir ../gone; {COMMS} peers --json"
        return box.spawn("sh", "-c", line, env=env).communicate(timeout=60)[0]

    assert '"peers": []' in in_a_deleted_folder()
    assert "current folder has been deleted" in in_a_deleted_folder(COMMS_HOME="home")
