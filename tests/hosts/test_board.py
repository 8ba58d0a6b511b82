"""The board's whole flow from a fresh install, with a real writer of each host."""

import re

import pytest

from support import repository
from support.hosts import Call, Hold, Say, Shell
from support.repository import git
from support.terminal import Terminal


def writer(hold):
    """A model that does as its task says. The second task waits for `hold`."""

    def script(request):
        if request.results:
            return Say("It is written.")
        if "Join the lines" in request:
            return Shell("cat notes > joined")
        if "Append beta" not in request:
            return Shell("echo alpha >> notes")
        return Shell("echo beta >> notes") if hold.released.is_set() else hold

    return script


@pytest.mark.parametrize(
    "host", ["pi", pytest.param("claude", marks=pytest.mark.ci), "codex"], indirect=True
)
def test_three_tasks_land_with_one_card_through_a_broker_kill_and_a_conflict(box, host):
    repository.create(box.cwd, notes="start\n")
    hold = Hold(Shell("echo beta >> notes"))
    host.model.script = writer(hold)
    profile = f"{host.kind}-writer"

    first = Terminal(box, env=host.env, rows=60)
    first.run("comms task add 'Append alpha'; comms task add 'Append beta'")
    first.run("comms task add 'Join the lines' --depends-on t-1,t-2")
    first.start(f"comms task run --ready {profile} --worktree --rounds 0")
    first.wait("[y/N]"), first.press("y")
    assert first.prompt() == 0
    first.enter("exit")
    assert first.exit_status() == 0

    hold.wait()
    box.kill_broker()
    hold.release()

    shell = Terminal(box, env=host.env, rows=60)
    for task, line in (("t-1", "+alpha"), ("t-2", "+beta")):
        assert "is in review" in shell.run(f"comms task wait {task}")
        assert line in shell.run(f"comms task diff {task}")
    assert (box.cwd / "notes").read_text() == "start\n"
    shell.run("comms task accept t-1 --merge")

    before = git(box.cwd, "rev-parse", "HEAD")
    assert "conflicts with main in notes" in shell.run("comms task accept t-2 --merge", status=1)
    assert (git(box.cwd, "rev-parse", "HEAD"), git(box.cwd, "status", "-s")) == (before, "")
    assert re.search(r"t-3 +blocked", shell.run("comms task list"))
    # The person resolves it in the worktree, so that still no second card is needed.
    worktree = box.json("looker", "task", "show", "t-2")["attempts"][0]["worktree"]["path"]
    git(worktree, "merge", "--strategy=ours", "main")
    shell.run(f"printf 'start\\nalpha\\nbeta\\n' > {worktree}/notes")
    git(worktree, "commit", "--all", "-m", "Keep both")
    assert "+beta" in shell.run("comms task diff t-2")
    shell.run("comms task accept t-2 --merge")

    shell.run("comms task wait t-3 && comms task accept t-3 --merge")
    assert (box.cwd / "joined").read_text() == "start\nalpha\nbeta\n"
    assert git(box.cwd, "branch", "--format=%(refname:short)") == "main"
    assert b"[y/N]" not in shell.raw
    tasks = box.json("looker", "task", "list", "--all")["tasks"]
    made_by = [[attempt["made_by"] for attempt in task["attempts"]] for task in tasks]
    assert made_by == [["worker"], ["worker", "person"], ["worker"]]
    assert {task["state"] for task in tasks} == {"accepted"}


def test_pi_shows_its_team_live_and_keeps_the_board_behind_a_slash(box, pi):
    box.home.mkdir(exist_ok=True)
    config = 'team_tools = true\n[profiles.slow]\ncommand = ["sleep", "600"]\n'
    (box.home / "config.toml").write_text(config)
    tui = pi.join()
    spawn = Call("comms_worker", {"action": "spawn", "profile": "slow", "text": "Take a nap"})
    pi.model.queue(spawn, Say("delegated"))
    tui.submit("Delegate it")
    pi.answer(tui, yes=True)
    tui.wait("delegated")
    assert "spawn slow · Take a nap" in tui.wait(re.compile(r"slow-\w+ +● running"))

    tui.submit("/comms task add Mend the fence")
    tui.wait("1 worker · 1 task")
    tui.submit("/comms hub")
    tui.wait("[Hub]"), tui.press("Tab"), tui.wait("[Agents]"), tui.press("Tab")
    tui.wait("r run")
    assert not pi.model.saw("Mend the fence")  # later a result brings it, as its subject
    tui.press("r"), tui.wait("with the profile"), tui.press(*"slow")
    tui.press("Enter"), tui.wait("[y/N]"), tui.press("y"), tui.wait("is at work")
    tui.press("q"), tui.wait("2 workers · 1 task")
    tui.submit("/comms task cancel t-1")
    tui.wait("1 worker · /comms hub")
