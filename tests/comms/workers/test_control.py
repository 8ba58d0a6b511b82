import os

import pytest

from comms import CommsError
from comms.client.workers import Workers
from support.hosts.processes import alive


async def code_of(call):
    with pytest.raises(CommsError) as refused:
        await call
    return refused.value.code


async def test_stop_ends_the_subtree_and_every_process(boss, team):
    top = await boss.workers.spawn("lead", "top")
    lead = team.meet()
    lead.comms("spawn", "writer", "running child")
    child = team.meet()
    lead.comms("spawn", "writer", "queued child")
    strays = [
        child.leave_behind(),
        child.leave_behind("start_new_session=True"),
        child.leave_behind("start_new_session=True, env={'PATH': os.defpath}"),
    ]
    child.do("__import__('signal').signal(15, __import__('signal').SIG_IGN)")
    stopped = await boss.workers.stop(top)
    assert (stopped.outcome, stopped.detail) == ("stopped", "boss stopped it.")
    family = await boss.workers.all()
    assert [(w.state, w.outcome) for w in family] == [("parked", "stopped")] * 3
    assert family[2].started_at is None
    assert not any(map(alive, [lead.process, child.process, *strays]))
    assert (await boss.status()).session.waiting == 0


async def test_stopping_a_finished_worker_keeps_its_result(boss):
    done = await boss.workers.spawn("upper", "x", wait=True)
    assert (await boss.workers.stop(done)).result == "X"


async def test_a_failed_parent_takes_its_children_with_it(boss, team):
    await boss.workers.spawn("lead", "top")
    lead = team.meet()
    child_id = lead.comms("spawn", "reader", "child")[1]["id"]
    child = team.meet()
    lead.process.kill()
    assert (await boss.workers.wait(child_id)).outcome == "stopped"
    assert not alive(child.process)


async def test_a_followup_is_a_new_generation_that_can_read_the_last(boss):
    first = await boss.workers.spawn("sh", "echo one", wait=True)
    script = 'cat "$COMMS_WORKER_DIR/1.result.txt"; echo $COMMS_GENERATION'
    second = await boss.workers.followup(first, script, wait=True)
    assert (second.id, second.generation, second.result) == (first.id, 2, "one\n2\n")
    assert (await boss.workers.get(first)).result == "one\n"


async def test_a_control_for_an_earlier_generation_fails_and_changes_nothing(boss, team):
    old = await boss.workers.spawn("reader", "one")
    assert await code_of(boss.workers.followup(old, "too soon")) == "WORKER_STATE"
    team.meet().finish()
    await boss.workers.wait(old)
    assert await code_of(boss.workers.steer(old, "too late")) == "WORKER_STATE"
    await boss.workers.followup(old, "two")
    puppet = team.meet()
    assert await code_of(boss.workers.stop(old)) == "STALE"
    assert await code_of(boss.workers.steer(old, "x")) == "STALE"
    assert await code_of(boss.workers.followup(old, "x")) == "STALE"
    assert await code_of(boss.workers.stop(old.id, 3)) == "STALE"
    assert puppet.comms("inbox")[1]["messages"] == []


async def test_directions_are_mail_and_unread_ones_do_not_reach_the_next_generation(boss, team):
    worker = await boss.workers.spawn("reader", "one")
    puppet = team.meet()
    await boss.workers.steer(worker, "left")
    assert [message["text"] for message in puppet.comms("inbox")[1]["messages"]] == ["left"]
    await boss.workers.steer(worker, "right")
    puppet.finish()
    assert (await boss.workers.wait(worker)).detail == "It never read 1 of its directions."
    await boss.workers.followup(worker, "two")
    assert team.meet().comms("inbox")[1]["messages"] == []


async def test_only_its_parent_or_a_person_controls_a_worker(boss, join):
    worker = await boss.workers.spawn("reader", "x", name="mine")
    other = await join("other")
    assert await code_of(other.workers.stop("mine")) == "HUMAN_REQUIRED"
    assert await code_of(other.workers.steer("mine", "x")) == "HUMAN_REQUIRED"
    assert (await Workers(other, human=True).stop("mine")).detail == "A person stopped it."
    assert [message.sender.id for message in await boss.take()] == [worker.id]


async def test_another_scope_does_not_see_it(boss, join, monkeypatch):
    worker = await boss.workers.spawn("upper", "x", wait=True)
    monkeypatch.setenv("COMMS_SCOPE", "other")
    other = await join("other")
    assert await other.workers.all() == []
    assert await code_of(other.workers.get(worker)) == "UNKNOWN_WORKER"
    assert (await other.workers.spawn("upper", "y", wait=True)).result == "Y"


async def test_a_followup_needs_the_contact_and_the_profile_as_approved(boss, team):
    worker = await boss.workers.spawn("upper", "x", wait=True)
    team.configure(upper={"command": ["rev"]})
    assert await code_of(boss.workers.followup(worker, "y")) == "NOT_ALLOWED"
    team.configure()
    await boss.revoke(worker.id)
    assert await code_of(boss.workers.followup(worker, "y")) == "APPROVAL_REQUIRED"


async def test_prune_drops_parked_workers_but_not_the_running_or_the_unread(box, boss, team):
    read = await boss.workers.spawn("upper", "read", wait=True)
    await boss.workers.spawn("upper", "unread", wait=True, admit=False)
    running = await boss.workers.spawn("reader", "running")
    puppet = team.meet()
    while (await boss.link.call("prune", older_than=0))["more"]:
        pass
    assert [worker.subject for worker in await boss.workers.all()] == ["unread", "running"]
    assert not os.path.exists(os.path.dirname(read.transcript))
    puppet.finish("whole")
    assert (await boss.workers.wait(running)).result == "whole"
