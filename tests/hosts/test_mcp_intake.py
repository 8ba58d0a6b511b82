"""When mail enters Claude Code and Codex, and that it enters once."""

from support.hosts import Call, Hold, Say, agents
from support.hosts.agents import BELL, ask, reader, send
from support.hosts.pi import gated


def test_an_idle_agent_wakes_to_a_bell_and_its_draft_is_untouched(agent, peer):
    agent.model.script = reader()
    agent.tui.type("half a thought")
    peer.rename("secret-name")
    sent = peer.send(agent.id, "secret-text", subject="secret-subject")

    assert "secret-" not in agent.model.wait("comms: 1 peer message waiting")
    request = agent.finish("nothing more")
    for part in ("secret-name", "secret-subject", "secret-text"):
        assert request.count(part) == request.count(part, "tool") == 1
    peer.sees_state(sent, "admitted")
    assert agent.tui.draft == "half a thought"
    assert not agent.model.saw("half a thought")


def test_a_busy_agent_gets_mail_at_its_next_boundary_with_its_tool_uninterrupted(agent, peer, box):
    tool, finish_tool = gated(box)
    agent.model.queue(tool)
    agent.model.script = reader()
    agent.tui.submit("the-work")
    agent.model.wait("the-work")
    peer.sees(id=agent.id, activity="busy")
    before = len(agent.model.requests)
    peer.send(agent.id, "first-letter", subject="Hi")
    peer.send(agent.id, "second-letter", subject="Hi")
    finish_tool()

    request = agent.finish("nothing more")
    boundary = agent.model.requests[before]
    assert "tool-done" in boundary.results[0].text
    assert BELL in boundary
    batch = request.results[1].text
    assert 0 < batch.index("first-letter") < batch.index("second-letter")
    peer.sees(id=agent.id, activity="idle", tool=None, waiting=0)


def test_mail_that_comes_during_another_delivery_arrives_unprompted(agent, peer):
    reading = Hold(Say("read the first"))
    agent.model.queue(Call("comms_inbox"), reading)
    agent.model.script = reader()
    first = peer.send(agent.id, "first-letter", subject="Hi")
    reading.wait()
    assert peer.state(first) == "offered"
    second = peer.send(agent.id, "second-letter", subject="Hi")
    reading.release()

    request = agent.model.wait("second-letter")
    assert request.count("first-letter") == request.count("second-letter") == 1
    peer.sees_state(second, "admitted")


def test_mail_still_waits_when_the_model_ignores_the_bell(agent, peer):
    agent.model.queue(Say("not now"))
    sent = peer.send(agent.id, "the-letter", subject="Hi")
    assert agent.finish("not now").count(BELL) == 1
    assert peer.state(sent) == "stored"

    agent.model.script = reader()
    agent.tui.submit("anything new?")
    assert agent.finish("nothing more").count("the-letter") == 1


def test_pause_holds_the_wake_and_resume_rings_it(agent, peer):
    agent.model.script = reader()
    peer.pause(session=agent.id)
    peer.send(agent.id, "the-letter", subject="Hi")
    assert "paused" in agent.prompt("look", Call("comms_inbox")).results[0].text
    assert not agent.model.saw(BELL)
    peer.resume(session=agent.id)
    agent.model.wait("the-letter")


def test_the_reply_to_an_aborted_ask_is_seen_exactly_once(agent, peer):
    agent.model.queue(ask("peer", timeout=600))
    agent.model.script = reader()
    agent.tui.submit("ask peer")
    question = peer.receive()
    agent.tui.escape()
    peer.sees(id=agent.id, activity="idle")
    agent.tui.wait_idle()
    reply = peer.reply(question.respond_to, "the-answer")
    if agent.host.kind == "codex":  # it starts no queued turn after Esc
        agent.tui.submit("go on")

    agent.finish("nothing more")
    peer.sees_state(reply, "admitted")
    assert agent.prompt("look", Call("comms_inbox")).count("the-answer") == 1


def test_a_reply_is_not_repeated_when_escape_stops_the_turn_that_got_it(agent, peer):
    reading = Hold()
    agent.model.queue(ask("peer"), reading)
    agent.tui.submit("ask peer")
    reply = peer.reply(peer.receive().respond_to, "the-answer")
    reading.wait()
    agent.tui.escape()
    agent.tui.wait_idle()
    assert peer.state(reply) == "offered"

    assert agent.prompt("look", Call("comms_inbox")).count("the-answer") == 1
    assert peer.state(reply) == "admitted"


def test_parallel_asks_each_have_their_own_outcome(agent, peer, wire):
    others = {name: wire() for name in ("leaver", "silent")}
    for name, connection in others.items():
        connection.hello(name, receiver=True)
        peer.pair(name, session=agent.id)
    requests = [{"to": to, "text": "the-question"} for to in ("peer", "leaver", "silent")]
    agent.model.queue(Call("comms_ask", {"requests": requests, "timeout": 8}), Say("asked all"))
    agent.tui.submit("ask all")
    peer.reply(peer.receive().respond_to, "the-answer")
    others["leaver"].close()
    result = agent.finish("asked all").results[0].text
    for outcome in ("the-answer", "leaver: unavailable", "silent: timeout"):
        assert outcome in result


def test_the_loop_guard_stops_two_polite_agents_and_tells_the_person(claude, codex, peer, box):
    (box.home / "config.toml").write_text("loop_limit = 2\n")
    first, second = agents.start(claude, peer), agents.start(codex, peer)
    peer.pair(second.id, session=first.id)
    claude.model.script = codex.model.script = reader(lambda text: "thank-you")
    first.prompt("thank codex", send(second.id, "thank-you"))

    second.tui.wait("the loop guard stopped")
    first.tui.wait("the loop guard stopped")
    peer.sees(id=second.id, hold="loop_guard", waiting=1, activity="idle")
    peer.sees(id=first.id, hold="loop_guard", waiting=0, activity="idle")
    assert codex.model.count("] Peer ", "tool") == claude.model.count("] Peer ", "tool") == 2

    second.tui.submit("go on")
    codex.model.wait(lambda request: request.count("] Peer ", "tool") == 3)


def test_codex_runs_no_turn_for_a_wake_whose_mail_has_gone(codex, peer):
    agent = agents.start(codex, peer)
    codex.run("queue", "--thread", agent.id, "--message", f"comms: 1 peer message {BELL}")
    agent.tui.wait("no longer waits")
    assert not codex.model.saw(BELL)

    codex.model.script = reader()
    peer.send(agent.id, "the-letter")
    codex.model.wait("the-letter")


def test_an_ask_that_claude_code_moves_to_the_background_is_answered_once(claude, peer):
    agent = agents.start(claude, peer, env={"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "1000"})
    agent.prompt("ask peer", ask("peer"))
    reply = peer.reply(peer.receive().respond_to, "the-answer")
    claude.model.wait("the-answer")
    peer.sees_state(reply, "admitted")
    assert agent.prompt("look", Call("comms_inbox")).count("the-answer") == 1
