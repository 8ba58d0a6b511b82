import asyncio
import functools

import pytest

from comms import Draft

from .ledger import audit
from .rig import eventually, is_gone, new_id
from .storm import EDGES, ROUND, Storm


def test_a_storm_of_kills_loses_and_doubles_nothing_and_lets_nothing_unapproved_in(box):
    storm = Storm(box, seed=1)
    storm.rage(4 * len(ROUND))
    breaches, counts = storm.settle()
    assert not breaches, breaches[0]
    assert all(counts[event] for event in ("stored", "replied", "held", "refused", "admitted"))


@pytest.mark.parametrize("edge", EDGES)
async def test_a_send_cut_off_at_its_commit_arrives_once(box, pair, edge):
    a, b = pair
    box.switch(edge)
    receipt = await a.send("b", "once")
    await a.send("b", "next")
    assert box.has_fired(edge)
    messages = await b.take()
    assert [(m.text, m.redelivered) for m in messages] == [("once", False), ("next", False)]
    assert messages[0].id == receipt.id


@pytest.mark.parametrize("edge", EDGES)
async def test_a_reply_cut_off_at_its_commit_settles_its_ask_and_comes_nowhere_else(
    box, pair, edge
):
    a, b = pair
    listening = asyncio.create_task(a.take(wait=None))
    asking = asyncio.create_task(a.ask("b", "Ready?"))
    (request,) = await b.take(wait=None)
    box.switch(edge)
    await b.reply(request.respond_to, "Yes.")
    assert box.has_fired(edge)
    assert (await asking).reply.text == "Yes."
    await b.send("a", "next")
    assert [message.text for message in await listening] == ["next"]


async def test_a_call_whose_refusal_was_lost_is_not_stored_behind_a_later_message(box, join):
    a, probes = await join("a"), {peer: box.probe(peer, receiver=True) for peer in "bc"}
    for peer, probe in probes.items():
        await a.pair(peer)
        probe.close()
    listing = functools.partial(box.probe(None).ok, "peers")
    eventually(lambda: [peer["id"] for peer in listing()["peers"]] == ["a"], "both to go offline")
    broker = box.broker()
    broker.suspend()  # so that all three come in one turn
    box.switch("after-commit")
    asks = [asyncio.create_task(a.ask(peer, "first", timeout=0.1)) for peer in "bc"]
    sending = asyncio.create_task(a.send("b", "second"))
    while len(a.link.calls.open) < 3 or a.link.calls.outgoing:
        await asyncio.sleep(0)

    # These block, so both peers are back before `a` can repeat its calls.
    broker.resume()
    eventually(lambda: is_gone(broker), "the kill")
    b, c = box.probe("b", receiver=True), box.probe("c", receiver=True)

    overtaken, _, _ = await asyncio.gather(*asks, sending)
    assert [message["text"] for message in b.drain()] == ["second"]
    assert (overtaken.outcome, overtaken.error.code) == ("unavailable", "OVERTAKEN")
    assert [message["text"] for message in c.drain()] == ["first"]
    await a.post(Draft(id=overtaken.request_id, to="b", text="first"))
    assert [message["text"] for message in b.drain()] == ["first"]


async def test_mail_that_was_seen_keeps_its_mark_when_a_release_is_repeated(box, pair):
    a, b = pair
    await a.send("b", "seen once")
    await b.release([message.id for message in await b.take()])
    (message,) = await b.take()
    feed = b.link.calls.feed

    def lose_the_answer(data):
        b.link.calls.feed = feed
        box.kill_broker()

    b.link.calls.feed = lose_the_answer
    await b.release([message.id], unseen=True)
    assert [message.redelivered for message in await b.take()] == [True]


def test_a_receiver_that_died_before_its_hello_was_read_does_not_keep_its_successor_out(box, wire):
    broker = box.broker()
    broker.suspend()  # as busy as one that is starting
    dead, successor = wire(), wire()
    for client, name in ((dead, "dead"), (successor, "successor")):
        client.write(n=0, op="hello", protocol=1, client=name, session="b", receiver=True)
    dead.close()
    broker.resume()
    assert "ok" in successor.read()


def test_a_command_outlives_a_broker_that_is_killed_as_it_starts(box):
    box.switch("start")
    assert box.json("a", "status")["session"]["id"] == "a"
    assert box.has_fired("start")


def test_an_unapproved_send_stores_nothing_before_or_after_a_kill(box):
    box.probe("b")
    for _ in range(2):
        refusal = box.probe("stranger").refusal("send", id=new_id(), to="b", text="Let me in")
        assert refusal["code"] == "APPROVAL_REQUIRED"
        box.crash()
    assert box.probe("b").ok("status")["session"]["waiting"] == 0


@pytest.mark.parametrize(
    ("sender", "receiver", "breach"),
    [
        (["stored a:1:0 b"], [], "lost"),
        (["stored a:1:0 b"], ["got a:1:0 m-1 0"] * 2, "came twice"),
        (["stored a:1:0 b"], ["got a:1:0 m-1 0", "got a:1:0 m-2 1"], "came twice"),
        (["stored a:1:0 b"], ["got a:1:0 m-1 0", "admitted m-1", "got a:1:0 m-1 1"], "came again"),
        (["stored a:1:9 b", "stored a:2:0 b"], ["got a:2:0 m-2 0", "got a:1:9 m-1 0"], "out of"),
        ([], ["got stranger:1:0 m-1 0"], "unapproved"),
        (["refused a:1:0 MAILBOX_FULL"], ["got a:1:0 m-1 0"], "refused, yet"),
        (["unanswered a:1:0 TIMEOUT"], [], "failed with"),
        ([], ["garbled a:1:0 m-1 0"], "garbled"),
    ],
)
def test_the_ledger_notices_each_kind_of_breach(sender, receiver, breach):
    lines = {"a": sender, "b": receiver}
    (found,), _ = audit({who: "".join(f"\n{x} ." for x in said) for who, said in lines.items()})
    assert found.startswith(breach)


def test_the_ledger_notices_held_mail_that_is_gone():
    journal = "\nheld revoked:1:0 b .\nheld revoked:1:1 b .\nkept revoked:1:0 ."
    assert audit({"revoked": journal})[0] == ["lost while held: revoked:1:1"]
