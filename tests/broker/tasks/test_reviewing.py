"""The morning after: what `todo` lists, and reviewing it in the hub."""

import re

from comms.protocol.operations.todo import ListTodo
from support import repository
from support.terminal import Terminal


async def test_a_review_goes_file_by_file_and_on_to_the_next_task(box, profiles, join):
    repository.create(box.cwd)
    a = await join("a")
    for title in ("echo one > first; echo two > second", "echo wrong > third"):
        await a.tasks.run(await a.tasks.add(title), "editor", worktree=True, wait=True)
    items = box.json(None, "todo")["items"]
    assert [(item["kind"], item["id"]) for item in items] == [("review", "t-1"), ("review", "t-2")]
    assert "echo" not in str(items)

    hub = Terminal(box, "hub", columns=160)
    hub.wait(re.compile(r"2 need you.*▌ ✓ echo one.*2 files \+2 -0", re.S))
    hub.press("enter", "enter")
    hub.wait("1 +one")
    assert "+two" not in hub.text
    hub.press("enter")
    hub.wait(re.compile(r"file 2 of 2.*1 \+two", re.S))
    hub.press("m")
    hub.wait("Land t-1? [y/N]")
    hub.press("y")
    hub.wait(re.compile(r"› t-2.*t-1 is accepted, and merged into main", re.S))
    assert (box.cwd / "second").read_text() == "two\n"

    hub.press("b")
    hub.wait("What is to change (t-2):")
    hub.enter("Make it right")
    hub.wait("t-2 is back with its worker. No other task needs you.")
    worker = await a.workers.wait("t-2")
    assert worker.generation == 2
    assert "Make it right" in Terminal(box).run("comms workers t-2 --transcript")


async def test_a_run_that_has_stopped_goes_on_from_the_hub_after_a_new_card(box, plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("out", "echo Invalid API key; exit 1", "touch a"))
    await a.tasks.run("t-1", "host", check="true", land=True, wait=True)
    hub = Terminal(box, "hub")
    hub.wait(re.compile(r"login has lapsed.*enter go on", re.S))
    hub.press("enter")
    hub.wait(re.compile(r"resume run-.*\[y/N\]", re.S))
    hub.press("y")
    hub.wait("The run goes on with t-1")
    assert (await a.tasks.wait("t-1"))[0].reason == "accepted"


async def test_finished_workers_fold_away_and_a_search_finds_them(box, profiles, join):
    a = await join("a")
    await a.workers.spawn("upper", "the oldest", wait=True)
    await a.workers.spawn_many([{"profile": "upper", "text": "later"}] * 3, wait=True)
    hub = Terminal(box, "hub")
    hub.wait("[Hub]")
    hub.press("2")
    hub.wait("▸ 1 finished worker")
    assert "the oldest" not in hub.text
    hub.press("/", "OLDEST", "enter")
    hub.wait("▌ the oldest")
    assert "later" not in hub.text


async def test_a_closed_terminals_results_are_listed_unless_a_task_stands_for_them(
    box, profiles, join
):
    watcher = await join("watcher")
    shell = Terminal(box)
    shell.run("comms task add first")
    for command in ("task run t-1 upper", "spawn upper second"):
        shell.start(f"comms {command}")
        shell.wait("[y/N]")
        shell.press("y")
        assert shell.prompt() == 0
    shell.enter("exit")
    shell.exit_status()
    async for _ in watcher.watch(everything=True):
        items = (await watcher.link.request(ListTodo())).items
        if len(items) == 2 and {w.state for w in await watcher.workers.all()} == {"parked"}:
            break
    assert [item.kind for item in items if item.task] == ["review"]
    assert [item.summary[:14] for item in items if item.kind == "mail"] == ["1 message left"]
