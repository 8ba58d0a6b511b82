"""Identity in Claude Code and Codex: kills, resumes, switches and subagents."""

from support.hosts import Call, Hold, Say, Shell, agents
from support.hosts.agents import Agent, ask, reader, send


def resumed(agent):
    again = Agent(agent.host, agent.host.tui(resume=agent.id, wait=False), agent.id)
    if agent.host.kind == "codex":  # it names its session only with the first prompt
        again.tui.wait_ready()
        again.tui.submit("I am back")
    return again


def test_a_killed_host_goes_offline_and_its_mail_waits_for_resume(agent, peer):
    agent.tui.kill()
    peer.sees(id=agent.id, presence="offline")
    assert peer.ask(agent.id, "anyone?").outcome == "unavailable"
    sent = peer.send(agent.id, "the-letter", subject="Hi")
    assert (sent.state, sent.presence) == ("stored", "offline")

    agent.model.script = reader()
    assert resumed(agent).finish("nothing more").count("the-letter") == 1
    peer.sees_state(sent, "admitted")


def test_mail_that_a_killed_host_took_but_never_answered_comes_again(agent, peer):
    reading = Hold()
    agent.model.queue(Call("comms_inbox"), reading)
    sent = peer.send(agent.id, "the-letter", subject="Hi")
    reading.wait()
    agent.tui.kill()
    peer.sees_state(sent, "stored")

    agent.model.script = reader()
    assert "(Redelivered.)\nthe-letter" in resumed(agent).finish("nothing more").results[-1].text


def test_a_reply_to_a_departed_asker_outlives_the_broker(agent, peer, box):
    agent.model.queue(ask("peer", timeout=600))
    agent.tui.submit("ask peer")
    question = peer.receive()
    agent.tui.kill()
    peer.sees(id=agent.id, presence="offline")
    peer.reply(question.respond_to, "the-answer")
    box.kill_broker()

    agent.model.script = reader()
    assert resumed(agent).finish("nothing more").count("the-answer") == 1


def test_an_idle_agent_still_wakes_after_the_broker_is_killed(agent, peer, box):
    box.kill_broker()
    agent.model.script = reader(str.upper)
    assert peer.ask(agent.id, "still-there", subject="Hi").reply.text == "STILL-THERE"


def test_quitting_takes_the_session_offline(agent, peer):
    agent.tui.quit()
    peer.sees(id=agent.id, presence="offline")


def test_a_fresh_session_after_clear_has_no_contacts_and_no_mail(agent, peer, box):
    (box.home / "config.toml").write_text('after_clear = "fresh"\n')
    peer.pause(session=agent.id)
    sent = peer.send(agent.id, "for-the-old-one")
    agent.tui.submit("/clear")
    agent.tui.wait_gone("end of hello")
    agent.tui.wait_ready()
    results = agent.prompt("look", Call("comms_peers"), Call("comms_inbox")).results
    new = agent.host.session_id("end of look")
    assert new != agent.id
    assert f"(id {new})." in results[0].text.partition("You are")[2].splitlines()[0]
    assert "peer (id peer): python, online, your first message needs approval" in results[0].text
    assert results[1].text.endswith("No messages.")
    assert peer.state(sent) == "stored"


def test_claude_code_follows_clear_and_resume_at_once(claude, peer, box):
    agent = agents.start(claude, peer)
    (box.home / "config.toml").write_text('after_clear = "fresh"\n')
    agent.tui.submit("/clear")
    peer.sees(id=agent.id, presence="offline")
    new = peer.sees(kind="claude", presence="online")
    peer.send(agent.id, "for-the-old-one", subject="Hi")
    assert new.id in agent.prompt("who", Shell("comms status --json")).results[0].text
    assert not claude.model.saw(agents.BELL)

    claude.model.script = reader()
    agent.tui.submit(f"/resume {agent.id}")
    assert "end of hello" in claude.model.wait("for-the-old-one")
    peer.sees(id=new.id, presence="offline")


def test_claude_code_is_present_under_its_title_before_any_prompt(claude, peer):
    claude.set_up().tui(args=["--name", "reviewer"])
    claude.model.script = reader(str.upper)
    peer.sees(name="reviewer", presence="online")
    assert peer.ask("reviewer", "ready?", subject="Hi").reply.text == "READY?"


def test_claude_codes_rename_names_the_session_by_the_next_prompt(claude, peer):
    agent = agents.start(claude, peer)
    agent.tui.submit("/rename reviewer")
    agent.tui.wait("renamed")
    agent.prompt("go on")
    peer.sees(id=agent.id, name="reviewer")


def test_a_person_names_a_codex_session_from_its_composer(codex, peer, box):
    (box.root / ".profile").write_text(f"PATH={box.env['PATH']}\n")  # it runs a login shell
    agent = agents.start(codex, peer)
    agent.tui.write("!comms name reviewer")
    agent.tui.wait("comms name reviewer")
    agent.tui.submit()
    peer.sees(id=agent.id, name="reviewer")


def test_a_claude_code_subagent_does_not_take_its_parents_mail(claude, peer):
    agent = agents.start(claude, peer)
    started = Hold(Call("comms_inbox"))
    parent = reader()

    def script(request):
        if "end of hello" in request:
            return parent(request)
        return Say("child done") if request.results else started

    claude.model.script = script
    task = {"description": "look", "prompt": "Look at the mail", "run_in_background": False}
    claude.model.queue(Call("Agent", task))
    agent.tui.submit("delegate")
    started.wait()
    peer.send(agent.id, "the-letter", subject="Hi")
    started.release()

    assert "end of hello" in claude.model.wait("the-letter")
    child = claude.model.wait("for its main agent")
    assert "end of hello" not in child
    assert agents.BELL not in child


def test_codex_without_trusted_hooks_has_the_tools_and_doctor_says_what_is_missing(
    codex, peer, box
):
    codex.trust_hooks = False
    codex.set_up()
    assert "not trusted yet" in box.run(None, "doctor", env=codex.env, status=1).stdout
    codex.model.queue(send("peer"))
    codex.headless("write to peer")
    assert "APPROVAL_REQUIRED" in codex.model.latest.results[0].text

    tui = codex.tui(wait=False)
    tui.wait("Trust all and continue")
    tui.press_until("Down", "› 2. Trust all")
    tui.press("Enter")
    tui.wait_ready()
    box.run(None, "doctor", env=codex.env)
    Agent(codex, tui, "").prompt("hello")
    peer.sees(kind="codex", presence="online", activity="idle")
