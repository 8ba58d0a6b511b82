"""Subagents, edited files and Esc in the hosts whose harness can script all three."""

import json

import pytest

from support.hosts import Call, Say, Shell, agents
from support.hosts.agents import ask, reader, send

pytestmark = pytest.mark.parametrize(
    "host", ["opencode", "copilot", "qwen", "gemini"], indirect=True
)


def test_a_subagent_speaks_as_the_session_but_takes_none_of_its_mail(host, peer):
    agent = agents.start(host, peer)
    main = reader()
    sent = []

    def subagent(request):
        done = len(request.results)
        if not sent:
            sent.append(peer.send(agent.id, "for-the-main-agent", subject="Hi"))
        steps = [Call("comms_inbox"), send("peer", "by-tool"), Shell("comms send peer by-shell")]
        if done < len(steps):
            return steps[done]
        assert "for-the-main-agent" not in request
        assert agents.BELL not in request
        if "complete_task" in request.tools:
            return Call("complete_task", {"result": {"response": "helped"}})
        return Say("helped")

    def script(request):
        return main(request) if "end of hello" in request else subagent(request)

    host.model.script = script
    host.model.queue(host.delegate("help me"))
    agent.tui.submit("delegate")
    for text in ("by-tool", "by-shell"):
        message = peer.receive()
        assert (message.text, message.sender.id) == (text, agent.id)
    assert "end of hello" in host.model.wait("for-the-main-agent")
    peer.sees_state(sent[0], "admitted")
    assert [each.id for each in peer.peers(known=True)] == [agent.id]


def test_a_reserved_file_warns_once_and_a_stopped_ask_gets_its_reply_later(box, host, peer):
    agent = agents.start(host, peer)
    box.run("peer", "reserve", "notes.txt")
    write = host.write(box.cwd / "notes.txt", "mine")
    assert "repeat the edit" in agent.prompt("write", write).results[-1].text
    assert not (box.cwd / "notes.txt").exists()
    agent.prompt("write again", write)
    assert (box.cwd / "notes.txt").read_text().strip() == "mine"

    host.model.queue(ask("peer", timeout=600))
    host.model.script = reader()
    agent.tui.submit("ask")
    question = peer.receive()
    host.interrupt(agent.tui)
    reports_esc = host.kind != "gemini"
    if reports_esc:
        peer.sees(id=agent.id, activity="idle")
    reply = peer.reply(question.respond_to, "late-answer")
    if not reports_esc:
        peer.sees_state(reply, "offered")  # to the call that nobody waits for
        agent.tui.submit("go on")
    peer.sees_state(reply, "admitted")
    assert json.dumps(host.model.wait("late-answer").body).count("late-answer") == 1

    if not reports_esc:  # the same, with the next prompt before the reply
        agent.finish("nothing more")
        host.model.queue(ask("peer", timeout=600))
        agent.tui.submit("ask again")
        question = peer.receive()
        host.interrupt(agent.tui)
        agent.prompt("never mind")
        peer.reply(question.respond_to, "later-answer")
        agent.tui.submit("and now")
        assert host.model.wait("later-answer").count("later-answer") == 1
