"""What must not land, hang or be lost when a person or an agent steps into a run."""

import asyncio
import subprocess
from pathlib import Path

import psutil
import pytest

from comms.client.tasks import Tasks
from comms.client.workers import Workers
from support.clients import Person, refused
from support.repository import commit, git


@pytest.mark.parametrize("cut_by", ["a verdict", "a kill"])
async def test_what_a_person_writes_after_a_check_was_cut_short_is_theirs(plays, join, cut_by):
    wait, waited_at = plays.gate("gate")
    a = await join("a")
    person = Tasks(a, human=True)
    await a.tasks.add(plays.write("one", "touch a"))
    worker = await a.tasks.run("t-1", "writer", check=f"touch litter; {wait}")
    worktree = Path(worker.worktree.path)
    with await asyncio.to_thread(waited_at):
        (runner,) = plays.runners()
        if cut_by == "a kill":
            runner.kill()
            await a.tasks.wait("t-1")
        await person.verdict("t-1", "changes")
        await asyncio.to_thread(psutil.wait_procs, [runner], 60)
    note = Path(f"{worktree}.notes/checking")
    (worktree / "mine").write_text("by a person\n")
    while (worktree / "mine").stat().st_ctime_ns <= note.stat().st_mtime_ns:
        await asyncio.sleep(0.1)  # only time tells whose a file is
        (worktree / "mine").touch()
    (worktree / "notes").write_text("by a person\n")

    task = await person.show("t-1")
    assert (worktree / "notes").read_text() == "by a person\n"
    assert git(plays.repo, "diff", "--name-only", "main", task.commit) == "a\nmine\nnotes"


async def test_a_commit_that_was_built_anyway_does_not_land_without_that(plays, join):
    a = await join("a")
    person = Tasks(a, human=True)
    await a.tasks.add(plays.write("one", "touch a"))
    await a.tasks.run("t-1", "writer", check="test ! -e b", rounds=0, wait=True)
    commit(plays.repo, b="breaks the check")
    (plays.repo / "a").write_text("in the way")
    with refused("DIRTY_TREE"):
        await person.merge("t-1", anyway=True)
    (plays.repo / "a").unlink()
    with refused("CHECK_FAILED"):
        await a.tasks.merge("t-1")
    assert plays.log() == ["b"]


async def test_a_commit_that_was_built_anyway_does_not_land_by_itself_later(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("one", "touch a"))
    (plays.repo / "a").write_text("in the way")
    await a.tasks.run("t-1", "host", check="test ! -e b", rounds=0, land=True, wait=True)
    (plays.repo / "a").unlink()
    commit(plays.repo, b="breaks the check")
    (plays.repo / "a").write_text("in the way")
    with refused("DIRTY_TREE"):
        await Tasks(a, human=True).merge("t-1", anyway=True)
    (plays.repo / "a").unlink()
    async with Workers(a, human=True).attach("t-1"):
        pass  # which has it checked again, where that passes
    (need,) = await a.tasks.wait("t-1")
    assert (need.reason, plays.log()[-1]) == ("failed", "b")


async def test_only_a_person_takes_back_a_persons_changes(plays, join):
    a = await join("a")
    person = Tasks(a, human=True)
    await a.tasks.add(plays.write("one", "touch a"))
    await a.tasks.run("t-1", "writer", wait=True)
    await person.verdict("t-1", "changes")
    for verdict in ("changes", "approve"):
        await a.tasks.review("t-1")
        await a.tasks.verdict("t-1", verdict)
    with refused("TASK_STATE", "sent back"):
        await a.tasks.merge("t-1")
    await person.verdict("t-1", "approve")
    await a.tasks.merge("t-1")
    assert plays.log() == ["Play one"]


async def test_a_task_that_a_worker_claims_waits_for_a_person(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("eager", "touch a; comms task claim t-2", "touch b"))
    await a.tasks.add("On no card")
    await a.tasks.run("t-1", "writer", check="true", land=True, wait=True)
    assert (await a.tasks.get("t-2")).stage == "ready"
    await a.tasks.fix("t-2", "Go on", wait=True)
    task = await a.tasks.get("t-2")
    assert (task.stage, task.check, plays.log()) == ("ready", "passed", ["Play eager"])


async def test_a_discard_takes_no_file_that_came_while_its_card_was_up(plays, join):
    person = Person()
    a = await join("a", approve=person)
    plays.write("one", "touch a")
    spawning = asyncio.create_task(a.workers.spawn("writer", "Play one", wait=True))
    await person.answer(True)
    worker = await spawning
    discarding = asyncio.create_task(a.workers.discard(worker))
    _, answer = await person.cards.get()
    (late := Path(worker.worktree.path, "late")).touch()
    answer.set_result(True)
    with refused("STALE", "changed since its card"):
        await discarding
    assert late.exists()


async def test_a_landing_that_meets_a_persons_conflict_leaves_their_later_edits(plays, join):
    commit(plays.repo, other="1\n")
    a = await join("a")
    await a.tasks.add(plays.write("one", "echo more >> notes"))
    await a.tasks.run("t-1", "writer", wait=True)
    (plays.repo / "other").write_text("2\n")
    git(plays.repo, "stash")
    commit(plays.repo, other="3\n")
    subprocess.run(["git", "stash", "pop"], cwd=plays.repo, capture_output=True, check=False)
    (refusal,) = await asyncio.gather(a.tasks.merge("t-1"), return_exceptions=True)
    git(plays.repo, "checkout", "HEAD", "other")

    (plays.repo / "notes").write_text("st")
    with refused("DIRTY_TREE", "notes, which you have edited"):
        await a.tasks.merge("t-1")
    assert (plays.repo / "notes").read_text() == "st"
    assert "resolving conflicts. Nothing was changed." in refusal.message


async def test_an_approval_of_unfinished_work_is_none_of_its_commit(plays, join):
    wait, waited_at = plays.gate("gate")
    a = await join("a")
    await a.tasks.add(plays.write("early", f"comms task review t-1; {wait}; touch unseen"))
    await a.tasks.run("t-1", "writer")
    with await asyncio.to_thread(waited_at):
        await a.tasks.verdict("t-1", "approve")
    await a.tasks.wait("t-1")
    assert (await a.tasks.get("t-1")).verdict is None


async def test_a_persons_edit_that_finds_a_review_due_does_not_land_by_itself(plays, join):
    wait, waited_at = plays.gate("gate")
    a = await join("a")
    await a.tasks.add(plays.write("one", "touch slow", "mv slow a"))
    terms = {"check": f"test ! -e slow || {wait}", "reviewer": "reviewer", "land": True}
    worker = await a.tasks.run("t-1", "writer", **terms)
    with await asyncio.to_thread(waited_at):
        plays.runners()[0].kill()
        await a.tasks.wait("t-1")
    await a.tasks.fix("t-1", "Go on")
    await a.tasks.wait("t-1")
    async for _ in a.watch(everything=True):
        if (await a.tasks.get("t-1")).check == "passed":  # its review waits for a new card
            break
    Path(worker.worktree.path, "draft").touch()
    with refused("HUMAN_REQUIRED"):
        await a.tasks.merge("t-1", anyway=True)
    await a.tasks.resume("t-1")
    (need,) = await a.tasks.wait("t-1")
    assert (need.reason, plays.log()) == ("review", [])


async def test_a_task_scheduled_behind_one_that_nobody_has_needs_a_person(box, plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("one", "touch a"))
    await a.tasks.add(plays.write("two", "touch b"), depends_on=["t-1"])
    await a.tasks.run_ready("writer", ["t-2"])
    (item,) = box.json("a", "todo")["items"]
    assert (item["id"], item["summary"]) == ("t-2", "t-2 waits for t-1, which nobody has.")
    await a.tasks.claim("t-1")
    assert box.json("a", "todo")["items"] == []
