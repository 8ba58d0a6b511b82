"""What the Python client adds to the broker's rules."""

import asyncio
import contextlib

import pytest

import comms
from support.clients import read, refused, texts, until


@pytest.fixture
async def a(join):
    """A sender, with three messages waiting for the offline session `b`."""
    sender = await join("a")
    async with comms.connect(session_id="b"):
        for text in ("1", "2", "3"):
            await sender.send("b", text)
    await until(sender, lambda status: status.broker.connections == 1)
    return sender


async def left_for_b(a, join):
    await until(a, lambda status: status.broker.connections == 1)
    return [(message.text, message.redelivered) for message in await read(await join("b"))]


async def test_each_connect_is_a_new_session_unless_given_an_id(box):
    async with comms.connect("planner") as first, comms.connect("planner") as second:
        assert [(peer.id, peer.kind) for peer in await first.peers()] == [(second.id, "python")]


async def test_leaving_cleanly_admits_the_message_in_hand_and_no_other(a, join):
    async with comms.connect(session_id="b") as b:
        async for message in b.messages():
            if message.text == "2":
                break
    assert await left_for_b(a, join) == [("3", False)]


async def test_leaving_by_an_error_brings_the_message_in_hand_again(a, join):
    with contextlib.suppress(ZeroDivisionError):
        async with comms.connect(session_id="b") as b:
            async for message in b.messages():
                assert 1 / (2 - int(message.text))
    assert await left_for_b(a, join) == [("2", True), ("3", False)]


async def test_a_reply_admits_its_request_whatever_happens_next(a, join):
    with contextlib.suppress(ZeroDivisionError):
        async with comms.connect(session_id="b") as b:
            async for message in b.messages():
                await b.reply(message.respond_to, "done")
                raise ZeroDivisionError
    assert await left_for_b(a, join) == [("2", False), ("3", False)]


async def test_a_message_in_hand_is_not_repeated_after_a_broker_kill(box, a, join):
    seen = []
    async with comms.connect(session_id="b") as b:
        async for message in b.messages():
            seen.append((message.text, message.redelivered))
            box.kill_broker()
            await b.status()
            if len(seen) == 3:
                break
    assert [text for text, _ in seen] == ["1", "2", "3"]
    assert await left_for_b(a, join) == []


async def test_cancelling_a_take_loses_nothing(pair):
    a, b = pair
    taking = asyncio.create_task(b.take(wait=None))
    await b.status()
    sending = asyncio.create_task(a.send("b", "raced"))
    taking.cancel()
    await asyncio.wait([taking, sending])
    assert await texts(b) == ["raced"]


@pytest.mark.parametrize(
    ("fields", "saying"),
    [
        ({"text": " \n"}, "empty"),
        ({"text": b"bytes"}, "must be a string"),
        ({"text": "\udcff"}, "not UTF-8"),
        ({"text": "hi", "refs": "one.py"}, "list of strings"),
        ({"text": "hi", "subject": ""}, "empty"),
    ],
)
async def test_bad_input_is_refused_and_the_session_goes_on(pair, fields, saying):
    with refused("BAD_INPUT", saying):
        await pair[0].send("b", **fields)
    await pair[0].send("b", "fine")
    assert await texts(pair[1]) == ["fine"]


async def test_a_closed_session_says_so(box):
    async with comms.connect() as me:
        pass
    with refused("INTERRUPTED", "closed"):
        await me.peers()
