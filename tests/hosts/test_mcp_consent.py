"""In Claude Code and Codex, only a person's Yes lets text through."""

import os
import time

import pytest

from comms.hosts import registry
from support.hosts import Say, agents
from support.hosts.agents import ask, reader, send
from support.python import python_with


def nothing_came(peer):
    (agent,) = peer.peers(known=True)
    return peer.inspect().exchanges == [] and not agent.approved


@pytest.mark.parametrize("refusal", ["deny", "escape"])
def test_no_and_escape_approve_nothing_and_stick_until_the_next_prompt(mcp_host, peer, refusal):
    agent = agents.start(mcp_host, peer, paired=False)
    agent.model.queue(send("peer"), ask("peer"), Say("gave up"))
    agent.tui.submit("write to peer")
    if refusal == "deny":
        mcp_host.answer(agent.tui, yes=False)
    else:
        agent.tui.wait(mcp_host.card)
        agent.tui.press_until("Escape", lambda screen: mcp_host.card not in screen)
    first, retry = agent.finish("gave up").results
    assert "DECLINED" in first.text
    assert "declined" in retry.text
    assert nothing_came(peer)
    assert peer.requests() == []

    agent.model.queue(send("peer", "second-try"))
    agent.tui.submit("try again")
    mcp_host.answer(agent.tui, yes=True)
    assert peer.receive().text == "second-try"


def test_a_no_keeps_the_text_from_the_other_model(claude, codex, peer):
    asker, other = agents.start(claude, peer, False), agents.start(codex, peer, False)
    codex.model.script = reader()
    claude.model.queue(ask(other.id), Say("gave up"))
    asker.tui.submit("ask codex")
    claude.answer(asker.tui, yes=False)
    asker.finish("gave up")
    assert "No messages" in other.prompt("look", agents.Call("comms_inbox")).results[0].text
    assert not codex.model.saw("the-question")


@pytest.mark.parametrize("bypass", [False, True], ids=["default", "bypass"])
def test_a_headless_run_approves_nothing_and_leaves_a_request(mcp_host, peer, bypass):
    if bypass and mcp_host.kind == "claude" and os.geteuid() == 0:
        pytest.skip("Claude Code refuses its bypass mode to root")
    mcp_host.set_up().model.queue(send("peer"))
    mcp_host.headless("write to peer", bypass=bypass)
    assert "APPROVAL_REQUIRED" in mcp_host.model.latest.results[0].text
    assert nothing_came(peer)

    (card,) = peer.requests(human=True)
    assert peer.decide(card)
    assert peer.take() == []
    mcp_host.model.queue(send("peer", "once-approved"))
    mcp_host.headless("again", resume=mcp_host.session_id(), bypass=bypass)
    assert peer.receive().text == "once-approved"


def test_codex_in_bypass_mode_approves_nothing_and_leaves_a_request(codex, peer):
    agent = agents.start(codex, peer, paired=False, bypass=True)
    assert "approval_required" in agent.prompt("ask peer", ask("peer")).results[0].text
    assert nothing_came(peer)
    assert [card.requester.id for card in peer.requests()] == [agent.id]


@pytest.mark.skipif(os.geteuid() == 0, reason="Claude Code refuses its bypass mode to root")
def test_claude_code_in_bypass_mode_still_asks_its_person(claude, peer):
    agent = agents.start(claude, peer, paired=False, bypass=True)
    agent.model.queue(send("peer"), Say("gave up"))
    agent.tui.submit("write to peer")
    claude.answer(agent.tui, yes=False)
    assert "DECLINED" in agent.finish("gave up").results[0].text
    assert nothing_came(peer)


def test_the_card_shows_what_a_serve_peer_would_run(mcp_host, peer, box):
    box.start("upper", "serve", "--", "tr", "a-z", "A-Z")
    peer.sees(id="upper", presence="online")
    agent = agents.start(mcp_host, peer, paired=False, size=(80, 30))
    agent.model.queue(ask("upper"), Say("asked"))
    agent.tui.submit("ask upper")
    card = mcp_host.answer(agent.tui, yes=True)
    for part in ("contact upper?", "tr a-z A-Z", "Hi"):
        assert part in card
    assert "This message is sent" in card or registry.host(mcp_host.kind).card == "brief"
    assert "THE-QUESTION" in agent.finish("asked").results[0].text


def test_held_mail_reaches_no_model_and_both_people_can_tell(agent, peer):
    agent.model.script = reader()
    peer.revoke("peer", session=agent.id)
    assert peer.send(agent.id, "held-text").state == "held"
    agent.prompt("look", agents.Call("comms_inbox"), agents.Call("comms_inspect"))
    agent.tui.wait("mail is held for your approval")
    assert not agent.model.saw("held-text")
    assert not agent.model.saw(agents.BELL)

    peer.pair("peer", session=agent.id)
    agent.model.wait("held-text", role="tool")


def test_a_no_counts_on_a_card_that_claude_code_has_long_had_open(claude, peer, box):
    hasty = "import comms.hosts.mcp.calls as calls; calls.CARD_SECONDS = 0"
    python = python_with(box.root / "hasty", f"import sys\nif 'mcp' in sys.orig_argv: {hasty}")
    box.run(None, "setup", "claude", "--apply", env=claude.env, python=python)
    tui = claude.tui(env={"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "100"})
    agent = agents.Agent(claude, tui, "")
    agent.prompt("hello")
    claude.model.queue(send("peer"))
    tui.submit("write to peer")
    tui.wait(claude.card)
    time.sleep(0.5)  # past both of those times
    claude.answer(tui, yes=False)
    claude.model.wait("DECLINED")
    assert nothing_came(peer)
    assert peer.requests() == []
