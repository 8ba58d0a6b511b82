"""OpenCode, Copilot CLI, Qwen Code and Gemini CLI, beyond the conformance suite."""

import json
import sys
import time

import pytest

from comms.hosts import registry
from support.hosts import Call, Say, Shell, agents, processes
from support.hosts.agents import ask, reader, send
from support.hosts.peers import answering

each_host = pytest.mark.parametrize(
    "host", ["opencode", "opencode2", "copilot", "qwen", "gemini"], indirect=True
)


@each_host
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


@each_host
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


@each_host
def test_doctor_tries_the_host_which_still_runs_once_comms_is_gone(box, host):
    host.set_up()
    checks = box.json(None, "doctor", env=host.env, status=None)["checks"]
    ours = [check for check in checks if check["subject"] == registry.host(host.kind).title]
    assert [check["ok"] for check in ours] == [True]
    assert ours[0]["tried"]  # and so it is a version that the description names as tested

    for path in host.config.glob("**/comms/**/*.*js*"):
        path.write_text(path.read_text().replace(sys.executable, "/gone/python"))
    host.model.queue(Shell("expr 6000 + 7"), Say("all the same"))
    assert "all the same" in host.headless("go", bypass=True).stdout
    assert "6007" in host.model.latest
    assert "comms_peers" not in host.model.latest.tools


@pytest.mark.parametrize("host", ["opencode", "opencode2"], indirect=True)
def test_opencode_waits_past_a_minute_and_a_wake_keeps_its_agent(box, host, peer):
    agent = agents.start(host, peer)
    agent.tui.press_until("BTab", "Plan · scripted fake")
    host.model.queue(ask("peer", timeout=600), Say("got it"))
    agent.tui.submit("ask")
    question = peer.receive()
    time.sleep(65)  # its own MCP client gives up at 60 s
    peer.reply(question.respond_to, "slow-answer")
    assert "slow-answer" in agent.finish("got it").results[-1].text

    peer.sees(id=agent.id, activity="idle")
    processes.kill([each for each in processes.working_in(box.cwd) if "mcp" in each.cmdline()])
    host.model.script = answering(str.upper)
    peer.send(agent.id, "after-the-crash")
    assert peer.receive().text == "AFTER-THE-CRASH"
    agent.finish("nothing more")
    assert "Build ·" not in agent.tui.screen().partition("got it")[2]


@pytest.mark.parametrize("host", ["copilot"], indirect=True)
def test_copilot_asks_once_for_the_extension_and_autopilot_approves_nothing(host, peer):
    (host.config / "permissions-config.json").unlink()
    tui = host.set_up().tui(wait=False)
    tui.wait("wants elevated permissions")
    tui.press_until("Down", "❯ 2. Yes, and always")
    tui.press_until("Enter", "comms is ready.")
    peer.sees(kind="copilot", presence="online")
    tui.close()

    tui = host.tui(args=["--autopilot", "--max-autopilot-continues", "0"], bypass=True)
    host.model.queue(send("peer"), Say("tried"))
    tui.submit("go")
    if host.card in tui.wait(lambda screen: host.card in screen or "tried" in screen):
        host.answer(tui, yes=False)
    tui.wait("tried")
    assert not any(each.approved for each in peer.peers(known=True))


@pytest.mark.parametrize("host", ["opencode", "opencode2", "copilot"], indirect=True)
def test_after_a_clear_the_hosts_own_dialog_asks_whether_to_continue(host, peer):
    agent = agents.start(host, peer)
    host.clear(agent.tui)
    host.model.queue(send("peer"), Say("sent"))
    agent.tui.submit("go")
    assert "ontinue" in host.answer(agent.tui, yes=True)
    assert peer.receive().sender.id == agent.id


@pytest.mark.parametrize("host", ["opencode2"], indirect=True)
def test_screens_that_share_opencodes_server_each_have_their_own_scope(box, host, peer):
    first = agents.start(host, peer)
    box.run("there", "name", "there", env={"COMMS_SCOPE": "other"})
    second = agents.Agent(host, host.tui(env={"COMMS_SCOPE": "other"}), "")
    listed = second.prompt("look", Call("comms_peers")).results[0].text
    assert "there" in listed
    assert "peer" not in listed.replace("peers", "")

    first.tui.quit()  # the server goes on
    peer.sees(id=first.id, presence="offline")
    assert second.prompt("again", Call("comms_peers")).results[-1].text == listed
