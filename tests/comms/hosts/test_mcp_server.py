"""`comms mcp` for any MCP client."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

import pytest
from mcp import types

from support.hosts.mcp import ALLOW, ended, reaches, serving, shows
from support.python import python_with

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


@pytest.mark.parametrize(
    ("revision", "discovers"), [("2024-11-05", False), ("2025-03-26", False), ("2025-06-18", True)]
)
async def test_the_documented_recipe_serves_an_older_client_and_one_that_falls_back(
    box, join, revision, discovers
):
    page = (Path(__file__).parents[3] / "docs/guides/hosts.md").read_text()
    recipe = json.loads(re.search(r'^\{"mcpServers".*', page, re.MULTILINE)[0])
    assert recipe["mcpServers"]["comms"]["command"] == "comms"
    server = box.start(None, *recipe["mcpServers"]["comms"]["args"], stdin=subprocess.PIPE)

    def send(method, params, **number):
        frame = {"jsonrpc": "2.0", "method": method, "params": params, **number}
        print(json.dumps(frame), file=server.stdin, flush=True)

    async def until(**fields):
        while True:
            frame = json.loads(await asyncio.to_thread(server.stdout.readline))
            if fields.items() <= frame.items():
                return frame

    client = {"name": "old", "version": "1"}
    if discovers:
        envelope = {"protocolVersion": "2026-07-28", "clientInfo": client, "clientCapabilities": {}}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        send("server/discover", {"_meta": meta}, id=0)
    send(
        "initialize", {"protocolVersion": revision, "capabilities": {}, "clientInfo": client}, id=1
    )
    assert (await until(id=1))["result"]["protocolVersion"] == revision
    send("notifications/initialized", {})
    send("tools/list", {}, id=2)
    tools = (await until(id=2))["result"]["tools"]
    read_only = [tool["name"] for tool in tools if tool.get("annotations", {}).get("readOnlyHint")]
    assert read_only == ["comms_peers", "comms_inspect"]

    b = await join("b")
    await b.pair("editor")
    ask = {"name": "comms_ask", "arguments": {"requests": [LETTER]}}
    send("tools/call", {**ask, "_meta": {"progressToken": "waiting"}}, id=3)
    (question,) = await b.take(wait=None)
    if discovers:
        progress = await until(method="notifications/progress")
        assert progress["params"]["progressToken"] == "waiting"
    await b.reply(question.respond_to, "the-answer")
    assert "the-answer" in (await until(id=3))["result"]["content"][0]["text"]
    server.stdin.close()
    assert await ended(server) == 0


async def test_an_old_card_still_takes_its_answer_and_holds_up_no_other(box, join):
    b, c, d = await join("b"), await join("c"), await join("d")
    hasty = "import comms.hosts.mcp.calls as calls; calls.CARD_SECONDS = 0"
    python = python_with(box.root / "hasty", f"import sys\nif 'mcp' in sys.orig_argv: {hasty}")
    deny = types.ElicitResult(action="accept", content={"answer": "deny"})
    options = {"person": lambda message: ALLOW, "command": python.with_name("comms")}
    async with serving(box, "--session", "a", **options) as server:

        async def step(to, *card_and_answer):
            return await server.step("comms_message", {**LETTER, "to": to}, *card_and_answer)

        for_b, for_c, for_d = await step("b"), await step("c"), await step("d")
        assert "Stored" in (await step("d", for_d)).content[0].text
        assert "since declined" in (await step("b", for_b, deny)).content[0].text
        assert "DECLINED" in (await step("b")).content[0].text
        assert "since approved" in (await step("c", for_c)).content[0].text
        assert await b.take() == await c.take() == await b.requests() == []
        assert "Stored" in (await step("c")).content[0].text
    assert len(await d.take()) == 1
