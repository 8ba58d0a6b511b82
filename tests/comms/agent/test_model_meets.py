"""What a model meets when it talks: each result says how things stand, and what to call next."""

import asyncio
import re

import pytest

from comms.agent import bearings
from comms.agent.tools import Toolbox
from support.clients import arrival, texts


@pytest.fixture
async def agents(join):
    a, b = await join("a", agent=True), await join("b", agent=True)
    await a.pair("b")
    return Toolbox(a, inbox=True), Toolbox(b, inbox=True)


async def say(box, tool, **arguments):
    """One call, as a host makes it."""
    result = await box.call(f"comms_{tool}", arguments)
    await box.session.admit(result.claimed)
    return result.text


async def read_ask(box):
    message = await arrival(box.session)
    await box.session.admit([message.id])
    return message


async def test_a_one_line_message_is_printed_once(agents):
    a, b = agents
    await say(a, "message", to="b", text="The branch is ready.")
    assert (await say(b, "inbox")).count("The branch is ready.") == 1


@pytest.mark.parametrize("route", ["to", "respond_to"])
async def test_an_answer_that_misses_the_ask_is_pointed_out_at_both_ends(agents, route):
    a, b = agents
    await say(a, "message", to="b", text="Earlier")
    older = await read_ask(b)
    asking = asyncio.create_task(say(a, "ask", to="b", text="Which port?"))
    question = await read_ask(b)
    address = {"to": "a", "respond_to": older.respond_to}[route]
    sent = await say(b, "message", text="8080", **{route: address})
    assert sent.endswith(f"answer that: comms_message respond_to={question.respond_to}")
    await b.session.turn_ended(can_remind=False)
    missed = re.search(r"m-\w+", sent)[0]
    assert f"other mail since, {missed}" in await asking
    assert "take it with comms_inbox" in await asking


async def test_a_deadlock_names_the_handle_to_answer(agents):
    a, b = agents
    asking = asyncio.create_task(say(a, "ask", to="b", text="Which port?"))
    question = await read_ask(b)
    refusal = await say(b, "ask", to="a", text="For what?")
    assert f"first: comms_message respond_to={question.respond_to} text=TEXT" in refusal
    await say(b, "message", respond_to=question.respond_to, text="8080")
    assert "8080" in await asking


async def test_asks_that_timed_out_can_be_waited_on_until_the_first_reply(agents):
    a, b = agents
    requests = [{"to": "b", "text": "One?"}, {"to": "b", "text": "Two?"}]
    timed_out = await say(a, "ask", requests=requests, timeout=0.1)
    one, two = re.findall(r'wait_for=\["(m-\w+)"\]', timed_out)
    assert "Nothing has come yet" in await say(a, "ask", wait_for=[one, two], timeout=0.1)
    waiting = asyncio.create_task(say(a, "ask", wait_for=[one, two]))
    first, second = await b.session.take()
    await b.session.reply(second.respond_to, "Second")
    assert re.search(rf'wait_for=\["{one}"\].*{"Second"}', await waiting, re.S)

    await b.session.reply(first.respond_to, "First")  # before the wait, this time
    assert "First" in await say(a, "ask", wait_for=one)
    assert "has come already. Read it again with comms_inspect id=m-" in await say(
        a, "ask", wait_for=[one]
    )
    assert await texts(a.session) == []
    assert "has sent no message" in await say(b, "ask", wait_for=[one])


async def test_the_overview_gives_a_model_its_bearings(agents):
    a, b = agents
    assert "You owe no reply, and await none." in await say(b, "inspect")
    assert await bearings.after_compaction(b.session) == ""
    await say(b, "ask", to="a", text="Still on main?", timeout=0.1)
    asking = asyncio.create_task(say(a, "ask", to="b", text="Which port?"))
    question = await read_ask(b)
    assert "Call comms_inspect with no arguments" in await bearings.after_compaction(b.session)
    overview = await say(b, "inspect")
    how = f"comms_message respond_to={question.respond_to}"
    assert re.search(rf"owe a a reply. It asked \d+s ago and is waiting now \({how}\)", overview)
    assert re.search(r"await a. You asked \d+s ago, not yet read \(comms_ask wait_for=", overview)
    await say(b, "message", respond_to=question.respond_to, text="8080")
    await asking
    assert "You owe a" not in await say(b, "inspect")
    assert "1 waiting (0 held). Take it: comms_inbox" in await say(a, "inspect")


async def test_a_search_shows_the_match_and_where_to_read_on(agents):
    a, b = agents
    await a.session.send("b", "fill 漢 " * 12_000 + "The Culprit is the cache." + " more" * 900)
    found = await say(b, "inspect", search="culprit")
    assert "The Culprit is the cache." in found
    message, offset = re.search(r"comms_inspect id=(\S+) offset=(\d+)", found).groups()
    assert "The Culprit" in (await say(b, "inspect", id=message, offset=offset))[:300]
    assert "The Culprit" in await say(b, "inspect", id=message, search="the culprit")


async def test_a_next_action_is_a_call_that_this_caller_can_make(agents):
    assert "Run comms_peers to see" in await say(agents[0], "message", to="nobody", text="hi")
