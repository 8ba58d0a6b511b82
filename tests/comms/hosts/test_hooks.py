"""The hooks and the server together. The test is the host; tests/hosts has the real ones."""

import asyncio
import os
import subprocess
import sys

import pytest

from comms.hosts.due import unless_due
from comms.hosts.mcp import notices
from support.hosts.mcp import ALLOW, ended, reaches, serving, shows, state_of
from support.sandbox import PATIENCE

CLAUDE, CODEX = ("--host", "claude"), ("--host", "codex")
ONE = "comms: 1 peer message waiting. Call comms_inbox."


def use(call):
    return {"claudecode/toolUseId": call}


def notice(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext")


def ends_left_threads(box):
    (box.root / ".codex").mkdir()
    (box.root / ".codex/config.toml").write_text("thread_unload_delay_secs = 0\n")


async def test_mail_is_admitted_only_once_the_host_has_recorded_it_and_the_model_acts(box, join):
    b = await join("b")
    async with serving(box, *CLAUDE) as server:
        await server.hook("SessionStart")
        sent = await b.send("one", "the-letter")
        assert "the-letter" in await server.call("comms_inbox", use("dropped"))
        assert notice(await server.hook("UserPromptSubmit", prompt="after Esc")) == ONE
        assert await state_of(b, sent) == "stored"

        assert "the-letter" in await server.call("comms_inbox", use("kept"))
        await server.hook("PostToolUse", tool_use_id="kept")
        await server.hook("UserPromptSubmit", prompt="after Esc again")
        assert await state_of(b, sent) == "offered"
        await server.hook("PreToolUse", tool_name="mcp__other__grep")
        await reaches(b, sent, "admitted")
        await shows(b, "one", activity="busy", tool="grep")
        await server.hook("Stop")
        await shows(b, "one", activity="idle", tool=None)


async def test_one_waiting_hook_wakes_with_fixed_words_and_the_older_leaves(box, join):
    b = await join("b", "secret-name")
    async with serving(box, *CLAUDE) as server:
        older = server.start_hook("SessionStart", "--wait")
        await shows(b, "one", presence="online")
        await b.pair("one")
        await shows(b, "one", activity="idle")
        newer = server.start_hook("Stop", "--wait")
        assert await ended(older) == 0
        await b.send("one", "secret-text")
        assert await ended(newer) == 2
        assert newer.stderr.read() == f"{ONE}\n"
        assert await server.hook("PostToolUse") == {}


async def test_a_headless_run_has_no_waiting_hook_and_hears_of_mail_before_it_stops(box, join):
    b, headless = await join("b"), {"CLAUDE_CODE_SESSION_ATTENDED": "0"}
    async with serving(box, *CLAUDE, env=headless) as server:
        assert await ended(server.start_hook("SessionStart", "--wait")) == 0
        await server.hook("SessionStart")
        for count in range(1, notices.WAKES + 1):
            await b.send("one", "the-letter")
            assert await server.hook("Stop") == {
                "decision": "block",
                "reason": notices.words(count),
            }
        await b.send("one", "the-letter")
        (warning,) = (await server.hook("Stop")).values()
        assert "leaves its mail unread" in warning


async def test_a_switch_ends_the_old_sessions_waiter_card_and_claims(box, join):
    b, c = await join("b"), await join("c")
    letter = {"to": "c", "text": "from-the-old-one"}
    async with serving(box, *CLAUDE, person=lambda message: ALLOW) as server:
        await server.hook("PostToolUse")
        sent = await b.send("one", "the-letter")
        await server.call("comms_inbox", use("inbox"))
        card = await server.step("comms_message", letter, meta=use("send"))
        waiters = [server.start_hook("Stop", "--wait") for _ in range(2)]
        await asyncio.wait(
            [asyncio.create_task(ended(waiter)) for waiter in waiters],
            return_when=asyncio.FIRST_COMPLETED,
        )

        marks = {"CLAUDE_ENV_FILE": str(box.root / "marks")}
        await server.hook("SessionStart", session="two", session_title="reviewer", env=marks)
        assert [await ended(waiter) for waiter in waiters] == [0, 0]
        assert (box.root / "marks").read_text() == "export COMMS_AGENT=two\n"
        await shows(b, "one", presence="offline")
        await shows(b, "two", presence="online", name="reviewer")
        await reaches(b, sent, "stored")
        assert "CARD_VOID" in (await server.step("comms_message", letter, card)).content[0].text
        assert await server.call("comms_inbox") == "No messages."
    assert await c.take() == await c.requests() == []


async def test_a_card_goes_with_its_turn_and_does_not_block_the_next(box, join):
    b, letter = await join("b"), {"to": "b", "text": "the-letter"}
    async with serving(box, *CLAUDE, person=lambda message: ALLOW) as server:
        await server.hook("SessionStart")
        await server.step("comms_message", letter, meta=use("first"))
        await server.hook("UserPromptSubmit", prompt="another go")
        assert "Stored" in await server.call("comms_message", use("second"), **letter)
    assert len(await b.take()) == 1


async def test_only_a_persons_prompt_resets_the_loop_guard(box, join):
    b = await join("b")
    (box.home / "config.toml").write_text("loop_limit = 1\n")
    async with serving(box, *CODEX) as server:
        await server.tool_hook("UserPromptSubmit", prompt="hello")
        await b.send("one", "first")
        await server.call("comms_inbox", {"threadId": "one", "callId": "call"})
        await server.tool_hook("PostToolUse", tool_use_id="call")
        assert "loop guard" in (await server.tool_hook("Stop"))["systemMessage"]
        await b.send("one", "second")

        assert (await server.tool_hook("UserPromptSubmit", prompt=ONE))["decision"] == "block"
        by_the_model = {"threadId": "one", "callId": "call"}
        forged = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": "go on"}
        assert "no tool" in await server.call("comms_hook", by_the_model, **forged)
        await shows(b, "one", hold="loop_guard")
        assert notice(await server.tool_hook("UserPromptSubmit", prompt="go on")) == ONE


async def test_a_prompt_that_the_host_wrote_does_not_reset_the_loop_guard(box, join):
    b = await join("b")
    (box.home / "config.toml").write_text("loop_limit = 1\n")
    async with serving(box, *CLAUDE) as server:
        await server.hook("SessionStart")
        await b.send("one", "first")
        await server.call("comms_inbox")
        await shows(b, "one", hold="loop_guard")
        await server.hook("UserPromptSubmit", prompt="<task-notification>\n")
        await shows(b, "one", hold="loop_guard")


async def test_one_server_keeps_codex_sessions_apart_and_queues_a_wake_for_the_idle_one(box, join):
    b = await join("b")
    os.mkfifo(queued := box.root / "queued")
    (codex := box.cwd / "codex").write_text(f'#!/bin/sh\nprintf "%s|" "$@" > "{queued}"\n')
    codex.chmod(0o700)
    ends_left_threads(box)
    async with serving(box, *CODEX, env={"PATH": f"{box.cwd}:{os.defpath}"}) as server:
        await server.tool_hook("UserPromptSubmit", session="busy", prompt="work")
        await server.tool_hook("Stop", session="idle")
        for session in ("busy", "idle"):
            await b.send(session, f"for-{session}")
        assert await asyncio.to_thread(queued.read_text) == f"queue|--thread|idle|--message|{ONE}|"
        assert notice(await server.tool_hook("PostToolUse", session="busy")) == ONE
        mail = await server.call("comms_inbox", {"threadId": "idle"})
        assert "for-idle" in mail
        assert "for-busy" not in mail

        await server.hook("SessionEnd", session="idle")
        await shows(b, "idle", presence="offline")
        await shows(b, "busy", presence="online")


async def test_a_worker_acts_as_its_session_beside_the_receiver_and_is_never_woken(box, pair):
    a, b = pair
    worker = {"COMMS_WORKER": "a", "CLAUDE_ENV_FILE": str(box.root / "marks")}
    async with serving(box, *CLAUDE, env=worker) as server:
        await b.send("a", "the-letter")
        await server.hook("SessionStart")
        assert (box.root / "marks").read_text() == "export COMMS_AGENT=a\n"
        assert await ended(server.start_hook("Stop", "--wait")) == 0
        assert await server.hook("Stop", env={"CLAUDE_CODE_SESSION_ATTENDED": "0"}) == {}
        await server.call("comms_message", to="b", text="from-the-worker")
    assert [message.sender.id for message in await b.take()] == ["a"]
    assert [(peer.id, peer.kind) for peer in await b.peers(known=True)] == [("a", "python")]
    assert len(await a.take(wait=None)) == 1


async def test_hooks_reach_a_server_whose_home_is_too_long_for_a_socket_address(box):
    deep = {"COMMS_HOME": str(box.root / ("deep" * 30))}
    async with serving(box, *CLAUDE, env=deep) as server:
        await server.hook("SessionStart")
        assert "(id one)" in await server.call("comms_peers")


@pytest.mark.parametrize("payload", ["", "[]", "{", '{"hook_event_name": "Stop", "session_id": 1}'])
def test_bad_input_to_a_hook_is_named_and_never_blocks_the_host(box, payload):
    assert "session_id" in box.run(None, "hook", *CLAUDE, input=payload, status=1).stderr


def test_a_hook_with_no_server_says_nothing_starts_nothing_and_imports_little(box):
    event = '{"hook_event_name": "PostToolUse", "session_id": "one"}'
    argv = [sys.executable, "-X", "importtime", "-m", "comms.ui", "hook", *CLAUDE]
    done = subprocess.run(argv, input=event, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "comms.hosts.hooks.hook" in imported
    assert imported.isdisjoint({"asyncio", "mcp", "pydantic", "prompt_toolkit", "psutil"})
    assert done.stdout == ""
    assert not box.home.exists()


async def test_a_turn_has_quiet_mail_a_reminder_and_a_warning_and_shows_its_messages(box, join):
    b, headless = await join("b"), {"CLAUDE_CODE_SESSION_ATTENDED": "0"}
    box.run("b", "reserve", "plan.txt", "--why", "the-reason")
    async with serving(box, *CLAUDE, env=headless) as server:
        await server.hook("SessionStart")
        await b.send("one", "the-quiet-one", quiet=True)
        assert await server.hook("Stop") == {}
        assert notice(await server.hook("UserPromptSubmit", prompt="go")) == ONE

        edit = {"tool_name": "Edit", "tool_input": {"file_path": "plan.txt"}, "cwd": str(box.cwd)}
        refusal = (await server.hook("PreToolUse", **edit))["hookSpecificOutput"]
        assert refusal["permissionDecision"] == "deny"
        assert "the-reason" in refusal["permissionDecisionReason"]
        assert await server.hook("PreToolUse", **edit) == {}  # and so not "allow"

        asking = asyncio.create_task(b.ask("one", "╭ boss → one " * 9, timeout=3600))
        await shows(b, "one", waiting=2)
        await server.call("comms_inbox", use("inbox"))
        (shown,) = (await server.hook("PostToolUse", tool_use_id="inbox")).values()
        assert "│ the-quiet-one" in shown
        assert [line[:5] for line in shown.splitlines() if line[0] == "╭"] == ["╭ b →"] * 2
        reminder = await server.hook("Stop")
        assert reminder["decision"] == "block"
        assert "boss" not in reminder["reason"]
        assert await server.hook("Stop") == {}
        assert (await asking).reason == "unanswered"


async def test_an_ask_is_shown_once_even_if_its_call_is_stopped_or_goes_on(box, join):
    b = await join("b")
    async with serving(box, *CLAUDE) as server:
        await server.hook("SessionStart")
        await b.pair("one")

        async def ask(text):
            call = server.call("comms_ask", use(text), requests=[{"to": "b", "text": text}])
            return asyncio.create_task(call), (await b.take(wait=None))[0]

        stopped, _ = await ask("stopped")
        stopped.cancel()
        long, question = await ask("long")
        shown = (await server.hook("PostToolUse", tool_use_id="long"))["systemMessage"]
        assert shown.count("│ stopped") == shown.count("│ long") == 1
        await b.reply(question.respond_to, "the-answer")
        await long
        shown = (await server.hook("Stop"))["systemMessage"]
        assert (shown.count("│ the-answer"), shown.count("│ long")) == (1, 0)


async def test_only_clear_offers_to_continue_and_the_yes_brings_the_mail(box, join):
    b = await join("b")
    async with serving(box, *CLAUDE, person=lambda message: ALLOW) as server:
        await server.hook("SessionStart")
        await b.pair("one")
        await server.hook("SessionStart", session="two", source="clear")
        await b.send("one", "the-letter")
        prompted = await server.hook("UserPromptSubmit", session="two", prompt="go")
        assert list(prompted) == ["systemMessage"]
        assert "mail waits for" in prompted["systemMessage"]
        assert "the-letter" in await server.call("comms_inbox")

        await server.hook("SessionStart", session="three", source="fork")
        assert "(id three)" in await server.call("comms_peers")
        await shows(b, "one", presence="offline")


async def test_a_codex_thread_that_could_outlive_its_window_is_never_woken(box, join):
    b = await join("b")
    async with serving(box, *CODEX) as server:
        await server.tool_hook("Stop", session="kept")
        await b.pair("kept")
        await shows(b, "kept", wakes=False)
        ends_left_threads(box)
        await server.tool_hook("Stop", session="ended")
        await b.pair("ended")
        await shows(b, "ended", wakes=True)


async def test_a_shell_hook_starts_python_only_when_the_report_is_due(box, join):
    def reports():
        script = unless_due("PPID") + "echo python"
        return subprocess.run(
            ["sh", "-c", script], env=box.env, input=b"{}", capture_output=True
        ).stdout

    b = await join("b")
    async with serving(box, "--host", "gemini") as server:
        await server.hook("BeforeAgent", prompt="go")
        assert not reports()
        sent = await b.send("one", "the-letter")
        async with asyncio.timeout(PATIENCE):
            while not reports():
                await asyncio.sleep(0.01)
        assert notice(await server.hook("AfterTool", tool_name="glob")) == ONE
        assert not reports()

        await server.call("comms_inbox")
        await server.hook("AfterTool", tool_name="comms_inbox")
        assert reports()
        await server.hook("AfterTool", tool_name="glob")
        await reaches(b, sent, "admitted")
        assert not reports()


async def test_after_compaction_a_model_is_reminded_only_if_it_owes_something(box, join):
    b = await join("b")
    async with serving(box, *CLAUDE) as server:
        await server.hook("SessionStart")
        assert await server.hook("SessionStart", source="compact") == {}
        asking = asyncio.create_task(b.ask("one", "secret-text", timeout=3600))
        await shows(b, "one", waiting=1)
        await server.call("comms_inbox")
        words = notice(await server.hook("SessionStart", source="compact"))
        assert "comms_inspect" in words
        assert "secret" not in words

        await server.hook("PostCompact")
        assert notice(await server.hook("PostToolUse")) == words
        assert notice(await server.hook("PostToolUse")) is None
        asking.cancel()
