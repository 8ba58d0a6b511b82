"""A day's use of Pi, Claude Code and Codex: reminders, quiet mail, /clear and a shared tree."""

import time

import pytest

from comms.hosts.codex import windows
from comms.protocol import reminders
from support.hosts import Call, Hold, Say, Shell, agents
from support.hosts.agents import Agent, reader, send
from support.hosts.pi import reply_with

REMINDER = reminders.words([]).partition(".")[0]
CLEAR = {"pi": "/new", "claude": "/clear", "codex": "/new"}


@pytest.fixture(params=list(CLEAR))
def agent(request, make_host, peer):
    return agents.start(make_host(request.param), peer)


def clear(agent):
    agent.tui.submit(CLEAR[agent.host.kind])
    agent.tui.wait_gone("end of hello")
    agent.tui.wait_ready()


@pytest.mark.ci
def test_an_ignored_ask_gets_one_reminder_and_then_its_asker_is_told(agent, peer):
    agent.model.script = reader()
    result = peer.ask(agent.id, "first-question", timeout=3600)
    assert (result.outcome, result.reason) == ("timeout", "unanswered")
    assert agent.finish("nothing more").count(REMINDER) == 1

    def heeds_the_reminder(request):
        if any(REMINDER in turn.text for turn in request.new):
            return reply_with("at-last")(request)
        return reader()(request)

    agent.model.script = heeds_the_reminder
    assert peer.ask(agent.id, "second-question", timeout=3600).reply.text == "at-last"
    peer.wait_idle(agent.id)
    assert agent.model.count(REMINDER) == 2


def test_quiet_mail_wakes_nobody_and_comes_with_the_next_turn(agent, peer):
    agent.model.script = reader()
    before = len(agent.model.requests)
    peer.send(agent.id, "quiet-letter", quiet=True)
    assert peer.wait_idle(agent.id).already
    agent.tui.submit("my-own-prompt")
    assert "my-own-prompt" in agent.model.wait("quiet-letter")
    assert "my-own-prompt" in agent.model.requests[before]


@pytest.mark.ci
def test_after_clear_one_card_hands_over_the_name_the_contacts_and_a_late_reply(agent, peer):
    name = peer.sees(id=agent.id).name
    agent.prompt("write", send("peer"))
    letter = peer.receive()
    clear(agent)
    agent.prompt("anew")  # Codex names its new thread only now
    peer.sees(id=agent.id, presence="away")

    agent.model.script = reader()
    if agent.host.kind != "pi":  # only Pi can open a dialog outside a tool call
        agent.model.queue(Call("comms_inbox"))
    peer.reply(letter.respond_to, "late-reply")
    if agent.host.kind != "pi":
        agent.tui.submit("anything?")
    agent.tui.wait(agent.host.card)
    assert not agent.model.saw("late-reply")
    assert name in agent.host.answer(agent.tui, yes=True)
    assert "end of hello" not in agent.model.wait("late-reply")
    agent.finish("nothing more")

    agent.model.script = lambda request: (
        reply_with("still-me")(request)
        if "are-you-there" in request.new[-1].text
        else reader()(request)
    )
    reply = peer.ask(name, "are-you-there").reply
    assert (reply.text, reply.sender.id) == ("still-me", agent.id)


def test_after_clear_a_no_leaves_the_contacts_and_the_mail_behind(agent, peer):
    name = peer.sees(id=agent.id).name
    clear(agent)
    agent.model.queue(Call("comms_peers"), Say("looked"))
    agent.tui.submit("look")
    agent.host.answer(agent.tui, yes=False)
    listed = agent.finish("looked").results[0].text
    assert f"You are {name} " in listed
    assert "needs approval" in listed
    assert peer.send(agent.id, "for-the-old-one").presence == "offline"
    assert not agent.model.saw("for-the-old-one")


def test_the_config_can_continue_after_clear_with_no_card(agent, peer, box):
    (box.home / "config.toml").write_text('after_clear = "continue"\n')
    clear(agent)
    agent.prompt("write", send("peer"))
    assert peer.receive().sender.id == agent.id


def test_optional_arguments_that_a_model_left_blank_count_as_absent(agent, peer):
    blank = {"respond_to": "", "subject": None, "refs": [], "corrects": ""}
    asking = Call("comms_ask", {"requests": [{"to": "peer", "text": "x", **blank}], "timeout": ""})
    agent.model.queue(Call("comms_inspect", {"page": "", "id": None, "requests": ""}), asking)
    agent.tui.submit("write")
    assert peer.receive().text == "x"
    assert "rror" not in agent.model.latest.results[0].text


def test_an_agent_is_warned_once_before_it_writes_a_reserved_file(agent, peer, box):
    box.run("peer", "reserve", "plan.txt", "--why", "the-reason")
    path = box.cwd / "plan.txt"
    patch = "*** Begin Patch\n*** Add File: plan.txt\n+mine\n*** End Patch"
    write = {
        "pi": Call("write", {"path": "plan.txt", "content": "mine\n"}),
        "claude": Call("Write", {"file_path": str(path), "content": "mine\n"}),
        "codex": Call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"}),
    }[agent.host.kind]
    assert "the-reason" in agent.prompt("write it", write).results[0].text
    assert not path.exists()
    agent.model.queue(write, Say("written"))
    agent.tui.submit("again")
    if agent.host.kind == "claude":  # its own question, which comms must not answer for the person
        agent.tui.wait("Do you want to create")
        agent.tui.press_until("Enter", lambda screen: "Do you want to create" not in screen)
    agent.finish("written")
    assert path.read_text() == "mine\n"


def test_codex_wakes_no_thread_that_its_window_has_left(codex, peer):
    agent = agents.start(codex, peer)
    clear(agent)
    peer.sees(id=agent.id, presence="offline")
    sent = peer.send(agent.id, "for-the-old-one")
    agent.prompt("anew")
    assert peer.state(sent) == "stored"
    assert not codex.model.saw(agents.BELL)


def test_under_codexs_daemon_each_window_has_its_own_scope_and_new_ends_a_thread(codex, peer, box):
    codex.daemon, codex.trust_hooks = True, False
    codex.tui().quit()  # so the daemon is older than comms' settings
    tui = codex.set_up().tui(wait=False)
    tui.wait("Trust all and continue")
    tui.press_until("Down", "› 2. Trust all")
    tui.press("Enter")
    tui.wait_ready()
    first = Agent(codex, tui, "")
    first.prompt("hello")
    first.id = codex.session_id("end of hello")
    name = peer.sees(id=first.id, presence="online").name

    clear(first)
    peer.sees(id=first.id, presence="offline")
    first.prompt("anew")
    anew = peer.sees(name=name, presence="online", id=codex.session_id("end of anew"))
    assert [each.name for each in peer.peers()] == [name]

    # In the same folder, so only the time of their last input tells the two windows apart.
    typed_at = time.monotonic()
    second = Agent(codex, codex.tui(env={"COMMS_SCOPE": "other"}), "")
    box.run("there", "name", "there", env={"COMMS_SCOPE": "other"})
    time.sleep(max(0, typed_at + windows.JUST_NOW - time.monotonic()))
    listed = second.prompt("look", Call("comms_peers")).results[0].text
    assert "there (id there)" in listed
    assert "(id peer)" not in listed

    # The daemon outlives a window, and finishes its turn.
    codex.model.queue(working := Hold(Shell("true")))
    first.tui.submit("work")
    working.wait()
    first.tui.kill()
    peer.send(anew.id, "with-no-screen")
    working.release()
    peer.sees(id=anew.id, presence="offline")
    assert not codex.model.saw(agents.BELL)
