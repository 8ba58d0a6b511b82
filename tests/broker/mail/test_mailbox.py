"""Messages, handles, claims, cancelling and pruning."""

import asyncio

import pytest

import comms
from comms import Draft
from support.clients import arrival, read, refused, texts


async def states(session, message_id):
    (entry,) = (await session.inspect(message_id)).messages
    return [(step.state, step.by) for step in entry.states]


async def prune(session):
    return (await session.link.call("prune", older_than=0))["pruned"]


@pytest.mark.parametrize(
    "text",
    ["  padded \r\n\r\n", "\x1b[2J\x00\u202e漢字🙂", "'); DROP TABLE messages;--", "é" * 2**19],
    ids=["space", "controls", "sql", "1 MiB"],
)
async def test_text_arrives_exactly_as_sent(pair, text):
    await pair[0].send("b", text, refs=["src/a b.py", "漢"])
    (message,) = await read(pair[1])
    assert (message.text, message.refs) == (text, ["src/a b.py", "漢"])


async def test_the_subject_defaults_to_the_first_line(pair):
    a, b = pair
    await a.send("b", "\nFirst\r\nSecond"), await a.send("b", "x" * 500)
    await a.send("b", "Text", subject="Given")
    assert [m.subject for m in await read(b)] == ["First", "x" * 199 + "…", "Given"]


async def test_a_handle_works_any_number_of_times_across_restarts(box, pair):
    a, b = pair
    sent = await a.send("b", "Question", subject="Topic")
    handle = (await arrival(b)).respond_to
    await b.reply(handle, "one")
    box.kill_broker()
    await b.reply(handle, "two")
    replies = [(m.text, m.subject, m.exchange, m.reply_to) for m in await read(a)]
    assert replies == [(text, "Topic", sent.exchange, sent.id) for text in ("one", "two")]


@pytest.mark.upstream("unknown-ask")
async def test_only_its_recipient_can_use_a_handle(pair, join):
    a, b = pair
    await a.send("b", "hello")
    handle = (await arrival(b)).respond_to
    for session, typed in ((a, handle), (await join("c"), handle), (b, "h-zzzz"), (b, "what?")):
        with refused("UNKNOWN_HANDLE"):
            await session.reply(typed, "hello")


@pytest.mark.parametrize("extra", [{"to": "a"}, {"subject": "Other"}])
async def test_a_reply_takes_no_recipient_or_subject(pair, extra):
    with refused("BAD_INPUT", "inherits"):
        await pair[1].post(Draft(respond_to="h-abcd", text="hello", **extra))


async def test_each_state_says_who_observed_it(pair):
    a, b = pair
    sent = await a.send("b", "hello")
    assert await states(a, sent.id) == [("stored", "broker")]
    await b.take()
    assert await states(a, sent.id) == [("stored", "broker"), ("offered", "python")]
    await b.admit([sent.id])
    assert (await states(a, sent.id))[-1] == ("admitted", "python")


async def test_a_dropped_push_is_still_waiting_and_comes_again_marked(pair, wire):
    a, b = pair
    await a.send("b", "one"), await a.send("b", "two")
    ignoring = wire()
    ignoring.hello("b")
    assert not ignoring.call("take", limit=1)["ok"]["messages"][0]["redelivered"]
    assert (await b.status()).session.waiting == 2
    ignoring.close()
    async for status in b.watch():
        if status.session.ready == 2:
            break
    assert [(m.text, m.redelivered) for m in await read(b)] == [("one", True), ("two", False)]


@pytest.mark.upstream("identical-retry")
async def test_a_lost_acknowledgement_a_repeat_and_two_readers_make_one_delivery(
    box, pair, join, wire
):
    a, b = pair
    deaf = wire()
    deaf.hello("a")
    deaf.begin("send", id="m-1", to="b", text="once")
    await a.post(Draft(id="m-1", to="b", text="once"))
    box.kill_broker()
    await a.post(Draft(id="m-1", to="b", text="once"))
    racers = await asyncio.gather(texts(b), texts(await join("b", receiver=False)))
    assert sorted(racers) == [[], ["once"]]
    assert (await a.post(Draft(id="m-1", to="b", text="once"))).state == "admitted"
    assert await b.take() == []


@pytest.mark.upstream("reused-id")
async def test_an_id_cannot_be_used_for_another_message(pair):
    a, b = pair
    await a.post(Draft(id="m-1", to="b", text="first"))
    for sender, draft in (
        (a, Draft(id="m-1", to="b", text="other")),
        (a, Draft(id="m-1", to="b", text="first", refs=["x"])),
        (b, Draft(id="m-1", to="b", text="first")),
    ):
        with refused("ID_REUSED"):
            await sender.post(draft)
    assert await texts(b) == ["first"]


@pytest.mark.upstream("sender-order")
async def test_each_senders_order_holds(pair, join):
    a, b = pair
    c = await join("c")
    await asyncio.gather(*(sender.send("b", str(n)) for n in range(300) for sender in (a, c)))
    received = await read(b)
    for sender in "ac":
        assert [int(m.text) for m in received if m.sender.id == sender] == list(range(300))


async def test_cancel_withdraws_only_what_was_never_offered(pair):
    a, b = pair
    first, second = await a.send("b", "offered"), await a.send("b", "withdrawn")
    await b.take(1)
    with refused("NOT_FOUND"):
        await b.cancel(second.id)
    assert (await a.cancel(second.id)).state == (await a.cancel(second.id)).state == "cancelled"
    await b.release([first.id])
    with refused("TOO_LATE"):
        await a.cancel(first.id)
    assert await texts(b) == ["offered"]


@pytest.mark.upstream("supersede")
async def test_only_the_same_sender_and_recipient_can_correct(pair, join):
    a, b = pair
    c = await join("c")
    wrong = await a.send("b", "2 + 2 = 5")
    for sender, to in ((c, "b"), (a, "c"), (b, "a")):
        with refused("NOT_FOUND"):
            await sender.send(to, "No", corrects=wrong.id)
    await a.send("b", "2 + 2 = 4", corrects=wrong.id)
    _, correction = await read(b)
    assert (correction.corrects, correction.exchange) == (wrong.id, wrong.exchange)


@pytest.mark.upstream("departed-asker")
async def test_a_reply_waits_for_a_departed_asker_through_a_kill(box, join):
    b = await join("b")
    async with comms.connect(session_id="a") as a:
        await b.pair("a")
        assert (await a.ask("b", "?", timeout=0.1)).outcome == "timeout"
    await b.reply((await arrival(b)).respond_to, "late")
    box.kill_broker()
    assert await texts(await join("a")) == ["late"]


async def test_prune_keeps_waiting_mail_and_handles_and_marks_lost_context(pair):
    a, b = pair
    request = await a.send("b", "old request")
    handle = (await arrival(b)).respond_to
    await b.reply(handle, "before the prune")
    await a.send("b", "waiting")
    assert await prune(a) == 1
    with refused("NOT_FOUND", "pruned"):
        await a.inspect(request.id)
    assert (await a.inspect(search="old")).messages[0].message.text == "before the prune"
    await b.reply(handle, "after the prune")
    replies = [(m.text, m.subject, m.context_lost) for m in await read(a)]
    assert replies == [
        ("before the prune", "old request", True),
        ("after the prune", "after the prune", True),
    ]
    assert await texts(b) == ["waiting"]


async def test_a_pruned_id_is_not_delivered_again(pair):
    a, b = pair
    await a.post(Draft(id="m-1", to="b", text="once"))
    await read(b), await prune(a)
    await a.post(Draft(id="m-1", to="b", text="once"))
    assert await b.take() == []
