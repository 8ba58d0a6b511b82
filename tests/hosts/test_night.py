"""A night's work under one card, with real writers, and real reviewers of another host."""

import json
import re
import subprocess

import pytest

from support.hosts import Fail, Hold, Say, Shell
from support.hosts.apis import TOKENS_IN, TOKENS_OUT
from support.sandbox import PATIENCE
from support.terminal import Terminal
from support.work import Project, sign_with_ssh, write

NIGHT = 8 * PATIENCE  # Claude Code retries a 429 for two minutes before comms takes over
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


def has_acted(request):
    return any(turn.role == "tool" for turn in request.new)


def writer(hold):
    def script(request):
        name = play_of(request)
        if has_acted(request):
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


@pytest.fixture
def project(box):
    project = Project(box.root, notes="start\n")
    project.commit(**{"dot_comms.toml": f'[work]\ncheck = "{CHECK}"\n'})
    sign_with_ssh(project.path, box.root / "key")
    return project


def terminal(box, *hosts):
    env = {name: value for host in hosts for name, value in host.env.items()}
    return Terminal(box, env=env, rows=80)


def approve_and_leave(shell, line):
    shell.start(line)
    shell.wait("[y/N]")
    card = shell.text
    shell.press("y")
    assert shell.prompt() == 0, shell.text
    shell.enter("exit")
    assert shell.exit_status() == 0
    return card


def what_needs_a_person(box):
    """The list, once there is something on it."""
    waiting = box.start("looker", "todo", "--wait", "--json")
    out, err = waiting.communicate(timeout=NIGHT)
    assert waiting.returncode == 0, err
    return json.loads(out)["items"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("writes", "reviews"), [("claude", "codex"), ("codex", "pi")])
def test_six_tasks_are_checked_reviewed_and_landed_with_nobody_there(
    box, project, make_host, writes, reviews
):
    write(project.path, notes="staged\n")
    project.git("add", "notes")
    write(project.path, notes="staged\nand edited\n", bad="It would fail the check.")
    before = project.state()
    hold = Hold(Shell(WORK["theirs"][0]))
    hosts = make_host(writes), make_host(reviews)
    hosts[0].model.script = writer(hold)
    hosts[1].model.script = reviewer
    (box.root / "plan.json").write_text(json.dumps(PLAN))

    evening = terminal(box, *hosts)
    evening.run(f"comms task add --batch {box.root / 'plan.json'}")
    card = approve_and_leave(
        evening,
        f"comms task run --ready {writes}-writer --worktree --reviewer {reviews}-reviewer"
        " --into tonight --land --max-tokens 5M",
    )
    terms = (CHECK, f"{reviews}-reviewer", "up to 2 times", "tonight", "5,000,000 tokens")
    assert all(words in card for words in terms), card

    hold.wait()
    assert waited(box, "t-3") == "accepted"
    box.kill_broker()
    hold.release()
    hosts[0].model.wait("Play never", timeout=NIGHT)  # with no command to bring the broker back
    for number in range(1, 6):
        assert waited(box, f"t-{number}") == "accepted", box.run("a", "task", "list").stdout
    assert waited(box, "t-6") == "failed"

    tasks = box.json("looker", "task", "list", "--all")["tasks"]
    assert [task["round"] for task in tasks] == [1, 1, 0, 1, 0, 2]
    assert [each["outcome"] for each in tasks[4]["attempts"][:2]] == ["failed", "completed"]
    assert tasks[0]["charter"]["tokens"] == sum(sum_of(task["usage"]) for task in tasks)
    morning = terminal(box, *hosts)
    items = box.json("looker", "todo")["items"]
    assert [(item["kind"], item["id"]) for item in items] == [("failed", "t-6")]
    assert "Play never" in morning.run("comms todo")
    assert project.git("show", "tonight:notes", "tonight:c") == "start\ntheirs\nours\nsecond"
    landed = project.git("rev-list", "main..tonight").split()
    assert project.git("log", "--format=%G? %an", "main..tonight") == "\n".join(
        ["G The Person"] * 5
    )
    assert project.state() == before
    for commit in landed:
        project.git("worktree", "add", "--detach", folder := box.root / commit, commit)
        subprocess.run(["sh", "-c", CHECK], cwd=folder, check=True)


def test_a_worker_that_never_succeeds_stops_at_its_rounds(box, project, host):
    def script(request):
        if has_acted(request):
            return Say("This time it is right.")
        return Shell("echo again >> bad")

    host.model.script = script
    evening = terminal(box, host)
    evening.run("comms task add 'Square the circle'")
    run = f"comms task run --ready {host.kind}-writer --worktree --land --rounds 1"
    assert "2 attempts" in approve_and_leave(evening, run)
    before = project.git("rev-parse", "main")

    (item,) = what_needs_a_person(box)
    assert (item["kind"], item["id"]) == ("failed", "t-1")
    attempts = box.json("looker", "task", "show", "t-1")["attempts"]
    assert [attempt["check"] for attempt in attempts] == ["failed"] * 2
    assert len(host.model.requests) == 4
    assert host.model.count("This time it is right.", "assistant") == 1  # one conversation
    assert project.git("rev-parse", "main") == before


def test_a_worker_that_never_ends_stops_at_its_tokens_and_resume_goes_on(box, project, host):
    def script(request):
        if "You were interrupted" not in request:
            # Each step takes a moment, as a real model's does, and differs, or hosts see a loop.
            return Shell(f"echo {len(request.results)} >> steps; sleep 1")
        if request.count("all-counted", "tool"):
            return Say("It is written.")
        return Shell("echo all-counted | tee done")

    host.model.script = script
    evening = terminal(box, host)
    evening.run("comms task add 'Count for ever'")
    limit = 4 * (TOKENS_IN + TOKENS_OUT)
    run = f"comms task run --ready {host.kind}-writer --worktree --land --max-tokens {limit}"
    approve_and_leave(evening, run)

    (item,) = what_needs_a_person(box)
    assert item["kind"] == "limit"
    morning = terminal(box, host)
    assert "used its tokens" in morning.run("comms task wait t-1", status=1)
    assert 4 <= len(host.model.requests) <= 6
    assert not (project.path / "steps").exists()

    resume = re.search(r"comms task resume \S+", morning.run("comms todo"))[0]
    approve_and_leave(morning, resume)
    assert "t-1 is accepted" in terminal(box, host).run("comms task wait t-1")
    assert (project.path / "steps").read_text().startswith("0\n1\n2\n")
    assert (project.path / "done").exists()
    assert box.json("looker", "todo")["items"] == []


def waited(box, task):
    for _ in range(6):
        answer = box.json("looker", "task", "wait", task, "--timeout", "50", status=None)
        if "needs" in answer:
            return answer["needs"][0]["reason"]
    return answer


def sum_of(usage):
    return usage["input_tokens"] + usage["output_tokens"]
