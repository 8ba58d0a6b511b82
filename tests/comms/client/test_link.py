"""No failure leaves a caller of the asyncio client asleep, or a session online."""

import asyncio
import os

import pytest

import comms
from comms.protocol import limits
from support.clients import arrival, read, refused, texts, until


def fail(*_):
    raise ZeroDivisionError


@pytest.mark.parametrize("count", [1, 2])
async def test_a_progress_callbacks_error_is_raised_in_its_caller_alone(pair, count):
    a, b = pair
    bystander = asyncio.create_task(a.ask("b", "other"))
    request = await arrival(b)
    with pytest.raises(ZeroDivisionError):
        await a.ask_many([("b", "?")] * count, on_progress=fail)
    await b.reply(request.respond_to, "yes")
    assert (await bystander).outcome == "replied"
    await b.reply((await arrival(b)).respond_to, "late")
    assert await texts(a) == ["late"]


@pytest.mark.parametrize("error", [ZeroDivisionError, asyncio.CancelledError])
async def test_an_approve_callbacks_error_is_raised_and_withdraws_the_card(join, error):
    async def approve(card):
        raise error

    b, a = await join("b"), await join("a", approve=approve)
    await join("c")
    with pytest.raises(error):
        await a.ask_many([("b", "?"), ("c", "?")])
    assert (await a.requests(), await b.take()) == ([], [])


@pytest.mark.parametrize("how", ["cancelled", "crashed", "garbled"])
async def test_every_call_fails_once_the_connection_cannot_be_kept(box, join, how):
    a = await join("a")
    taking = asyncio.create_task(a.take(wait=None))
    await a.status()
    if how == "cancelled":
        a.link._keeper.cancel()
    elif how == "crashed":
        a.link.calls.lost = fail
        box.kill_broker()
    else:
        a.link.calls.feed = fail
        a.link.begin("ping", {})
    for call in (taking, a.peers()):
        with refused("INTERRUPTED" if how == "cancelled" else "INTERNAL", "connection"):
            await call


async def test_a_request_that_cannot_be_sent_fails_alone(join):
    a = await join("a")
    for search, code in ((object(), "BAD_INPUT"), (2**70, "BAD_INPUT"), ("x" * 2**21, "TOO_LARGE")):
        with refused(code):
            await a.inspect(search=search)
    assert await a.peers() == []


async def test_a_timeout_does_not_end_messages_or_watch(pair):
    a, b = pair
    messages, statuses = b.messages(), b.watch()
    await anext(statuses)
    for stream in (messages, statuses):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
    await a.send("b", "after")
    assert (await anext(statuses)).session.waiting == 1
    assert (await anext(messages)).text == "after"


async def test_asks_beyond_the_brokers_limit_queue_in_order_across_a_restart(box, pair):
    a, b = pair
    numbers = [str(n) for n in range(limits.OPEN_CALLS + 100)]
    asks = [asyncio.create_task(a.ask("b", n, timeout=600)) for n in numbers]
    await until(b, lambda status: status.session.ready > 1000)
    asks.pop().cancel()  # still queued, so it is never sent
    box.kill_broker()
    seen = []
    while len(seen) < len(asks):
        batch = await read(b, wait=None)
        seen += [message.text for message in batch]
        await asyncio.gather(*(b.reply(message.respond_to, message.text) for message in batch))
    assert [result.reply.text for result in await asyncio.gather(*asks)] == seen == numbers[:-1]
    assert await b.take() == []


async def test_a_reply_in_hand_goes_to_intake_if_its_call_is_dropped_after_a_restart(box, pair):
    a, b = pair
    asking = asyncio.create_task(a.ask_many([("b", "1"), ("b", "2")]))
    await b.reply((await arrival(b)).respond_to, "first")
    await a.status()
    box.kill_broker()
    await a.status()
    asking.cancel()
    assert (await arrival(a)).text == "first"


async def test_a_workers_result_in_hand_does_not_come_again_after_a_restart(box, join):
    box.home.mkdir()
    (box.home / "config.toml").write_text('[profiles.cat]\ncommand = ["cat"]')
    boss = await join("boss")
    worker = await boss.workers.spawn("cat", "once", wait=True, admit=False)
    box.kill_broker()
    await boss.status()
    assert (await boss.inspect(worker.reply.id)).messages[0].state == "offered"
    await boss.admit([worker.reply.id])
    assert (await boss.status()).session.waiting == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
async def test_a_forked_child_does_not_keep_the_session_online(join):
    watcher = await join("watcher")
    reading, writing = os.pipe()
    async with comms.connect(session_id="parent") as parent:
        if not (child := os.fork()):
            os.close(writing)
            os.read(reading, 1)
            os._exit(0 if parent.link.calls.fatal else 1)
        assert [peer.id for peer in await parent.peers()] == ["watcher"]
    try:
        await until(watcher, lambda status: status.broker.connections == 1)
    finally:
        os.close(reading), os.close(writing)
    assert os.waitpid(child, 0)[1] == 0
