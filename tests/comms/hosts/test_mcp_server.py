"""`comms mcp` for any MCP client."""

import asyncio
import json

import pytest
from mcp import types

from support.hosts.mcp import ALLOW, reaches, serving, shows

LETTER = {"to": "b", "text": "the-letter"}
ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])


async def test_any_client_gets_five_small_tools_and_its_mail_by_inbox(box, join):
    b = await join("b")
    async with serving(box, "--session", "a", "--name", "planner") as server:
        tools = (await server.client.list_tools()).tools
        assert [tool.name.removeprefix("comms_") for tool in tools] == [
            *("peers", "message", "ask", "inspect", "inbox")
        ]
        listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert len(json.dumps(listed, separators=(",", ":"))) <= 3500

        await shows(b, "a", name="planner", kind="mcp", presence="online")
        sent = await b.send("planner", "the-letter")
        assert "the-letter" in await server.call("comms_inbox")
        await reaches(b, sent, "admitted")
        assert await server.call("comms_inbox") == "No messages."

        for tool, arguments in (("comms_message", {**LETTER, "approve": True}), ("comms_hook", {})):
            assert (await server.client.call_tool(tool, arguments)).is_error
    await shows(b, "a", presence="offline")


@ERAS
async def test_each_first_contact_of_an_ask_has_its_own_card_and_is_sent_once(box, join, mode):
    b, c, d = await join("b"), await join("c"), await join("d")
    cards = []

    def person(message):
        cards.append(message)
        answer = "allow" if "contact b?" in message else "deny"
        return types.ElicitResult(action="accept", content={"answer": answer})

    async with serving(box, "--session", "a", person=person, mode=mode) as server:
        await d.pair("a")
        requests = [{"to": to, "text": "question\x1b[2J"} for to in "bcd"]
        asking = asyncio.create_task(server.call("comms_ask", requests=requests))
        for peer in (b, d):
            (question,) = await peer.take(wait=None)
            await peer.reply(question.respond_to, f"answer-{peer.id}")
        result = await asking
        assert all(part in result for part in ("answer-b", "c: declined", "answer-d"))
        assert "DECLINED" in await server.call("comms_message", to="c", text="again")
    assert len(cards) == 2
    assert all("question" in card and "\x1b" not in card for card in cards)
    assert await b.take() == await c.take() == await d.take() == []


@ERAS
async def test_a_dialog_that_nobody_answered_leaves_a_request_and_sends_nothing(box, join, mode):
    b = await join("b")
    answers = [
        types.ElicitResult(action="cancel"),
        types.ElicitResult(action="decline", content={"answer": "allow"}),
        types.ElicitResult(action="accept"),
        types.ElicitResult(action="accept", content={"answer": True}),
    ]
    async with serving(box, person=lambda message: answers.pop(), mode=mode) as server:
        while answers:
            assert "APPROVAL_REQUIRED" in await server.call("comms_message", **LETTER)
        (card,) = await b.requests(human=True)
        await b.decide(card)
        assert await b.take() == []
        assert "Stored" in await server.call("comms_message", **LETTER)


@pytest.mark.parametrize(
    "options",
    [{}, {"person": lambda message: ALLOW, "env": {"COMMS_AGENT": "outer"}}],
    ids=["no dialogs", "started by an agent"],
)
async def test_without_a_person_a_first_contact_needs_comms_approve(box, join, options):
    b = await join("b")
    async with serving(box, **options) as server:
        assert "comms approve" in await server.call("comms_message", **LETTER)
    assert len(await b.requests()) == 1
    assert await b.take() == []


async def test_a_yes_that_is_late_repeated_or_unasked_does_nothing(box, join):
    b = await join("b")
    async with serving(box, "--session", "a", person=lambda message: ALLOW) as server:
        unasked = types.InputRequiredResult.model_construct(input_requests={"card": None})
        card = await server.step("comms_message", LETTER, unasked)
        assert isinstance(card, types.InputRequiredResult)
        await b.revoke(session="a")
        for code in ("INTERRUPTED", "CARD_VOID"):
            assert code in (await server.step("comms_message", LETTER, card)).content[0].text
    assert await b.take() == []


async def test_the_reply_to_a_cancelled_ask_comes_once_by_inbox(box, join):
    b = await join("b")
    async with serving(box, "--session", "a") as server:
        await b.pair("a")
        asking = asyncio.create_task(server.call("comms_ask", requests=[LETTER]))
        (question,) = await b.take(wait=None)
        asking.cancel()
        await asyncio.wait([asking])
        await server.call("comms_peers")
        await b.reply(question.respond_to, "the-answer")
        assert "the-answer" in await server.call("comms_inbox")
        assert await server.call("comms_inbox") == "No messages."


async def test_a_session_that_is_in_use_is_a_tool_error_until_it_is_free(box, wire, join):
    b = await join("b")
    (first := wire()).hello("a", receiver=True)
    async with serving(box, "--session", "a") as server:
        assert "SESSION_IN_USE" in await server.call("comms_peers")
        first.close()
        await shows(b, "a", presence="offline")
        assert "You are a" in await server.call("comms_peers")


async def test_an_unusable_home_is_a_tool_error_and_the_host_still_starts(box):
    box.home.write_text("")
    async with serving(box, "--host", "codex") as server:
        assert "HOME_UNUSABLE" in await server.call("comms_peers", {"threadId": "one"})
        assert "COMMS_HOME" in (await server.tool_hook("Stop"))["systemMessage"]
        assert await server.tool_hook("Stop") == {}
