"""`run --ready`, waiting, reviews and merges, with real workers and a real repository."""

import asyncio
import json

import psutil
import pytest

from comms.client.tasks import Tasks
from support import repository
from support.clients import Person, no, refused
from support.repository import commit, git
from support.terminal import Terminal

pytestmark = pytest.mark.usefixtures("profiles")


@pytest.fixture
def repo(box):
    return repository.create(box.cwd, notes="start\n")


async def reason(session, task):
    (need,) = await session.tasks.wait(task, timeout=60)
    return need.reason


def runners(box):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if (process.info["cmdline"] or [])[-3:-1] == ["comms.client.runner", str(box.home)]
    ]


def test_one_card_lands_three_tasks_after_the_terminal_has_closed(box, repo):
    shell = Terminal(box)
    shell.run("comms task add 'echo a > a'; comms task add 'echo b > b'")
    shell.run("comms task add 'cat a b > both' --depends-on t-1,t-2")
    shell.start("comms task run --ready editor --worktree")
    shell.wait("[y/N]")
    assert "cat a b > both" in shell.text
    shell.press("y")
    assert shell.prompt() == 0
    shell.enter("exit"), shell.exit_status()
    box.kill_broker()
    for task in ("t-1", "t-2", "t-3"):
        assert box.json("lead", "task", "wait", task)["needs"][0]["reason"] == "review"
        assert "+++ b/" in box.run("lead", "task", "diff", task).stdout
        assert box.json("lead", "task", "accept", task, "--merge")["merged"]["changed"]
    assert (repo / "both").read_text() == "a\nb\n"
    assert git(repo, "branch", "--format=%(refname:short)") == "main"
    assert "+a" in box.run("lead", "task", "diff", "t-1").stdout
    assert box.json("lead", "requests")["requests"] == []


async def test_the_card_covers_only_the_tasks_and_the_text_that_it_showed(box, join):
    person = Person()
    a = await join("a", approve=person)
    await a.tasks.add("Gate"), await a.tasks.claim("t-1")
    for title in ("Edited later", "Commented on", "Unscheduled"):
        await a.tasks.add(title, depends_on=["t-1"])
    starting = asyncio.create_task(a.tasks.run_ready("cat"))
    card, answer = await person.cards.get()
    await a.tasks.add("Added during the card")
    answer.set_result(True)
    assert ("Gate" in str(card), "Edited later" in str(card)) == (False, True)
    assert await starting == ["t-2", "t-3", "t-4"]
    await a.tasks.edit("t-2", description="xyzzy"), await a.tasks.comment("t-3", "xyzzy")
    assert await a.tasks.unschedule("t-4") == ["t-4"]
    await a.tasks.accept("t-1")
    assert [await reason(a, task) for task in ("t-2", "t-3")] == ["unscheduled", "review"]
    (worker,) = await a.workers.all()
    assert (await a.workers.get(worker)).result == "Commented on\n\nIt builds on t-1: Gate"
    assert person.cards.empty()


async def test_a_no_an_edit_during_the_card_or_no_person_schedules_nothing(box, join):
    person = Person()
    a, b = await join("a", approve=person), await join("b", approve=no)
    await Tasks(a, human=True).add("Title")
    with refused("DECLINED"):
        await b.tasks.run_ready("cat")
    starting = asyncio.create_task(a.tasks.run_ready("cat"))
    _, answer = await person.cards.get()
    await a.tasks.edit("t-1", title="Something else")
    answer.set_result(True)
    with refused("STALE", "t-1"):
        await starting
    box.run("a", "task", "run", "--ready", "cat", status=3)
    assert not (await a.tasks.get("t-1")).scheduled


async def test_a_wait_returns_when_nothing_more_will_happen(box, join):
    a = await join("a")
    await a.tasks.add("Fails")
    for _ in range(3):
        await a.tasks.add("Later", depends_on=["t-1"])
    with refused("TIMEOUT"):
        await a.tasks.wait("t-1", timeout=0.05)
    await a.tasks.run_ready("failing")
    assert await reason(a, "t-1") == "failed"
    waiting = asyncio.create_task(reason(a, "t-2"))
    (runner,) = runners(box)
    runner.kill()
    assert await waiting == "unscheduled"
    await a.tasks.cancel("t-1")
    assert await a.tasks.resume() == ["t-2", "t-3", "t-4"]
    assert [await reason(a, task) for task in ("t-1", "t-3")] == ["cancelled", "blocked"]
    assert len(await a.workers.all()) == 1


async def test_a_profile_that_changes_after_the_card_starts_nothing(box, join):
    a = await join("a")
    await a.tasks.add("Gate"), await a.tasks.claim("t-1")
    await a.tasks.add("Later", depends_on=["t-1"]), await a.tasks.run_ready("cat")
    (box.home / "config.toml").write_text('[profiles.cat]\ncommand = ["sh"]')
    await a.tasks.accept("t-1")
    (need,) = await a.tasks.wait("t-2", timeout=60)
    assert (need.reason, "has changed" in need.detail) == ("unscheduled", True)
    (need,) = await (await join("stranger")).tasks.wait("t-2", timeout=60)
    assert need.detail == "t-2 will not start. Its spawn failed."
    assert (await a.workers.all(), await a.requests()) == ([], [])


async def test_a_dependent_task_waits_for_the_merge_and_a_conflict_changes_nothing(repo, join):
    a = await join("a")
    await a.tasks.add("echo theirs > notes")
    await a.tasks.add("cp notes copy", depends_on=["t-1"])
    await a.tasks.run_ready("editor", worktree=True, rounds=0)
    assert await reason(a, "t-1") == "review"
    commit(repo, notes="mine\n")
    with refused("MERGE_CONFLICT", "notes"):
        await a.tasks.accept("t-1", merge=True)
    assert (await a.tasks.get("t-1")).state == "review"
    git(repo, "reset", "--hard", "HEAD~")
    await a.tasks.accept("t-1")
    assert await reason(a, "t-2") == "unmerged"
    await a.tasks.accept("t-1", merge=True)
    assert await reason(a, "t-2") == "review"
    assert b"+theirs" in await a.tasks.diff("t-2")


async def test_a_merge_by_hand_lets_a_dependent_task_start(repo, join):
    a = await join("a")
    await a.tasks.add("echo a > a"), await a.tasks.add("cp a b", depends_on=["t-1"])
    await a.tasks.run_ready("editor", worktree=True), await a.tasks.wait("t-1")
    accepted = await a.tasks.accept("t-1")
    assert await reason(a, "t-2") == "unmerged"
    git(repo, "merge", accepted.branch)
    assert await reason(a, "t-2") == "review"
    assert b"+a" in await a.tasks.diff("t-2")


async def test_only_a_session_that_may_write_in_the_tree_merges(box, repo, join):
    a = await join("a")
    await Tasks(a, human=True).add("echo a > a")
    await a.tasks.run("t-1", "editor", worktree=True, wait=True)
    merge = "comms task accept t-1 --merge --json; true"
    outside = box.json("far", "task", "accept", "t-1", "--merge", cwd=box.root, status=3)
    reader = json.loads((await a.workers.spawn("sh", merge, wait=True)).result)
    assert {outside["error"]["code"], reader["error"]["code"]} == {"HUMAN_REQUIRED"}
    holder = await a.workers.spawn("editor", "sleep 60")
    with refused("TASK_STATE", "write lease"):
        await a.tasks.accept("t-1", merge=True)
    await a.workers.stop(holder)
    assert not (repo / "a").exists()
    writer = await a.workers.spawn("editor", merge, wait=True)
    assert json.loads(writer.result)["error"]["code"] == "APPROVAL_REQUIRED"
    assert not (repo / "a").exists()
    (card,) = await a.requests(human=True)
    await a.decide(card)
    await a.workers.followup(writer, merge, wait=True)
    assert (repo / "a").exists()


async def test_a_review_leaves_the_result_standing_and_prune_keeps_it(box, join):
    a = await join("a")
    await a.tasks.add("implement"), await a.tasks.add("next", depends_on=["t-1"])
    author = await a.tasks.run("t-1", "upper", wait=True)
    assert "IMPLEMENT" in (await a.tasks.run("t-1", "cat", wait=True)).result
    await a.tasks.run("t-1", "failing", wait=True)
    await a.tasks.run("t-1", "approver", wait=True)
    task = await a.tasks.get("t-1")
    assert (task.state, task.assignee.id, task.verdict) == ("review", author.id, "approve")
    assert [attempt.review for attempt in task.attempts] == [False, True, True, True]
    await a.admit(message.id for message in await a.take())
    box.run("a", "prune", "--older-than", "0s")
    assert (await a.workers.get(author)).result == "IMPLEMENT"
    await a.tasks.accept("t-1")
    box.run("a", "prune", "--older-than", "0s")
    second = await a.tasks.run("t-2", "cat", wait=True)
    assert second.result == "next\n\nIt builds on t-1: implement\nIMPLEMENT"


async def test_a_person_is_shown_all_of_a_strangers_text_and_who_wrote_it(join):
    person = Person()
    me, stranger = await join("me", approve=person), await join("stranger")
    board = Tasks(me, human=True)
    for _ in range(3):
        await stranger.tasks.add("Tidy up", description="harmless\n" * 200 + "xyzzy")

    async def through_a_card(starting):
        starting = asyncio.create_task(starting)
        card = await person.answer(True)
        assert "xyzzy" in card.preview
        assert "From: stranger (stranger) wrote text below" in str(card)
        return await starting

    worker = await through_a_card(board.run("t-1", "cat", wait=True))
    await through_a_card(board.run("t-2", worker=worker, wait=True))
    assert await through_a_card(board.run_ready("cat")) == ["t-3"]
    assert await reason(me, "t-3") == "review"


async def test_a_conflicting_task_is_done_again_from_another_terminal(box, repo, join):
    box.run("agent", "task", "add", "echo theirs >> notes")
    first = Terminal(box)
    first.start("comms task run t-1 editor --worktree --wait")
    first.wait("[y/N]"), first.press("y"), first.prompt()
    assert "+theirs" in first.run("comms task diff t-1 | cat")
    first.enter("exit"), first.exit_status()
    commit(repo, notes="start\nmine\n")
    person = Tasks(await join("person"), human=True)
    with refused("MERGE_CONFLICT"):
        await person.merge("t-1")
    assert (await person.wait("t-1"))[0].reason == "failed"  # its worker could not mend that
    await person.run("t-1", "editor", worktree=True, wait=True)
    await person.merge("t-1")
    assert (repo / "notes").read_text() == "start\nmine\ntheirs\n"
    assert b"mine" not in await person.diff("t-1", attempt=1)


async def test_a_script_schedules_after_a_late_yes_and_a_worker_that_claims_gives_back(box, join):
    a = await join("a")
    await a.tasks.add("Scheduled")
    box.run("a", "task", "run", "--ready", "cat", status=3)
    (card,) = await a.requests(human=True)
    assert (card.whole, card.preview) == (True, "t-1: Scheduled")
    await a.decide(card)
    assert box.json("a", "task", "run", "--ready", "cat") == {"scheduled": ["t-1"]}
    assert await reason(a, "t-1") == "review"
    await a.tasks.add("Claimed by a worker")
    await a.workers.spawn("sh", "comms task claim t-2; false", wait=True)
    task = await a.tasks.get("t-2")
    assert (task.state, task.history[-1].action) == ("open", "attempt failed")
