"""Checks, reviews, rounds and landings with nobody there."""

import asyncio
import contextlib
import sqlite3

import psutil

import comms
from comms.client.tasks import Tasks
from comms.protocol.operations.todo import ListTodo
from comms.protocol.task_records import STATES
from support.clients import Person, read, refused, yes
from support.repository import commit, git
from support.terminal import Terminal

NO_BAD = "test ! -e bad"


async def todo(session):
    items = (await session.link.request(ListTodo(human=True))).items
    return [(item.kind, item.id) for item in items if item.kind != "mail"]


async def at_rest(session):
    """The board, once nothing on it will go further by itself."""
    async for _ in session.watch(everything=True):
        tasks = await Tasks(session, human=True).all(STATES)
        if all(task.need or task.blocked_by for task in tasks):
            return tasks


async def test_one_card_lands_a_board_through_faults_and_a_killed_broker(box, plays, join):
    wait, waited_at = plays.gate("gate")
    titles = [
        plays.write("fails", "touch bad a", "rm bad; echo Subject: Add a"),
        plays.write(
            "back",
            "echo 1 > b",
            "echo 2 > b",
            review="grep -q 2 b && echo approve || echo changes: use 2",
        ),
        plays.write("ours", "echo ours >> notes"),
        plays.write(
            "theirs", f"{wait}; echo theirs >> notes", "grep -v '^[<=>|]' notes > n; mv n notes"
        ),
        plays.write("never", "touch bad"),
        plays.write("last", "cat a b > c"),
    ]
    person = Person()
    async with comms.connect(session_id="boss", approve=person) as boss:
        batch = [{"title": title} for title in titles]
        batch[-1]["depends_on"] = [1, 2]
        await boss.tasks.add_many(batch)
        terms = {"check": NO_BAD, "reviewer": "reviewer", "into": "tonight", "land": True}
        starting = asyncio.create_task(boss.tasks.run_ready("writer", **terms))
        facts = dict((await person.answer(True)).facts)
        await starting
    assert facts["Check"] == NO_BAD
    assert "without asking you" in facts["Target"]
    assert facts["At most"].startswith("18 attempts of 1 h, each with a review")

    watcher = await join("watcher")
    with await asyncio.to_thread(waited_at):
        await watcher.tasks.wait("t-3")
        box.kill_broker()
    tasks = await at_rest(watcher)
    assert [task.state for task in tasks] == ["accepted"] * 4 + ["review", "accepted"], tasks[
        3
    ].history
    assert [task.round for task in tasks] == [1, 1, 0, 1, 2, 0]
    assert await todo(watcher) == [("failed", "t-5")]
    assert (tasks[4].check, "merge" in tasks[4].offers) == ("failed", False)
    assert sorted(plays.log("tonight")) == sorted(["Add a", *titles[1:4], titles[5]])
    assert git(plays.repo, "show", "tonight:notes", "tonight:c") == "start\ntheirs\nours\n2"
    assert "bad" not in git(plays.repo, "log", "--name-only", "--format=", "tonight")
    assert (plays.log(), git(plays.repo, "status", "--porcelain")) == ([], "")
    assert "Sent back: changes: use 2" in plays.told
    await asyncio.to_thread(psutil.wait_procs, plays.runners(), 60)
    assert len(git(plays.repo, "worktree", "list").split("\n")) == 2


async def test_a_wait_returns_after_the_last_round_and_no_round_wakes_the_lead(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("waited", "touch bad", "rm bad; touch good; echo second"))
    last = await a.tasks.run("t-1", "writer", check=NO_BAD, wait=True)
    assert (last.generation, last.result) == (2, "second\n")
    assert ((await a.tasks.get("t-1")).check, await read(a)) == ("passed", [])

    await a.tasks.add(plays.write("unwatched", "touch bad", "rm bad"))
    await a.tasks.run("t-2", "writer", check=NO_BAD, reviewer="reviewer")
    await at_rest(a)
    assert [m.subject for m in await read(a) if not m.quiet] == ["t-2 is in review"]


async def test_what_is_no_verdict_needs_a_person_and_nobody_elses_starts_a_round(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("vague", "touch a", "true", review="echo Looks fine to me"))
    await a.tasks.run("t-1", "writer", check="true", reviewer="reviewer", land=True, wait=True)
    task = await a.tasks.get("t-1")
    assert (task.problem, task.work.verdict_note) == ("unclear", "Looks fine to me\n")
    task = await a.tasks.verdict("t-1", "changes", "Not so")
    assert (task.state, task.stage, task.round) == ("open", "stuck", 0)

    plays.write("vague", "true", review="echo approve")
    await a.tasks.fix("t-1", wait=True)  # and it changes nothing
    assert "Sent back: Not so" in plays.told
    assert ((await a.tasks.get("t-1")).need.reason, plays.log()) == ("sent_back", [])
    with refused("TASK_STATE", "sent back"):
        await a.tasks.merge("t-1")
    with refused("HUMAN_REQUIRED"):
        await a.tasks.merge("t-1", anyway=True)
    await Tasks(a, human=True).merge("t-1", anyway=True, message="As it is")
    assert plays.log() == ["As it is"]


async def test_an_attempt_that_has_changed_since_it_was_shown_gets_a_card(plays, join):
    person = Person()
    a = await join("a", approve=person)
    await a.tasks.add(plays.write("edit", "touch a"))
    running = asyncio.create_task(a.tasks.run("t-1", "writer", wait=True))
    await person.answer(True)
    worktree = (await running).worktree.path
    await a.tasks.diff("t-1")
    (plays.repo / worktree / "unseen").write_text("by a person\n")
    landing = asyncio.create_task(a.tasks.merge("t-1"))
    card = await person.answer(False)
    assert "Changed" in dict(card.facts) and "unseen" in card.preview
    with refused("DECLINED"):
        await landing
    assert [each.made_by for each in (await a.tasks.show("t-1")).attempts] == ["worker", "person"]
    await a.tasks.merge("t-1")
    assert (plays.repo / "unseen").exists() and person.cards.empty()


async def test_a_hook_that_alters_the_change_makes_an_attempt_that_is_checked_again(plays, join):
    (plays.repo / ".git/hooks").mkdir()
    (hook := plays.repo / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho tidy > a; git add a")
    hook.chmod(0o755)
    a = await join("a")
    await a.tasks.add(plays.write("messy", "echo messy > a"))
    await a.tasks.run("t-1", "writer", check="true", land=True, wait=True)
    task = await a.tasks.get("t-1")
    assert [(each.made_by, each.check) for each in task.attempts] == [
        ("worker", "passed"),
        ("hook", "passed"),
    ]
    assert (task.state, task.round, (plays.repo / "a").read_text()) == ("accepted", 0, "tidy\n")


async def test_a_check_gives_way_to_a_follow_up_and_holds_off_a_restore(box, plays, join):
    wait, waited_at = plays.gate("gate")
    a = await join("a")
    await a.tasks.add(plays.write("slow", "touch slow", "rm slow"))
    box.run("a", "backup", box.root / "saved")
    await a.tasks.run("t-1", "writer", check=f"test ! -e slow || {wait}")
    with await asyncio.to_thread(waited_at):
        assert (await a.tasks.get("t-1")).stage == "check"
        assert "t-1" in Terminal(box).run(f"comms restore {box.root / 'saved'}", status=1)
        await a.workers.followup("t-1", "Be quick", wait=True)
        (need,) = await a.tasks.wait("t-1")
    assert need.reason == "review"
    assert [each.check for each in (await a.tasks.get("t-1")).attempts] == ["unchecked", "passed"]


async def test_after_a_reboot_a_run_needs_a_new_card_and_goes_on_where_it_was(box, plays, join):
    wait, waited_at = plays.gate("gate")
    async with comms.connect(session_id="a", approve=yes) as a:
        await a.tasks.add(plays.write("cut", f"touch half; {wait}", "mv half whole"))
        await a.tasks.add(plays.write("next", "cp whole more"), depends_on=["t-1"])
        await a.tasks.run_ready("writer", check="true", land=True)
    with await asyncio.to_thread(waited_at):
        everything = [p for p in psutil.process_iter(["environ"]) if of_the_home(box, p)]
        for process in [*box.brokers(), *everything]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()  # so that none sees another go
        for process in [*box.brokers(), *everything]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db, db:
        db.execute("UPDATE charters SET approved_at = 1")

    person = Person()
    a = await join("a", approve=person)
    assert [task.need.reason for task in await at_rest(a)] == ["unscheduled"] * 2
    ((kind, run),) = await todo(a)
    assert (kind, plays.runners()) == ("interrupted", [])
    resuming = asyncio.create_task(a.tasks.resume(run))
    assert "restarted" in dict((await person.answer(True)).facts)["Stopped"]
    assert await resuming == ["t-1", "t-2"]
    assert [(task.state, task.round) for task in await at_rest(a)] == [("accepted", 0)] * 2
    assert (plays.repo / "more").exists()


def of_the_home(box, process):
    return (process.info["environ"] or {}).get("COMMS_HOME") == str(box.home)


async def test_a_runner_that_is_killed_in_a_landing_leaves_it_to_be_resumed(plays, join):
    wait, waited_at = plays.gate("gate")
    a = await join("a")
    await a.tasks.add(plays.write("one", "touch a"))
    in_the_landing = f"case $PWD in *-landing) test ! -p {plays.folder}/gate || {wait};; esac"
    await a.tasks.run("t-1", "writer", check=in_the_landing, land=True)
    with await asyncio.to_thread(waited_at):
        with refused("TASK_STATE", "landing"):
            await a.tasks.cancel("t-1")
        (runner,) = plays.runners()
        runner.kill()
        (need,) = await a.tasks.wait("t-1")
        assert (need.reason, plays.log()) == ("unscheduled", [])
        (plays.folder / "gate").unlink()
        await a.tasks.resume("t-1")
        assert (await a.tasks.wait("t-1"))[0].reason == "accepted"
    assert plays.log() == ["Play one"]


async def test_only_a_card_sets_the_terms_and_only_those_that_can_be_kept(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("any", "true"))
    for terms, saying in [
        ({"land": True}, "passed a check"),
        ({"reviewer": "writer"}, "only reads"),
        ({"max_tokens": "1M"}, "cannot be enforced"),
    ]:
        with refused("NOT_ALLOWED" if "max_tokens" in terms else "BAD_INPUT", saying):
            await a.tasks.run("t-1", "writer", **terms)
    with refused("BAD_INPUT", "goes with a task"):
        await a.workers.spawn("writer", "Play any", rounds=1)
    with refused("BAD_INPUT", "needs a worktree"):
        await a.tasks.run("t-1", "reviewer", check="true")
    git(plays.repo, "switch", "--detach")
    with refused("BAD_INPUT", "on no branch"):
        await a.tasks.run("t-1", "writer")
    assert await a.workers.all() == []


async def test_a_worker_that_is_given_another_task_does_not_land_that_by_itself(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("both", "touch a", "touch b")), await a.tasks.add("Another")
    worker = await a.tasks.run("t-1", "writer", check="true", land=True, wait=True)
    commit(plays.repo, later="by the person")
    await a.tasks.run("t-2", worker=worker, wait=True)
    assert ((await a.tasks.get("t-2")).stage, (plays.repo / "b").exists()) == ("ready", False)
    await a.tasks.merge("t-2")
    assert git(plays.repo, "show", "--name-only", "--format=") == "b"


async def test_unmerged_work_goes_only_after_a_card_that_names_it(plays, join):
    person = Person()
    a = await join("a", approve=person)
    await a.tasks.add(plays.write("doomed", "touch a"))
    running = asyncio.create_task(a.tasks.run("t-1", "writer", wait=True))
    await person.answer(True)
    worktree = plays.repo / (await running).worktree.path
    with refused("WORKER_STATE", "t-1 is not finished"):
        await a.workers.discard("t-1")
    await a.tasks.cancel("t-1")
    (kept,) = await a.workers.remove_merged()
    assert (kept.removed, kept.reason) == (False, "Its work is not merged.")
    (worktree / "draft").touch()
    for answer in (False, True):
        assert worktree.exists()
        discarding = asyncio.create_task(a.workers.discard("t-1"))
        facts = dict((await person.answer(answer)).facts)
        assert (facts["Edits"], "Unmerged" in facts) == ("draft", True)
        await asyncio.gather(discarding, return_exceptions=True)
    assert (worktree.exists(), git(plays.repo, "branch")) == (False, "* main")


async def test_a_batch_is_added_whole_or_not_at_all(join):
    a = await join("a")
    cycle = [
        {"title": "A", "name": "a", "depends_on": "b"},
        {"title": "B", "name": "b", "depends_on": [1]},
    ]
    for batch, code, saying in [
        (cycle, "BAD_INPUT", "cycle"),
        ([{"title": "A"}, {"title": "B", "depends_on": ["c"]}], "BAD_INPUT", "Item 2"),
        ([{"title": "A"}, {"title": " "}], "BAD_INPUT", "Item 2"),
        ([{"title": "A", "criterion": "x"}], "BAD_INPUT", "criterion"),
    ]:
        with refused(code, saying):
            await a.tasks.add_many(batch)
    del cycle[1]["depends_on"]
    first, second = await a.tasks.add_many(cycle)
    assert (first.id, first.blocked_by, second.dependents) == ("t-1", ["t-2"], ["t-1"])


async def test_what_a_person_has_been_shown_is_no_longer_news(box, plays):
    terminal = Terminal(box)
    terminal.run(f"comms task add '{plays.write('seen', 'touch a')}'")
    terminal.start("comms task run t-1 writer")
    terminal.wait("[y/N]"), terminal.press("y"), terminal.prompt()
    terminal.run("comms task wait t-1")
    terminal.run("comms task show t-1")
    assert "waiting" not in terminal.run("clear; comms task list")
    (item,) = box.json("looker", "todo")["items"]
    assert (item["kind"], item["seen"]) == ("review", True)


async def test_a_reviewer_that_is_run_by_hand_gives_a_verdict_and_starts_nothing(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("one", "touch a", review="echo changes: name it b"))
    await a.tasks.run("t-1", "writer", wait=True)
    await a.tasks.run("t-1", "reviewer", wait=True)
    task = await a.tasks.get("t-1")
    assert (task.verdict, task.need.reason, task.round) == ("changes", "sent_back", 0)
    await a.tasks.fix("t-1", wait=True)
    assert "Sent back: changes: name it b" in plays.told
