"""A night's work under one card, with real writers, and real reviewers of another host."""

import json
import re
import shlex
import subprocess

import pytest

from support import repository
from support.hosts import Fail, Hold, Say, Shell
from support.repository import git
from support.terminal import Terminal

CHECK = "test ! -e bad"
PLAN = [
    {"title": "Play fails"},
    {"title": "Play back"},
    {"title": "Play ours"},
    {"title": "Play theirs"},
    {"title": "Play limited", "depends_on": [1, 2]},
    {"title": "Play never", "depends_on": [5]},
]
# What each writer runs at first, and when its work comes back.
WORK = {
    "fails": ("touch a bad", "rm bad"),
    "back": ("echo 1 > b", "echo second > b"),
    "ours": ("echo ours >> notes", "false"),
    "theirs": ("echo theirs >> notes", "grep -v '^[<=>|]' notes > n; mv n notes"),
    "limited": ("cat a b > c", "cat a b > c"),
    "never": ("touch bad", "touch bad"),
}


def play_of(request):
    """The first that it names. Those that it builds on come later."""
    return re.search(r"Play (\w+)", "\n".join(turn.text for turn in request.turns))[1]


def writer(hold):

    def script(request):
        name = play_of(request)
        if any(turn.role == "tool" for turn in request.new):
            return Say(f"It is written.\nSubject: Do {name}")
        if name == "theirs" and not hold.released.is_set():
            return hold
        if name == "limited" and "You were interrupted" not in request:
            return Fail(429, "Usage limit reached", resets_in=3)
        return Shell(WORK[name]["needs another try" in request])

    return script


def reviewer(request):
    if play_of(request) == "back" and "+second" not in request:
        return Say("changes\nSay second.")
    return Say("approve\nIt is right.")


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("writes", "reviews"), [("claude", "codex"), ("codex", "pi")])
def test_six_tasks_are_checked_reviewed_and_landed_with_nobody_there(
    box, make_host, writes, reviews
):
    repository.create(box.cwd, notes="start\n")
    hold = Hold(Shell(WORK["theirs"][0]))
    hosts = make_host(writes), make_host(reviews)
    hosts[0].model.script = writer(hold)
    hosts[1].model.script = reviewer
    env = {**hosts[0].env, **hosts[1].env}
    (box.root / "plan.json").write_text(json.dumps(PLAN))

    evening = Terminal(box, env=env, rows=70)
    evening.run(f"comms task add --batch {box.root / 'plan.json'}")
    evening.start(
        f"comms task run --ready {writes}-writer --worktree --reviewer {reviews}-reviewer"
        f" --check {shlex.quote(CHECK)} --into tonight --land --max-tokens 5M"
    )
    evening.wait("[y/N]"), evening.press("y")
    assert evening.prompt() == 0
    evening.enter("exit"), evening.exit_status()

    hold.wait()
    assert waited(box, "t-3") == "accepted"
    box.kill_broker()
    hold.release()
    for number in range(1, 6):
        assert waited(box, f"t-{number}") == "accepted", box.run("a", "task", "list").stdout
    assert waited(box, "t-6") == "failed"

    tasks = box.json("looker", "task", "list", "--all")["tasks"]
    assert [task["round"] for task in tasks] == [1, 1, 0, 1, 0, 2]
    assert [each["outcome"] for each in tasks[4]["attempts"][:2]] == ["failed", "completed"]
    assert tasks[0]["charter"]["tokens"] == sum(sum_of(task["usage"]) for task in tasks)
    morning = Terminal(box, env=env, rows=70)
    items = box.json("looker", "todo")["items"]
    assert [(item["kind"], item["id"]) for item in items] == [("failed", "t-6")]
    assert "Play never" in morning.run("comms todo")
    assert git(box.cwd, "show", "tonight:notes", "tonight:c") == "start\ntheirs\nours\nsecond"
    landed = git(box.cwd, "rev-list", "main..tonight").split()
    assert len(landed) == 5
    for commit in landed:
        git(box.cwd, "switch", "--detach", commit)
        subprocess.run(["sh", "-c", CHECK], cwd=box.cwd, check=True)


def waited(box, task):
    for _ in range(6):
        answer = box.json("looker", "task", "wait", task, "--timeout", "50", status=None)
        if "needs" in answer:
            return answer["needs"][0]["reason"]
    return answer


def sum_of(usage):
    return usage["input_tokens"] + usage["output_tokens"]
