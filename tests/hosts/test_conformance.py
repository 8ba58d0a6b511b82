"""What every host has to do, with the real program and a scripted model.

Where hosts differ, a test reads the host's description, from which the table in
docs/guides/hosts.md is drawn, and checks what that claims. A start takes seconds, so each test is a
whole scene.
"""

import contextlib
import json
import os
import re
import time

import pytest

from comms.agent import wording
from comms.hosts import registry
from support.hosts import HOSTS, Call, Hold, Say, Shell, agents
from support.hosts.agents import ask, reader, send
from support.hosts.peers import answering
from support.hosts.pi import handle_in
from support.python import python_with
from support.sandbox import PATIENCE

pytestmark = pytest.mark.parametrize("host", HOSTS, indirect=True)

# In the forms that Qwen Code and OpenCode 2 insist on.
SUMMARY = "<state_snapshot>\n## Objective\nA summary.\n</state_snapshot>"


@pytest.fixture
def claims(host):
    return registry.host(host.kind)


def let_mail_in(agent, claims):
    """A host that cannot be woken reads at its next turn, so its person starts one."""
    if claims.wake == "none":
        agent.tui.submit("look around")


def last_result(request):
    return request.results[-1].text


@pytest.mark.ci
def test_an_agent_and_a_peer_ask_each_other_once_a_person_has_approved(box, host, claims, peer):
    tui = host.set_up().tui()
    if claims.listed_from_start:
        peer.sees(kind=host.kind, presence="online")
    agent = agents.Agent(host, tui, "")
    request = agent.prompt("hello", Call("comms_peers"), Call("comms_inspect"))
    agent.id = host.session_id("end of hello")
    assert "needs approval" in request.results[0].text
    inbox = {"comms_inbox"} if claims.adapter == "mcp" else set()
    assert {"comms_peers", "comms_message", "comms_ask", "comms_inspect"} | inbox == {
        name for name in request.tools if name.startswith("comms_")
    }
    listed = peer.sees(id=agent.id, kind=host.kind, presence="online", activity="idle")
    assert listed.wakes == (claims.wake != "none")
    box.run("stranger", "send", agent.id, "unapproved-words", status=3)

    if claims.card == "none":
        assert "comms approve" in last_result(agent.prompt("first try", ask("peer")))
        (waiting,) = [card for card in peer.requests(human=True) if card.requester.id == agent.id]
        assert peer.decide(waiting)
        host.model.queue(ask("peer"), Say("got it"))
        tui.submit("second try")
    else:
        host.model.queue(ask("peer", "refused-question"), Say("gave up"))
        tui.submit("first try")
        host.answer(tui, yes=False)
        assert "declined" in last_result(agent.finish("gave up"))
        host.model.queue(ask("peer"), Say("got it"))
        tui.submit("second try")
        card = host.answer(tui, yes=True)
        assert claims.card != "whole" or "the-question" in card
    question = peer.receive()
    assert (question.text, question.sender.id) == ("the-question", agent.id)
    reply = peer.reply(question.respond_to, "the-answer")
    tui.wait(re.compile("[│·] the-answer"))
    request = agent.finish("got it")
    assert "the-answer" in last_result(request)
    assert request.count("the-answer") == 1
    peer.sees_state(reply, "admitted")

    host.model.script = answering(str.upper)
    asking = box.start("peer", "ask", agent.id, "and-yours?")
    if claims.wake == "none":
        peer.sees(id=agent.id, waiting=1)
    let_mail_in(agent, claims)
    out, err = asking.communicate(timeout=PATIENCE)
    assert out.strip() == "AND-YOURS?", (err, tui.screen())
    assert not host.model.saw("unapproved-words")


def test_mail_comes_between_tools_and_leaves_the_draft_alone(box, host, claims, peer):
    agent = agents.start(host, peer)
    model, tui = host.model, agent.tui
    model.script = reader()

    os.mkfifo(box.cwd / "gate")
    model.queue(Shell("cat gate"))
    tui.submit("work")
    longest = "a" * 70 + "\n"
    text = "while-busy\n" + longest * ((claims.budget - 600) // len(longest)) + "the-very-end"
    with once_read(box.cwd / "gate") as gate:
        peer.sees(id=agent.id, activity="busy")
        busy = peer.send(agent.id, text)
        gate.write("tool-done")
    request = model.wait("the-very-end")
    assert text in request
    assert "tool-done" in request.results[0].text
    peer.sees_state(busy, "admitted")
    agent.finish("nothing more")
    peer.sees(id=agent.id, activity="idle")

    tui.type("half a thought")
    before = len(model.requests)
    idle = peer.send(agent.id, "while-typing", subject="Hi")
    if claims.wake != "none" and not claims.waits_for_draft:
        peer.sees_state(idle, "admitted")
        tui.wait_idle()
    else:
        with pytest.raises(AssertionError, match="none of 0 requests"):
            model.wait(lambda request: True, since=before, timeout=3)
    tui.wait(lambda screen: tui.draft == "half a thought")
    assert not model.saw("half a thought")
    tui.press(*["BSpace"] * len("half a thought"))
    tui.wait(lambda screen: not tui.draft)
    let_mail_in(agent, claims)
    peer.sees_state(idle, "admitted")
    assert model.count("while-typing") == 1


def once_read(fifo):
    """Open a named pipe as soon as a tool reads from it."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            return open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "w")
        time.sleep(0.05)
    raise AssertionError("the tool never ran")


@pytest.mark.ci
def test_only_a_person_approves_and_a_revoked_peer_reaches_no_model(box, host, claims, peer):
    host.set_up()
    host.model.queue(send("peer", "from-headless"), Say("ran"))
    host.headless("go", bypass=True)
    assert "comms approve" in last_result(host.model.latest)

    agent = agents.start(host, peer, paired=False, bypass=True)
    host.model.queue(send("peer", "from-bypass"), Say("tried"))
    agent.tui.submit("write to the peer")
    if claims.card != "none" and claims.asks_in_bypass:
        host.answer(agent.tui, yes=False)
        assert "declined" in last_result(agent.finish("tried")).lower()
    else:
        assert "comms approve" in last_result(agent.finish("tried"))
    request = agent.prompt("by the shell", Shell("comms approve peer; comms send peer by-shell"))
    assert "comms approve" in last_result(request)
    assert not any(each.approved for each in peer.peers(known=True))
    assert peer.status().session.waiting == 0

    peer.pair(agent.id)
    agent.prompt("as yourself", Shell("comms send peer from-shell; comms revoke peer"))
    message = peer.receive()
    assert (message.text, message.sender.id) == ("from-shell", agent.id)
    held = peer.send(agent.id, "revoked-words", subject="revoked-subject")
    assert held.state == "held"
    looks = [Call("comms_inbox")] if claims.adapter == "mcp" else []
    agent.prompt("look", *looks, Call("comms_inspect"), Shell("comms inbox; comms inspect"))
    assert not host.model.saw("revoked-words")
    assert not host.model.saw("revoked-subject")


def test_a_killed_host_resumes_with_its_contacts_and_mail(host, claims, peer):
    agent = agents.start(host, peer)
    agent.tui.kill()
    peer.sees(id=agent.id, presence="offline")
    message = peer.send(agent.id, "while-dead", subject="Hi")

    host.model.script = answering(str.upper)
    agent.tui = host.tui(resume=agent.id)
    if not (claims.listed_from_start and claims.wake != "none"):
        agent.tui.submit("back again")
    assert peer.receive().text == "WHILE-DEAD"
    peer.sees_state(message, "admitted")
    assert host.model.count("while-dead") == 1
    assert host.model.count("end of hello", role="assistant") == 1
    agent.finish("nothing more")
    agent.tui.quit()
    peer.sees(id=agent.id, presence="offline")


def test_a_cleared_session_keeps_its_name_and_a_fork_inherits_nothing(box, host, claims, peer):
    (box.home / "config.toml").write_text('after_clear = "continue"\n')
    agent = agents.start(host, peer, bypass=True)  # a sandboxed shell cannot reach the broker
    agent.prompt("name yourself", Shell("comms name keeper"))
    host.clear(agent.tui)
    request = agent.prompt("afresh", send("peer", "by-tool"), Shell("comms send peer by-shell"))
    assert "end of hello" not in request
    assert host.session_id("end of afresh") != agent.id
    for text in ("by-tool", "by-shell"):
        message = peer.receive()
        assert (message.text, message.sender.id, message.sender.name) == (text, agent.id, "keeper")

    if host.forks:
        agent.tui = host.fork(agent.tui)
        request = agent.prompt("forked", Shell("comms send peer by-fork"))
        assert "by-tool" in json.dumps(request.body)
        assert "comms approve" in last_result(request)
        assert not peer.sees(id=host.session_id("end of forked"), presence="online").approved


def test_an_ask_that_is_read_and_ignored_gets_one_reminder(box, host, claims, peer):
    agent = agents.start(host, peer)
    host.model.script = reader()
    asking = box.start("peer", "ask", agent.id, "please-answer", "--timeout", "10m", "--json")
    if claims.wake == "none":
        peer.sees(id=agent.id, waiting=1)
    let_mail_in(agent, claims)
    host.model.wait("please-answer")
    (result,) = json.loads(asking.communicate(timeout=PATIENCE)[0])["results"]
    assert (result["outcome"], result["reason"]) == ("timeout", "unanswered")
    assert host.model.count(wording.reminder([handle_in(host.model.latest)])) == 1


def test_an_ordinary_tool_call_starts_no_python(box, host, peer):
    starts = box.root / "starts"
    python = python_with(box.root / "counted", f"open({str(starts)!r}, 'a').write('.')")
    box.run(None, "setup", host.kind, "--apply", env=host.env, python=python)
    before, after = Hold(Shell("echo 1")), Hold()
    host.model.queue(Shell("echo 0"), before, Shell("echo 2"), after)
    host.start("work", bypass=True)
    before.wait()
    count = starts.read_text()
    before.release()
    after.wait()
    assert starts.read_text() == count != ""


def test_after_compaction_the_model_is_reminded_of_its_open_work(host, peer):
    if not host.compacted:
        pytest.skip("it does not report compaction")
    if host.kind == "pi":
        host.configure(compaction={"keepRecentTokens": 1})
    agent = agents.start(host, peer, bypass=True)
    agent.prompt("add", Shell("comms task add the-title"))
    host.model.script = lambda request: Say(SUMMARY)
    agent.tui.submit(host.compact_command)
    agent.tui.wait(host.compacted)
    agent.tui.wait_idle()
    assert agent.prompt("go on").count("Call comms_inspect with no arguments") == 1
