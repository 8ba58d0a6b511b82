import asyncio

import pytest

import comms
from comms import Draft
from support.clients import Person, arrival, no, read, refused, texts, until


async def pending(asker, peer, text="?", **options):
    """Start an ask, and return it with the request as its peer got it."""
    asking = asyncio.create_task(asker.ask(peer.id, text, **options))
    return asking, await arrival(peer)


async def test_only_a_reply_to_that_request_settles_it(pair):
    a, b = pair
    await a.send("b", "earlier")
    earlier = await arrival(b)
    asking, request = await pending(a, b)
    await b.send("a", "unrelated"), await b.reply(earlier.respond_to, "to the earlier one")
    assert (await b.reply(request.respond_to, "the answer")).awaited
    assert not (await b.reply(request.respond_to, "an afterthought")).awaited
    result = await asking
    assert (result.outcome, result.request_id) == ("replied", request.id)
    assert result.reply.text == "the answer"
    assert await texts(a) == ["unrelated", "to the earlier one", "an afterthought"]


async def test_thirty_requests_go_out_before_any_wait_and_calls_overlap(pair):
    a, b = pair
    calls = asyncio.gather(*(a.ask_many([("b", f"{k}{n}") for n in range(30)]) for k in "xy"))
    await until(b, lambda status: status.session.ready == 60)
    for request in reversed(await read(b)):
        await b.reply(request.respond_to, request.text)
    for k, results in zip("xy", await calls, strict=True):
        assert [result.reply.text for result in results] == [f"{k}{n}" for n in range(30)]


@pytest.mark.parametrize(
    ("count", "timeout"), [(0, 60), (31, 60), (1, 0.05), (1, 86401), (1, float("nan"))]
)
async def test_an_ask_out_of_bounds_sends_nothing(pair, count, timeout):
    with refused("BAD_INPUT"):
        await pair[0].ask_many([("b", "?")] * count, timeout=timeout)
    assert await pair[1].take() == []


async def test_one_answers_one_exits_one_is_silent_one_is_unknown(pair, join):
    a, b = pair
    await join("silent")
    async with comms.connect(session_id="leaving") as leaving:
        await a.pair("leaving"), await a.pair("silent")
        requests = [("b", "?"), {"to": "leaving", "text": "?"}, Draft(to="silent", text="?")]
        asking = asyncio.create_task(a.ask_many([*requests, ("nobody", "?")]))
        await b.reply((await arrival(b)).respond_to, "here")
        await leaving.take(wait=None)
    await until(a, lambda status: status.broker.connections == 3)
    await a.pause()
    assert [(result.outcome, result.state) for result in await asking] == [
        ("replied", "admitted"),
        ("unavailable", "stored"),
        ("interrupted", "stored"),
        ("unavailable", None),
    ]


async def test_an_unapproved_ask_says_why(join):
    await join("b")
    headless, refusing = await join("a", approve=None), await join("c", approve=no)
    results = [await headless.ask("b", "?"), await refusing.ask("b", "?")]
    assert [result.outcome for result in results] == ["approval_required", "declined"]


@pytest.mark.upstream("offline-ask")
async def test_an_ask_to_an_offline_peer_stores_nothing(join):
    a = await join("a")
    async with comms.connect(session_id="b"):
        await a.pair("b")
    await until(a, lambda status: status.broker.connections == 1)
    result = await a.ask("b", "?", timeout=600)
    assert (result.outcome, result.state) == ("unavailable", None)
    assert await (await join("b")).take() == []


@pytest.mark.upstream("timeout-report")
async def test_a_timeout_gives_the_state_and_a_late_reply_comes_once(pair):
    a, b = pair
    result = await a.ask("b", "?", timeout=0.1)
    assert (result.outcome, result.state) == ("timeout", "stored")
    (request,) = await read(b)
    assert request.id == result.request_id
    await b.reply(request.respond_to, "late")
    assert (await texts(a), await texts(a)) == (["late"], [])


async def test_overlapping_asks_each_keep_their_own_timeout(pair):
    a, b = pair
    patient, request = await pending(a, b, timeout=600)
    answered, quick = await pending(a, b, timeout=5)
    await b.reply(quick.respond_to, "in time")
    assert (await answered).outcome == "replied"
    results = await asyncio.gather(*(a.ask("b", "?", timeout=t) for t in (0.3, 0.1, 0.5)))
    assert [result.error.message for result in results] == [
        f"No reply came within {seconds} s." for seconds in (0.3, 0.1, 0.5)
    ]
    await b.reply(request.respond_to, "at last")
    assert (await patient).reply.text == "at last"


async def test_the_timeout_starts_once_the_request_is_stored(join):
    person = Person()
    a, b = await join("a", approve=person), await join("b")
    asking = asyncio.create_task(a.ask("b", "?", timeout=0.1))
    _, answer = await person.cards.get()
    assert await b.take(wait=0.3) == []
    assert not asking.done()
    answer.set_result(True)
    assert (await asking).state == "stored"


async def test_a_reply_that_beats_the_acknowledgement_settles_the_ask(pair, wire):
    a, b = pair
    await a.post(Draft(id="m-1", to="b", text="?"))
    await b.reply((await arrival(b)).respond_to, "early")
    asker = wire()
    asker.hello("a")
    assert asker.call("ask", id="m-1", to="b", text="?")["ok"]["reply"]["text"] == "early"


async def test_a_wait_survives_a_kill_and_the_receiver_never_gets_its_reply(box, pair, wire):
    a, b = pair
    asker = wire()
    asker.hello("a")
    asker.begin("ask", id="m-1", to="b", text="?")
    request = await arrival(b)
    box.kill_broker()
    await b.reply(request.respond_to, "reserved")
    assert await a.take() == []
    asker = wire()
    asker.hello("a")
    reply = asker.call("ask", id="m-1", to="b", text="?")["ok"]["reply"]
    assert (reply["text"], reply["redelivered"]) == ("reserved", False)


async def test_the_client_resumes_a_wait_by_itself(box, pair):
    a, b = pair
    asking, request = await pending(a, b)
    box.kill_broker()
    await b.reply(request.respond_to, "after the kill")
    assert (await asking).reply.text == "after the kill"
    assert (await a.take(), await b.take()) == ([], [])


async def test_a_reply_that_the_asker_never_admitted_comes_through_intake(pair):
    a, b = pair
    asking = asyncio.create_task(a.ask_many([("b", "?")], admit=False))
    await b.reply((await arrival(b)).respond_to, "unread")
    (result,) = await asking
    assert await a.take() == []
    await a.release([result.reply.id])
    assert [(m.text, m.redelivered) for m in await read(a)] == [("unread", True)]


async def test_replies_to_a_cancelled_call_come_once_through_intake(pair):
    a, b = pair
    asking = asyncio.create_task(a.ask_many([("b", "1"), ("b", "2")]))
    first, second = await arrival(b), await arrival(b)
    await b.reply(first.respond_to, "before")
    asking.cancel()
    await asyncio.wait([asking])
    await a.status()
    await b.reply(second.respond_to, "after")
    assert await texts(a) == ["before", "after"]


@pytest.mark.upstream("mutual-asks")
@pytest.mark.parametrize("names", ["ab", "abc"])
async def test_closing_a_ring_of_agents_delivers_and_returns_at_once(join, names):
    ring = [await join(name, agent=True) for name in names]
    waits = [await pending(ring[n], ring[n + 1]) for n in range(len(ring) - 1)]
    result = await ring[-1].ask("a", "closing", timeout=600)
    assert result.outcome == "would_deadlock"
    assert " → ".join([names[-1], *names]) in result.error.message
    assert await texts(ring[0]) == ["closing"]
    for (asking, request), peer in zip(waits, ring[1:], strict=True):
        await peer.reply(request.respond_to, "!")
        assert (await asking).outcome == "replied"


@pytest.mark.upstream("cancelled-ask")
async def test_giving_up_an_ask_lifts_the_block(join):
    a, b = await join("a", agent=True), await join("b", agent=True)
    asking, _ = await pending(a, b)
    asking.cancel()
    await asyncio.wait([asking])
    await a.status()
    assert (await b.ask("a", "?", timeout=0.1)).outcome == "timeout"


async def test_programs_may_ask_each_other_at_once(pair):
    a, b = pair
    (first, at_b), (second, at_a) = await pending(a, b), await pending(b, a)
    await a.reply(at_a.respond_to, "from a"), await b.reply(at_b.respond_to, "from b")
    assert ((await first).reply.text, (await second).reply.text) == ("from b", "from a")


async def test_cancelling_the_request_ends_its_wait(pair):
    a, b = pair
    asking = asyncio.create_task(a.ask_many([Draft(id="m-1", to="b", text="?")]))
    await until(b, lambda status: status.session.ready)
    await a.cancel("m-1")
    assert [(r.outcome, r.state) for r in await asking] == [("interrupted", "cancelled")]
