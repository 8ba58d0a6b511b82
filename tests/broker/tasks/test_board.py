import asyncio

import pytest

from comms.client.tasks import Tasks
from support.clients import Person, arrival, no, refused


async def states(session):
    return {task.id: task.state for task in await session.tasks.all()}


async def test_a_task_keeps_all_its_fields_through_a_kill(box, join):
    a = await join("a")
    first = await a.tasks.add("First")
    made = await a.tasks.add("漢字", description="a\r\nb", criteria=["x", "y"], depends_on=[first])
    box.kill_broker()
    assert await a.tasks.get("t-2") == made
    assert (made.description, made.criteria, made.blocked_by) == ("a\r\nb", ["x", "y"], ["t-1"])


async def test_a_repeated_call_changes_nothing_twice(box, wire):
    bare = wire()
    bare.hello("a")
    for change in ({"action": "add", "title": "T"}, {"action": "cancel", "task": "t-1"}):
        first, second = (bare.call("task_change", key=change["action"], **change) for _ in "12")
        assert first["ok"] == second["ok"]


async def test_a_stale_change_fails_and_loses_nothing(pair):
    a, b = pair
    seen = await a.tasks.add("Title")
    await b.tasks.edit(seen, description="b's")
    for change in (a.tasks.edit(seen, description="a's"), a.tasks.accept(seen)):
        with refused("STALE", "revision 2, not 1"):
            await change
    assert (await a.tasks.get("t-1")).description == "b's"


async def test_only_acceptance_unblocks(join):
    tasks = (a := await join("a")).tasks
    await tasks.add("First"), await tasks.add("Second", depends_on=["t-1"])
    await tasks.claim("t-1"), await tasks.review("t-1")
    for change in (tasks.claim, tasks.review, tasks.accept):
        with refused("TASK_BLOCKED", "t-1"):
            await change("t-2")
    assert await states(a) == {"t-1": "review", "t-2": "blocked"}
    await tasks.accept("t-1")
    assert await states(a) == {"t-2": "open"}
    with refused("TASK_STATE", "accepted"):
        await tasks.release("t-1")


async def test_a_cycle_and_a_missing_dependency_are_refused(join):
    tasks = (await join("a")).tasks
    await tasks.add("1"), await tasks.add("2", depends_on=["t-1"])
    await tasks.add("3", depends_on=["t-2"])
    with refused("BAD_INPUT", "t-1 → t-3 → t-2 → t-1"):
        await tasks.edit("t-1", depends_on=["t-3"])
    with refused("BAD_INPUT", "t-1 → t-1"):
        await tasks.edit("t-1", depends_on=["t-1"])
    with refused("NOT_FOUND"):
        await tasks.add("4", depends_on=["t-9"])
    assert [(task.revision, task.depends_on) for task in await tasks.all()] == [
        (1, []),
        (1, ["t-1"]),
        (1, ["t-2"]),
    ]


async def test_each_scope_has_its_own_board(join, monkeypatch):
    await (await join("a")).tasks.add("Default scope")
    monkeypatch.setenv("COMMS_SCOPE", "other")
    b = await join("b")
    assert await b.tasks.all(everywhere=True) == []
    for attempt in (b.tasks.get("t-1"), b.tasks.claim("t-1"), b.tasks.add("x", depends_on=["t-1"])):
        with refused("NOT_FOUND"):
            await attempt
    assert len(await Tasks(b, human=True).all(everywhere=True)) == 1


async def test_a_long_board_is_listed_whole_and_its_cycle_is_named_briefly(box, join):
    a = await join("a")
    chain = [[], *([f"t-{n}"] for n in range(1, 450))]
    await asyncio.gather(*(a.tasks.add(f"Task {n}", depends_on=chain[n]) for n in range(450)))
    with refused("BAD_INPUT", "t-1 → t-450 → t-449 → t-448 → (443 more) → t-4 → t-3 → t-2 → t-1."):
        await a.tasks.edit("t-1", depends_on=["t-450"])
    listed = box.run("a", "task", "list")
    assert (len(listed.stdout.splitlines()), "--limit 0" in listed.stderr) == (50, True)
    assert len(box.json("a", "task", "list")["tasks"]) == 450
    assert list(await states(a)) == [f"t-{n}" for n in range(1, 451)]
    assert [task.id for task in await a.tasks.all(search="TASK 449")] == ["t-449", "t-450"]


async def test_a_strangers_text_is_withheld_until_it_is_a_contact(join):
    a, b = await join("a"), await join("b")
    await a.tasks.add("xyzzy", description="xyzzy", criteria=["xyzzy"])
    await a.tasks.claim("t-1"), await a.tasks.release("t-1", note="xyzzy")
    seen = [await b.tasks.all(), await b.tasks.get("t-1"), await b.tasks.claim("t-1")]
    assert "xyzzy" not in repr(seen)
    assert await b.tasks.all(search="xyzzy") == []
    for change in (b.tasks.accept("t-1"), b.tasks.edit("t-1", title="x"), b.tasks.run("t-1", "x")):
        with refused("HUMAN_REQUIRED"):
            await change
    await b.pair("a")
    assert repr(await b.tasks.get("t-1")).count("xyzzy") == 4
    await b.revoke("a")
    assert (await b.tasks.get("t-1")).withheld


async def test_a_persons_text_is_for_all_and_an_agents_edit_does_not_borrow_that(join):
    a, b = await join("a"), await join("b")
    person = Tasks(await join("person"), human=True)
    await person.add("From a person")
    assert (await b.tasks.get("t-1")).title == "From a person"
    await a.tasks.edit("t-1", description="xyzzy")
    await person.edit("t-1", title="Retitled")
    assert (await b.tasks.get("t-1")).withheld


async def test_an_agent_cannot_pass_for_a_person(join, monkeypatch):
    b = await join("b")
    monkeypatch.setenv("COMMS_AGENT", "a")
    await Tasks(await join("a"), human=True).add("xyzzy")
    assert (await b.tasks.get("t-1")).withheld


async def test_a_claim_is_released_only_by_those_it_concerns(pair, join):
    a, b = pair
    await a.tasks.add("Title"), await b.tasks.claim("t-1")
    with refused("HUMAN_REQUIRED"):
        await (await join("c")).tasks.release("t-1")
    assert (await a.tasks.release("t-1")).assignee is None


@pytest.mark.usefixtures("profiles")
class TestAttempts:
    async def test_a_completed_attempt_is_in_review_and_not_done(self, join):
        a = await join("a")
        await a.tasks.add("fix it", criteria=["it works"])
        await a.tasks.add("ship it", depends_on=["t-1"])
        worker = await a.tasks.run("t-1", "upper")
        assert (await arrival(a)).text == "FIX IT\n\nIT WILL BE ACCEPTED IF:\n- IT WORKS"
        (attempt,) = (await a.tasks.get("t-1")).attempts
        assert (attempt.worker.id, attempt.outcome) == (worker.id, "completed")
        assert await states(a) == {"t-1": "review", "t-2": "blocked"}
        await a.tasks.accept("t-1")
        second = await a.tasks.run("t-2", "cat", wait=True)
        assert second.result.startswith("ship it\n\nIt builds on t-1: fix it\nFIX IT")

    async def test_a_failed_attempt_reopens_the_task_and_stays_on_record(self, join):
        a = await join("a")
        await a.tasks.add("Title"), await a.tasks.run("t-1", "failing", wait=True)
        assert await states(a) == {"t-1": "open"}
        worker = await a.tasks.run("t-1", "cat", wait=True)
        await a.workers.followup(worker, "Once more", wait=True)
        await a.tasks.release("t-1", note="Too short")
        assert "Sent back: Too short" in (await a.tasks.run("t-1", "cat", wait=True)).result
        attempts = (await a.tasks.get("t-1")).attempts
        assert [(each.generation, each.outcome) for each in attempts] == [
            (1, "failed"),
            (1, "completed"),
            (2, "completed"),
            (1, "completed"),
        ]

    async def test_a_worker_that_moves_on_leaves_its_first_task_in_review(self, join):
        a = await join("a")
        await a.tasks.add("First"), await a.tasks.add("Second")
        worker = await a.tasks.run("t-1", "cat", wait=True)
        await a.tasks.run("t-2", worker=worker, wait=True)
        assert await states(a) == {"t-1": "review", "t-2": "review"}
        assert len((await a.tasks.get("t-1")).attempts) == 1

    async def test_a_running_task_cannot_be_taken_and_cancelling_stops_its_worker(self, box, pair):
        a, b = pair
        await a.tasks.add("Title")
        worker = await a.tasks.run("t-1", "slow")
        box.kill_broker()
        assert await states(a) == {"t-1": "running"}
        with refused("TASK_TAKEN", worker.id):
            await b.tasks.run("t-1", "cat")
        for change in (a.tasks.accept("t-1"), a.tasks.run("t-1", "cat"), a.tasks.release("t-1")):
            with refused("TASK_STATE", "worker"):
                await change
        await a.tasks.cancel("t-1")
        assert (await a.workers.wait(worker)).outcome == "stopped"
        assert (await a.tasks.get("t-1")).state == "cancelled"

    async def test_a_worker_cannot_accept_its_own_attempt(self, join):
        a = await join("a")
        await a.tasks.add("Title")
        worker = await a.tasks.run("t-1", "vain", wait=True)
        assert worker.outcome == "failed"
        with refused("HUMAN_REQUIRED", "attempted"):
            await (await join(worker.id, receiver=False)).tasks.accept("t-1")

    async def test_a_no_or_an_edit_during_the_card_starts_nothing(self, join):
        person = Person()
        a, b = await join("a", approve=person), await join("b", approve=no)
        await Tasks(a, human=True).add("Title")
        with refused("DECLINED"):
            await b.tasks.run("t-1", "cat")
        running = asyncio.create_task(a.tasks.run("t-1", "cat"))
        _, answer = await person.cards.get()
        await a.tasks.edit("t-1", title="Something else")
        answer.set_result(True)
        with refused("STALE"):
            await running
        assert (await a.workers.all(), await states(a)) == ([], {"t-1": "open"})
