"""Asking and answering from the real Pi, and who approves it."""

import asyncio
import json
import subprocess

import pytest

from support.clients import until
from support.hosts import Call, Hold, Say, Shell
from support.hosts.pi import ask, peer_when, reply_with
from support.sandbox import PATIENCE
from support.terminal import Terminal

SECRET = "unapproved-text"
SEND = Call("comms_message", {"to": "bob", "text": SECRET})


def test_one_pi_asks_another_after_one_approval(make_host):
    left, right = make_host("pi"), make_host("pi")
    left.model.queue(ask("reviewer", text="Safe to merge?\nSee the diff."), Say("left-done"))
    right.model.queue(reply_with("Ship it."), Say("right-done"))
    asker, reviewer = left.join("planner"), right.join("reviewer")
    asker.submit("Ask the reviewer")
    card = asker.wait(left.card)
    assert "Let planner contact reviewer?" in card
    assert "→ No" in card
    assert not right.model.requests

    left.answer(asker, yes=True)
    answered = left.model.wait("Ship it.", role="tool")
    assert "Peer reviewer replies" in answered.results[0].text
    assert "Peer planner asks" in right.model.requests[0]
    assert right.model.requests[0].count("Safe to merge?\nSee the diff.", "user") == 1
    assert "✓ reviewer replied · Ship it." in asker.wait("left-done")
    assert "│ Safe to merge?" in reviewer.wait("right-done")
    assert left.model.count("Ship it.") == 1


def test_a_shell_asks_pi_and_no_text_passes_through_a_shell(pi, box):
    text = "Run `touch made` or $(touch made)\u2028\x1b]0;title\x07?"
    pi.model.queue(reply_with("$(touch made) no"))
    tui = pi.join()
    (box.cwd / "question").write_text(text)
    shell = Terminal(box)
    shell.start("comms ask pi --file question")
    shell.wait("[y/N]")
    shell.press("y")
    assert shell.prompt() == 0
    assert "│ $(touch made) no" in shell.text
    assert text in pi.model.requests[0]
    tui.wait(r"\u2028\x1b]0;title\x07?")
    assert not (box.cwd / "made").exists()


@pytest.mark.parametrize("keys", [["Enter"], ["Escape"], [*"yes,just", "Enter"]], ids="".join)
async def test_no_escape_and_typing_approve_nothing(pi, join, keys):
    bob = await join("bob")
    pi.model.queue(SEND, SEND, Say("gave-up"))
    tui = pi.join()
    tui.submit("Tell bob")
    tui.wait(pi.card)
    tui.press(*keys)
    tui.wait("gave-up")  # so the retry showed no card
    assert [turn.text[:8] for turn in pi.model.latest.results] == ["DECLINED"] * 2
    assert not (await bob.inspect()).exchanges
    assert not (await bob.peers())[0].approved

    pi.model.queue(SEND)
    tui.submit("Tell him after all")
    pi.answer(tui, yes=True)
    assert [message.text for message in await bob.take(wait=PATIENCE)] == [SECRET]


async def test_a_headless_run_leaves_a_request_and_sends_nothing(pi, join):
    bob = await join("bob")
    pi.model.queue(SEND, Say("all-over"))
    assert pi.set_up().headless("Tell bob").stdout.strip() == "all-over"
    assert pi.model.latest.results[0].text.startswith("APPROVAL_REQUIRED")

    [request] = await bob.requests(human=True)
    assert await bob.decide(request)
    assert not (await bob.inspect()).exchanges
    pi.model.queue(SEND)
    pi.headless("Again", resume=pi.session_id())
    assert [message.text for message in await bob.take()] == [SECRET]


async def test_a_pi_inside_another_agent_shows_no_card(pi, join):
    await join("bob")
    pi.model.queue(SEND)
    pi.join(env={"COMMS_AGENT": "outer"}).submit("Tell bob")
    assert pi.model.wait("APPROVAL_REQUIRED", role="tool")


async def test_an_rpc_client_answers_the_card(pi, join):
    bob = await join("bob")
    pi.model.queue(SEND)
    rpc = pi.set_up().spawn("--mode", "rpc", stdin=subprocess.PIPE)
    print(json.dumps({"type": "prompt", "message": "Tell bob"}), file=rpc.stdin, flush=True)
    card = next(event for event in map(json.loads, rpc.stdout) if event.get("method") == "select")
    assert card["options"] == ["No", pi.card]
    assert SECRET in card["title"]
    assert "\x1b" not in card["title"]
    answer = {"type": "extension_ui_response", "id": card["id"], "value": pi.card}
    print(json.dumps(answer), file=rpc.stdin, flush=True)
    assert [message.text for message in await bob.take(wait=PATIENCE)] == [SECRET]


async def test_cards_come_one_at_a_time_and_go_when_answered_elsewhere(pi, join):
    bob, eve = await join("bob"), await join("eve")
    pi.model.queue([SEND, Call("comms_message", {"to": "eve", "text": "to-eve"})], Say("all-over"))
    tui = pi.join()
    tui.submit("Tell both")
    assert "contact eve?" not in tui.wait("contact bob?")
    await bob.pair("pi")
    tui.wait("contact eve?")
    pi.answer(tui, yes=False)
    tui.wait("all-over")
    assert [turn.text[:6] for turn in pi.model.latest.results] == ["Stored", "DECLIN"]
    assert not await eve.take()


async def test_the_card_shows_the_command_that_a_peer_will_run(pi, join, box):
    box.start("upper", "serve", "--", "tr", "a-z", "A-Z")
    await peer_when(await join("bob"), "upper", presence="online")
    pi.model.queue(ask("upper", text="shout " * 100))
    tui = pi.join(size=(80, 24))
    tui.submit("Ask upper")
    card = pi.answer(tui, yes=True)
    assert "Let pi contact upper?" in card
    assert "Runs  tr a-z A-Z" in card
    assert pi.model.wait("SHOUT SHOUT", role="tool")


async def test_parallel_asks_have_three_outcomes(pi, join, box):
    bob, silent = await join("bob"), await join("silent")
    leaver = box.start("leaver", "serve", "--", "sleep", "600")
    await peer_when(bob, "leaver", presence="online")
    tui = pi.join()
    for name in ("bob", "silent", "leaver"):
        await bob.pair("pi", session=name)
    pi.model.queue([ask("bob", "leaver"), ask("silent", timeout=0.5)], Say("all-over"))
    tui.submit("Ask all")
    [question] = await bob.take(wait=PATIENCE)
    await bob.reply(question.respond_to, "answer-1")
    await peer_when(bob, "leaver", waiting=1)
    leaver.terminate()
    screen = tui.wait("all-over")
    for line in ("✓ bob replied", "✗ leaver unavailable", "✗ silent timeout"):
        assert line in screen
    for text in ("answer-1", "leaver: unavailable", "silent: timeout"):
        assert pi.model.count(text, "tool") == 1

    [late] = await silent.take()
    await silent.reply(late.respond_to, "late-answer")
    assert pi.model.wait("late-answer").count("late-answer", "user") == 1


@pytest.mark.parametrize("ring", [["bob"], ["eve", "bob"]], ids=["two", "three"])
async def test_an_ask_that_would_close_a_ring_returns_at_once(pi, join, ring):
    agents = [await join(name, agent=True) for name in ring]
    pi.model.queue(hold := Hold(ask(ring[0], timeout=600)), reply_with("yours-first"))
    pi.join()
    async with asyncio.TaskGroup() as group:
        for agent, asked in zip(agents, [*ring[1:], "pi"], strict=True):
            await agent.pair("pi")
            waiting = group.create_task(agent.ask(asked, "Mine first?", timeout=PATIENCE))
            await peer_when(agent, asked, waiting=1)
        hold.release()
        assert (await waiting).reply.text == "yours-first"
        await agents[0].pause()  # ends the one ask that is left
    [result] = pi.model.requests[1].results
    assert "would_deadlock" in result.text
    assert " → ".join(["pi", *ring, "pi"]) in result.text


async def test_a_card_waits_for_the_inspector_and_outlives_the_broker(pi, join, box):
    bob = await join("bob")
    pi.model.queue(hold := Hold(SEND))
    tui = pi.join()
    tui.submit("Tell bob")
    hold.wait()
    tui.submit("/comms inspect")
    tui.wait("q quit")
    hold.release()
    await until(bob, lambda status: status.requests)
    tui.press("Down", "Enter")
    before = (await bob.requests())[0].id
    box.kill_broker()
    await until(bob, lambda status: status.requests)
    assert (await bob.requests())[0].id != before
    tui.press("q")
    pi.answer(tui, yes=True)
    pi.model.wait("Stored for bob")
    assert [message.text for message in await bob.take()] == [SECRET]


async def test_a_card_leaves_the_draft_as_it_was(pi, join):
    await join("bob")
    pi.model.queue(hold := Hold(SEND), Say("all-over"))
    tui = pi.join()
    tui.submit("Tell bob")
    hold.wait()
    tui.type("half a thought")
    hold.release()
    pi.answer(tui, yes=True)
    tui.wait("all-over")
    assert tui.draft == "half a thought"


async def test_bad_arguments_reach_the_model_and_the_screen_as_errors(pi):
    pi.model.queue(
        Call("comms_message", {"to": "bob", "text": "x", "urgent": True}),
        Call("comms_ask", {"timeout": 1}),
        Say("all-over"),
    )
    tui = pi.join()
    tui.submit("Try")
    screen = tui.wait("all-over")
    unknown, missing = pi.model.latest.results
    assert unknown.text.startswith("BAD_INPUT")
    assert "urgent" in unknown.text
    assert "requests: missing" in missing.text
    assert "(BAD_INPUT)" in screen
    assert "requests: missing" in screen


async def test_the_agents_shell_acts_as_its_session_with_no_human(pi, join):
    bob = await join("bob")
    await join("eve")
    tui = pi.join()
    await bob.pair("pi")
    pi.model.queue(Shell("comms send bob from-the-shell; comms approve eve; comms send eve hi"))
    tui.submit("Use the shell")
    result = pi.model.wait(lambda request: request.results).results[0].text
    assert "HUMAN_REQUIRED" in result
    assert "APPROVAL_REQUIRED" in result
    [message] = await bob.take()
    assert message.sender.id == pi.session_id()
    tui.wait("1 request: /comms approve")


async def test_a_worker_has_the_tools_of_its_session_and_takes_no_mail(pi, join):
    bob, supervisor = await join("bob"), await join("w-1")
    await bob.pair("w-1")
    await bob.send("w-1", "for-the-supervisor")
    pi.model.queue(ask("bob"), Shell("echo as-$COMMS_AGENT"))
    run = pi.set_up().start("Work", env={"COMMS_WORKER": "w-1"})
    [question] = await bob.take(wait=PATIENCE)
    assert question.sender.id == "w-1"
    await bob.reply(question.respond_to, "answer-1")
    assert await asyncio.to_thread(run.wait, PATIENCE) == 0
    assert "answer-1" in pi.model.latest
    assert "as-w-1" in pi.model.latest
    assert not pi.model.saw("for-the-supervisor")
    assert [message.text for message in await supervisor.take()] == ["for-the-supervisor"]
    assert [peer.id for peer in await bob.peers(known=True)] == ["w-1"]


async def test_a_reply_handed_to_a_script_does_not_come_again(pi, join):
    bob = await join("bob")
    tui = pi.join(args=["--tools", "codemode,comms_ask"])
    await bob.pair("pi")
    code = 'return await tools.comms_ask({requests: [{to: "bob", text: "question-1"}]})'
    pi.model.queue(Call("codemode", {"code": code}), Say("all-over"))
    tui.submit("Script it")
    [question] = await bob.take(wait=PATIENCE)
    await bob.reply(question.respond_to, "answer-1")
    tui.wait("all-over")
    await bob.send("pi", "next-mail")
    assert pi.model.wait("next-mail").count("answer-1") == 1
