"""Reminders, waits for a turn's end, and quiet mail."""

import asyncio
import json
import os

import pytest

import comms
from comms.agent import wording
from comms.agent.tools import Toolbox
from comms.client.session import attach
from comms.protocol.operations.turns import ListAwaited
from comms.system.home import Home
from support.clients import arrival, read, refused, texts, until


@pytest.fixture
async def agents(join):
    a, b = await join("a", agent=True), await join("b", agent=True)
    await a.pair("b")
    return a, b


async def begun(session, work):
    """Start a call, and return once the broker has it."""
    task = asyncio.create_task(work)
    await asyncio.sleep(0)
    await session.status()
    return task


async def is_open(session, task):
    await session.status()
    return not task.done()


async def test_an_ignored_ask_gets_one_reminder_and_then_ends_as_unanswered(box, agents):
    a, b = agents
    request = {"requests": [{"to": "b", "text": "SECRET"}], "timeout": "2h"}
    asking = await begun(a, Toolbox(a).call("comms_ask", request))
    assert await b.turn_ended() is None  # it has not read it
    await b.turn_started()
    handle = (await arrival(b)).respond_to
    assert await b.turn_ended(interrupted=True) is None
    await b.turn_started()
    waiting = await begun(a, a.wait_idle("b"))
    reminder = await b.turn_ended()
    assert handle in reminder and "SECRET" not in reminder and wording.is_reminder(reminder)
    box.kill_broker()
    assert await is_open(a, asking) and await is_open(a, waiting)
    assert await b.turn_ended() is None
    result = await asking
    assert (result.asks[0].outcome, result.asks[0].reason) == ("timeout", "unanswered")
    assert "b: timeout (reason: unanswered). b read it" in result.text
    assert not (await waiting).already and (await a.wait_idle("b")).already
    await b.reply(handle, "late")
    assert await texts(a) == ["late"]


async def test_no_reminder_for_what_was_answered_given_up_or_only_sent(agents):
    a, b = agents
    answered, dropped = [await begun(a, a.ask("b", text)) for text in "12"]
    await a.send("b", "3")
    first, _, _ = await read(b)
    await b.reply(first.respond_to, "yes")
    dropped.cancel()
    assert (await answered).outcome == "replied" and not await is_open(a, dropped)
    await a.status()
    assert await b.turn_ended() is None


@pytest.mark.parametrize("why", ["host", "pause"])
async def test_the_asker_is_told_at_the_first_stop_where_no_reminder_can_be_given(agents, why):
    a, b = agents
    asking = await begun(a, a.ask("b", "?", timeout=3600))
    await arrival(b)
    if why == "pause":
        await b.pause()
    assert await b.turn_ended(can_remind=why != "host") is None
    assert (await asking).reason == "unanswered"


async def test_a_repeated_stop_or_ask_gets_the_same_answer(agents):
    a, b = agents
    draft = comms.Draft(to="b", text="?", id="m-1")
    asking = await begun(a, a.ask_many([draft], timeout=3600))
    remind = {"remind": [(await arrival(b)).respond_to]}
    assert [await b.link.call("turn_end", key="one") for _ in "12"] == [remind, remind]
    assert await is_open(a, asking)
    await b.turn_ended()
    results = await asking + await a.ask_many([draft], timeout=3600)
    assert [result.reason for result in results] == ["unanswered"] * 2


async def test_a_wait_sees_an_end_that_came_while_it_was_reconnecting(agents):
    a, b = agents
    await b.turn_started()
    call = a.link.begin("wait_idle", {"peer": "b"})
    await a.status()
    a.link.abandon(call)
    await b.turn_ended(), await b.turn_started()
    assert (await a.link.call("wait_idle", **call.args))["already"] is False
    with refused("TIMEOUT", "did not end a turn within 0.1 s"):
        await a.wait_idle("b", timeout=0.1)


async def test_a_wait_after_a_send_covers_the_turn_that_the_mail_starts(agents):
    a, b = agents
    await a.send("b", "no hurry", quiet=True)
    assert (await a.wait_idle("b")).already
    await b.turn_started()
    await a.send("b", "Fix it")
    waiting = await begun(a, Toolbox(a).call("comms_peers", {"idle": "b"}))
    await b.turn_ended()  # of the turn that was running anyway
    await b.turn_started()
    assert await is_open(a, waiting)
    await b.turn_ended()  # read or not, the mail has had its turn
    assert (await waiting).text.startswith("b has ended its turn")


async def test_a_wait_that_cannot_end_well_says_why(agents, join):
    a, b = agents
    await join("stranger", agent=True), await join("script"), await a.pair("script")
    for peer, code in (("stranger", "APPROVAL_REQUIRED"), ("script", "BAD_INPUT")):
        with refused(code, peer):
            await a.wait_idle(peer)
    await a.turn_started(), await b.turn_started()
    waiting = await begun(a, a.wait_idle("b"))
    assert (await b.ask("a", "?")).outcome == "would_deadlock"
    with refused("WOULD_DEADLOCK", "b → a → b"):
        await b.wait_idle("a")
    await b.revoke("a")
    with refused("INTERRUPTED", "revoked"):
        await waiting
    async with comms.connect(session_id="c", agent=True) as c:
        await a.pair("c"), await c.turn_started()
        waiting = await begun(a, a.wait_idle("c"))
    with refused("PEER_OFFLINE", "before its turn ended"):
        await waiting
    await join("c", agent=True)
    assert (await a.wait_idle("c")).already


async def test_the_commands_wait_and_show_an_unanswered_ask(box, join):
    b = await join("b", agent=True)
    await (await join("a", receiver=False)).pair("b")
    asking = box.start("a", "ask", "b", "?", "--timeout", "2h", "--json")
    await arrival(b), await b.turn_started()
    box.run("a", "wait", "b", "--idle", "--timeout", "0.1s", status=4)
    waiting = box.start("a", "wait", "b", "--idle", "--json")
    assert await b.turn_ended() and not await b.turn_ended()
    (result,) = json.loads(asking.communicate()[0])["results"]
    assert (asking.returncode, result["outcome"], result["reason"]) == (4, "timeout", "unanswered")
    assert json.loads(waiting.communicate()[0])["peer"] == {"id": "b", "name": "b"}
    assert waiting.returncode == 0


async def test_quiet_mail_wakes_no_agent_and_rides_with_the_next(box, agents, join):
    a, b = agents
    script = await join("script")
    await a.pair("script"), await join("stranger")
    taking = await begun(b, b.take(wait=None))
    results = await a.send_all("one")
    assert {(each.to, each.receipt.quiet) for each in results} == {("b", True), ("script", True)}
    assert (await arrival(script)).quiet  # no model reads this one's mail
    box.kill_broker()
    state = (await b.status()).session
    assert (state.ready, state.waking) == (1, 0) and await is_open(b, taking)
    box.run("a", "send", "--all", "two"), box.run("a", "send", "b", "three", "--quiet")
    assert await is_open(b, taking)
    box.run("a", "send", "--all", "four", "--wake")
    assert [message.text for message in await taking] == ["one", "two", "three", "four"]


async def test_a_quiet_reply_still_settles_its_ask(agents):
    a, b = agents
    asking = await begun(a, a.ask("b", "?"))
    await b.reply((await arrival(b)).respond_to, "yes", quiet=True)
    assert (await asking).reply.text == "yes"
    await until(a, lambda status: not status.session.waiting)


async def test_a_peer_whose_host_has_no_wake_is_said_to_read_at_its_next_turn(box, join):
    a = await join("a")
    hello = {"session": "b", "pid": os.getpid(), "receiver": True, "kind": "gemini"}
    hello |= {"agent": True, "wakes": False}
    async with attach(hello, Home()):
        sent = await Toolbox(a).call("comms_message", {"to": "b", "text": "hi"})
        assert "not yet read (it reads at its next turn)" in sent.text
        assert (await a.wait_idle("b")).already  # that mail will start no turn


async def test_an_ask_is_awaited_from_its_reading_until_its_asker_stops(pair):
    a, b = pair
    asking = await begun(a, a.ask("b", "?", timeout=7200))
    request = await arrival(b)
    assert (await b.link.request(ListAwaited())).handles == [request.respond_to]
    asking.cancel()
    await asyncio.gather(asking, return_exceptions=True)
    await a.status()
    assert (await b.link.request(ListAwaited())).handles == []
