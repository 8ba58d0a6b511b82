"""The board at the command line, in the hub and as an agent tool."""

import json

import pytest

from comms.agent.tools import Toolbox
from support import repository
from support.clients import arrival
from support.sandbox import PATIENCE
from support.terminal import Terminal


def test_of_simultaneous_claims_one_wins_and_the_rest_name_it(box):
    task = box.json("lead", "task", "add", "Contested")["id"]
    racers = {f"racer{n}": box.start(f"racer{n}", "task", "claim", task) for n in range(12)}
    said = {name: racer.communicate(timeout=PATIENCE)[1] for name, racer in racers.items()}
    (winner,) = [name for name, racer in racers.items() if racer.returncode == 0]
    assert all(f"belongs to {winner} " in err for name, err in said.items() if name != winner)
    assert box.json("lead", "task", "show", task)["assignee"]["id"] == winner


def test_a_task_goes_from_add_to_accept(box):
    (box.cwd / "notes.md").write_text("Line one\n\x1b[2JLine two", encoding="utf-8-sig")
    box.run("a", "task", "add", "First", "--file", "notes.md", "--criteria", "It works")
    box.run("a", "task", "add", "Second", "--depends-on", "t-1")
    assert "after t-1" in box.run("a", "task", "list").stdout
    assert "\\x1b[2JLine two" in box.run("a", "task", "show", "t-1").stdout
    assert (
        "revision 1, not 7"
        in box.run("a", "task", "edit", "t-1", "--title", "X", "--revision", "7", status=1).stderr
    )
    assert box.json("a", "task", "edit", "t-2", "--depends-on", "")["state"] == "open"
    moves = ["claim", "release", "claim", "review", "accept"]
    reached = [box.json("a", "task", move, "t-1")["state"] for move in moves]
    assert reached == ["claimed", "open", "claimed", "review", "accepted"]
    assert [t["id"] for t in box.json("a", "task", "list")["tasks"]] == ["t-2"]
    assert len(box.json("a", "task", "list", "--all")["tasks"]) == 2


@pytest.mark.parametrize(
    ("args", "saying"),
    [
        (["add"], "comms task add TITLE"),
        (["add", "two", "words"], "in quotes"),
        (["add", " "], "title is empty"),
        (["add", "x" * 201], "limit is 200"),
        (["show", "1"], "looks like t-12"),
        (["claim", "t-9"], "no task t-9"),
        (["claim", "t-9", "--title", "x"], "does not go with"),
        (["edit", "t-9"], "nothing to change"),
        (["run", "t-9"], "PROFILE is missing"),
        (["run", "--ready"], "--ready PROFILE"),
        (["run", "--ready", "x", "--wait"], "does not go with"),
        (["verdict", "t-9", "maybe"], "one of: approve, changes"),
        (["comment", "t-9"], "TEXT is missing"),
        (["accept", "t-9", "--revision", "9" * 20], "out of range"),
    ],
)
def test_bad_input_gets_its_cause(box, args, saying):
    assert saying in box.run("a", "task", *args, status=2).stderr


def test_a_run_with_no_human_exits_3_and_leaves_the_task_open(box, profiles):
    box.run("a", "task", "add", "Title")
    box.run("a", "task", "run", "t-1", "upper", status=3)
    shown = box.json("a", "task", "show", "t-1")
    assert (shown["state"], shown["attempts"]) == ("open", [])


def test_a_person_runs_a_task_from_a_shell(box, profiles):
    shell = Terminal(box)
    shell.run("comms task add 'make it loud'")
    shell.start("comms task run t-1 upper --wait")
    shell.wait("[y/N]"), shell.press("y")
    assert shell.prompt() == 0
    assert "MAKE IT LOUD" in shell.text
    assert "comms task accept t-1" in shell.text
    assert box.json("stranger", "task", "show", "t-1")["title"] == "make it loud"


async def test_a_terminal_is_reminded_of_quiet_mail_but_not_of_a_tasks_result(box, profiles, join):
    peer = await join("peer")
    shell = Terminal(box, session="me")
    shell.run("comms task add 'make it loud'")
    for line in ("comms task run t-1 upper", "comms approve peer"):
        shell.start(line)
        shell.wait("[y/N]"), shell.press("y")
        assert shell.prompt() == 0
    await peer.tasks.wait("t-1")
    assert "waiting" not in shell.run("comms task list")
    await peer.send("me", "No hurry", quiet=True)
    assert "1 message waiting: comms inbox" in shell.run("comms task list")
    assert "MAKE IT LOUD" in shell.run("comms inbox")


def test_the_hub_adds_finds_runs_and_accepts(box, profiles):
    box.run("agent", "task", "add", "By an agent")
    hub = Terminal(box, "hub")
    hub.wait("[Hub]"), hub.press("tab"), hub.wait("[Agents]"), hub.press("tab")
    hub.wait("By an agent")
    hub.press("n"), hub.wait("New task:"), hub.enter("make it loud"), hub.wait("t-2 is open")
    hub.press("/"), hub.wait("Search:"), hub.enter("LOUD"), hub.wait_gone("By an agent")
    hub.press("r"), hub.wait("the profile (upper, cat,"), hub.enter("upper")
    hub.wait("[y/N]"), hub.press("y"), hub.wait("a accept"), hub.wait("is at work")
    hub.press("enter"), hub.wait("attempt completed")
    hub.press("t"), hub.wait("MAKE IT LOUD"), hub.press("escape"), hub.wait("t transcript")
    hub.press("a"), hub.wait("Accept t-2? [y/N]"), hub.press("y"), hub.wait("t-2 is accepted")
    assert [t["id"] for t in box.json("agent", "task", "list")["tasks"]] == ["t-1"]


async def test_the_team_tools_are_listed_only_when_turned_on_and_fit_2800_bytes(box, join):
    a = await join("a")
    plain = Toolbox(a).definitions()
    (box.home / "config.toml").write_text("team_tools = true")
    added = Toolbox(a).definitions()[len(plain) :]
    assert [tool["name"] for tool in added] == ["comms_worker", "comms_task"]
    assert len(json.dumps(added, separators=(",", ":")).encode()) <= 2_800


async def test_an_agent_keeps_the_board_with_its_tool(profiles, join):
    a, stranger = await join("a"), Toolbox(await join("b"))

    async def call(action, box=None, **arguments):
        return (await (box or Toolbox(a)).call("comms_task", {"action": action, **arguments})).text

    assert await call("add", title="xyzzy", text="do it") == (
        "t-1 is open (revision 1).\n"
        "To start it: comms_task action=run id=t-1 profile=PROFILE worktree=true"
    )
    assert "needs the `revision`" in await call("edit", id="t-1", title="x")
    assert "does not go with" in await call("claim", id="t-1", title="x")
    assert "revision 2" in await call("edit", id="t-1", revision=1, criteria=["loud"])
    assert "comes as mail" in await call("run", id="t-1", profile="upper")
    assert (await arrival(a)).text.startswith("XYZZY\n\nDO IT")
    assert "completed" in await call("show", id="t-1")
    for seen in (await call("list", stranger), await call("show", stranger, id="t-1")):
        assert ("withheld" in seen, "xyzzy" in seen) == (True, False)
    assert "accepted" in await call("accept", id="t-1", text="Good")
    assert (
        await call("list") == "Every task is finished. To see them: comms_task action=list all=true"
    )


async def test_an_agent_runs_the_board_and_merges_with_its_tool(box, profiles, join):
    repository.create(box.cwd)
    a = await join("a")

    async def call(action, **arguments):
        return (await Toolbox(a).call("comms_task", {"action": action, **arguments})).text

    await call("add", title="echo made > file")
    assert "Scheduled t-1" in await call("run", id="", profile="editor", worktree=True, merge=False)
    await arrival(a)
    assert "+made" in await call("diff", id="t-1")
    assert "in review, approved" in await call("verdict", id="t-1", verdict="approve")
    assert "merged into main" in await call("accept", id="t-1", merge=True)
    assert (box.cwd / "file").exists()


async def test_the_hub_takes_the_mouse_shows_a_diff_merges_it_and_shows_reservations(
    box, profiles, join
):
    repository.create(box.cwd)
    a = await join("a")
    await a.tasks.add("Idle"), await a.tasks.add("echo made > file")
    await a.tasks.run("t-2", "editor", worktree=True, wait=True)
    box.run("a", "reserve", "src/*.py", "--why", "new parser")
    hub = Terminal(box, "hub")
    hub.wait("[Hub]"), hub.click("Files"), hub.wait("new parser")
    hub.press("x"), hub.wait("End it? [y/N]"), hub.press("y"), hub.wait("Nothing is reserved")
    hub.click("Agents"), hub.wait("D diff"), hub.press("D"), hub.wait("+made"), hub.press("escape")
    hub.wait_gone("+made"), hub.click("Tasks"), hub.wait("Idle"), hub.click("Idle")
    hub.wait("r run"), hub.wait_gone("D diff"), hub.click("echo made")
    hub.wait("D diff"), hub.press("D"), hub.wait("+made"), hub.press("m")
    hub.wait("Land t-2? [y/N]"), hub.press("y"), hub.wait("merged into main")
    assert (box.cwd / "file").read_text() == "made\n"


def test_the_console_keeps_the_board_and_starts_workers(box, profiles):
    repository.create(box.cwd)
    console = Terminal(box, "join", session="me", rows=60)

    def say(line, *answers):
        console.enter(f"/comms {line}")
        for answer in answers:
            console.wait(answer)

    console.wait("›")
    say("profiles", "tr a-z A-Z")
    say("task add echo made > file", "t-1 is open")
    say("task add --depends-on t-1 Later", "t-2 is blocked")
    say("task show t-1 --merge", "--merge does not go with task show")
    say("task run --ready editor --worktree t-1", "run 1 task with editor", "[y/N]")
    console.press("y"), console.wait("Scheduled t-1")
    say("task wait t-1", "Next: /comms task show t-1")
    say("task diff t-1", "+made")
    say("task accept t-1 --merge", "merged into main")
    say("spawn upper say it's so", "start the worker upper")
    console.wait(lambda screen: screen.endswith("[y/N]")), console.press("y")
    console.wait("SAY IT'S SO")
    say("workers", "✓ completed")
    say("hub", "[Hub]")
    console.press("tab", "tab"), console.wait("Later"), console.press("q")
    console.wait_gone("[Tasks]")
