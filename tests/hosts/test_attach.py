"""A person takes a worker over on its host's own screen, and leaves its next attempt."""

import pytest

from support import repository
from support.hosts import Say, Shell
from support.terminal import Terminal


@pytest.mark.parametrize("host", ["pi", "claude", "codex"], indirect=True)
def test_attach_opens_the_same_conversation_and_records_what_is_left(box, host):
    repository.create(box.cwd, notes="start\n")
    host.model.script = lambda request: (
        Say("The alpha line is written.") if request.results else Shell("echo alpha >> notes")
    )
    shell = Terminal(box, env=host.env, rows=60)
    shell.run("comms task add 'Append alpha'")
    shell.start(f"comms task run t-1 {host.kind}-writer --worktree --check true --wait")
    shell.wait("[y/N]"), shell.press("y")
    assert shell.prompt() == 0

    shell.start("comms attach t-1")
    shell.wait("The alpha line is written")
    (worktree,) = (box.home / "worktrees").glob("w-????????")
    (worktree / "by-hand").write_text("beta\n")
    assert box.json("z", "task", "show", "t-1")["stage"] == "attached"
    shell.type(host.quit_command)
    shell.wait(host.quit_command), shell.press("enter")
    assert shell.prompt() == 0
    assert "t-1 is in review" in shell.run("comms task wait t-1")
    shown = shell.run("comms task show t-1")
    assert "changed by a person" in shown and "by-hand" in shown and "✓ true passed" in shown
