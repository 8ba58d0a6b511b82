"""Mail to, from and between workers."""

import asyncio
import resource

import pytest

from comms import CommsError
from comms.client.workers import Workers
from comms.protocol.operations.mail import Send
from comms.protocol.worker_records import is_result


async def test_mail_from_its_parent_revives_a_parked_worker(box, boss):
    worker = await boss.workers.spawn("upper", "one", wait=True)
    assert is_result(worker.reply)
    answer = await boss.ask(worker.id, "two")
    assert (answer.outcome, answer.reply.text) == ("replied", "TWO")
    await boss.reply(answer.reply.respond_to, "three")
    assert [message.text for message in await boss.take(wait=60)] == ["THREE"]
    await asyncio.to_thread(box.run, "boss", "send", worker.id, "four")
    done = await boss.workers.wait(worker.id)
    assert (done.generation, done.reply.text) == (4, "FOUR")


async def test_a_peers_mail_revives_nobody_and_a_changed_profile_refuses_the_parents(
    boss, join, team
):
    worker = await boss.workers.spawn("upper", "one", wait=True)
    other = await join("other")
    await other.send(f"id:{worker.id}", "wake up")
    team.configure(upper={"command": ["rev"]})
    with pytest.raises(CommsError, match="has changed since"):
        await boss.send(worker.id, "two")
    assert (await boss.workers.get(worker.id)).generation == 1


async def test_a_followups_result_goes_to_the_person_who_asked(boss, join):
    worker = await boss.workers.spawn("upper", "one", wait=True)
    person = await join("person")
    await Workers(person, human=True).followup(worker.id, "mine")
    assert [message.text for message in await person.take(wait=60)] == ["MINE"]
    assert (await boss.status()).session.waiting == 0
    assert (await boss.workers.get(worker.id)).withheld == "private"
    assert (await boss.workers.followup(worker.id, "back", wait=True)).result == "BACK"
    mail = Send(id=person.link.calls.new_id(), to=worker.id, text="by mail", human=True)
    await person.link.request(mail)
    assert [message.text for message in await person.take(wait=60)] == ["BY MAIL"]


async def test_siblings_talk_only_if_their_card_said_so(boss, team):
    cards = []

    async def approve(card):
        cards.append(dict(card.facts))
        return True

    boss._approvals._approve = approve
    puppets = {}
    for name, siblings in (("left", True), ("right", True), ("alone", False)):
        await boss.workers.spawn("lead", name, name=name, siblings=siblings)
        puppets[name] = team.meet()
    assert ["Talks" in facts for facts in cards] == [True, True, False]
    assert puppets["left"].comms("send", "alone", "psst")[0] == 3
    assert puppets["alone"].comms("send", "left", "psst")[0] == 3
    assert puppets["alone"].comms("spawn", "upper", "x", "--siblings")[0] == 2

    puppets["right"].begin("comms('inbox', '--wait', '60')")
    assert puppets["left"].comms("send", "right", "hello")[0] == 0
    status, inbox = puppets["right"].answer()
    assert (status, [message["text"] for message in inbox["messages"]]) == (0, ["hello"])


@pytest.mark.parametrize("first", ["wait", "ask"])
async def test_a_workers_ask_to_the_parent_that_waits_for_it_returns_at_once(boss, team, first):
    worker = await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    ask = "comms('ask', 'boss', 'Which port?', '--timeout', '50')"
    if first == "ask":
        puppet.begin(ask)
        async for status in boss.watch():
            if status.session.waiting:
                break
    waiting = asyncio.create_task(boss.workers.wait_all([worker]))
    await asyncio.sleep(0)
    await boss.status()
    if first == "wait":
        puppet.begin(ask)
    _, asked = await asyncio.to_thread(puppet.answer)
    assert asked["results"][0]["outcome"] == "would_deadlock"
    puppet.finish()
    assert (await waiting)[0].outcome == "completed"
    assert [message.text for message in await boss.take()] == ["Which port?"]


async def test_a_parent_that_listens_while_it_waits_can_be_asked(boss):
    async def answer():
        async for message in boss.messages():
            await boss.reply(message.respond_to, "8041")

    answering = asyncio.create_task(answer())
    done = await boss.workers.spawn("sh", "comms ask boss 'Which port?'", wait=True)
    answering.cancel()
    assert done.result.strip() == "8041"


@pytest.mark.parametrize("waits", ["before", "after"])
async def test_a_result_in_hand_does_not_come_again_after_a_restart(box, boss, join, team, waits):
    waiter = await join("boss", receiver=False)
    worker = await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    if waits == "after":
        puppet.finish()
        await (await join("other")).workers.wait(worker)
    waiting = asyncio.create_task(waiter.workers.wait_all([worker], admit=False))
    await asyncio.sleep(0)
    await waiter.status()
    if waits == "before":
        puppet.finish()
    (done,) = await waiting
    assert done.claimed
    box.kill_broker()
    # The waiter cannot reconnect while this blocks, so another taker meets the new broker first.
    assert box.json("boss", "inbox")["messages"] == []
    await waiter.admit([done.reply.id])
    assert (await boss.status()).session.waiting == 0


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it limits another process")
async def test_stopping_and_looking_need_no_write(box, boss, team):
    worker = await boss.workers.spawn("writer", "go")
    queued = await boss.workers.spawn("writer", "next")
    puppet = team.meet()
    (broker,) = box.brokers()
    room = broker.rlimit(resource.RLIMIT_FSIZE)
    broker.rlimit(resource.RLIMIT_FSIZE, (0, room[1]))
    for each in (queued, worker):
        stopped = await asyncio.to_thread(box.run, "boss", "stop", each.id)
        assert "Its processes are gone" in stopped.stderr
    assert not puppet.process.is_running()
    assert [w["state"] for w in box.json("boss", "workers")["workers"]] == ["stopping"] * 2

    broker.rlimit(resource.RLIMIT_FSIZE, room)
    for each in (queued, worker):
        done = await boss.workers.wait(each)
        assert (done.outcome, done.detail) == ("stopped", "boss stopped it.")


async def test_a_server_that_is_spared_is_named_in_the_result(box, boss):
    server = (
        "import os, socket, time; s = socket.socket(socket.AF_UNIX); s.bind('served'); s.listen();"
        " os.setsid(); print(os.getpid(), flush=True); os.close(1); time.sleep(600)"
    )
    done = await boss.workers.spawn("sh", f'echo $(python -c "{server}" 2>&- &)', wait=True)
    named = f"(pid {done.result.strip()})"
    assert named in done.detail
    assert named in done.reply.refs[0]
