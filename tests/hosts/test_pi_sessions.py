"""New, resume, fork, reload, compaction and kills in the real Pi."""

import re

import psutil
import pytest

from support.hosts import Call, Hold, Say, Shell
from support.hosts.pi import ask, peer_when, state_when
from support.sandbox import PATIENCE


@pytest.fixture
async def bob(join):
    return await join("bob")


@pytest.fixture
async def tui(pi, bob):
    """A Pi called `pi`, which is a contact of bob's and has a saved conversation."""
    pi.configure(compaction={"keepRecentTokens": 1})
    pi.model.queue(Say("hello-back"))
    tui = pi.join()
    await bob.pair("pi")
    tui.submit("Hello")
    tui.wait("hello-back")
    tui.wait_idle()
    return tui


def child_of(tui):
    [child] = [p for p in psutil.Process(tui.pid).children() if "comms.ui" in p.cmdline()]
    return child


async def test_a_killed_pi_goes_offline_and_its_mail_waits_for_resume(pi, bob, tui):
    pi.model.queue(hold := Hold())
    await bob.send("pi", "mail-1", subject="one")
    hold.wait()
    session, child = pi.session_id("mail-1"), child_of(tui)
    tui.kill()
    await peer_when(bob, "pi", presence="offline")
    child.wait(PATIENCE)
    sent = await bob.send("pi", "mail-2", subject="two")

    pi.tui(resume=session)
    request = pi.model.wait("mail-2")
    assert request.count("mail-1") == request.count("mail-2") == request.count("Redelivered") == 1
    await state_when(bob, sent.id, "admitted")


async def test_a_reply_waits_for_an_asker_that_left_while_the_broker_was_killed(pi, bob, tui, box):
    pi.model.queue(ask("bob"))
    tui.submit("Ask bob")
    [question] = await bob.take(wait=PATIENCE)
    tui.kill()
    await peer_when(bob, "pi", presence="offline")
    await bob.reply(question.respond_to, "answer-1")
    box.kill_broker()
    pi.tui(resume=pi.session_id())
    assert pi.model.wait("answer-1").count("answer-1") == 1


async def test_an_ask_outlives_the_broker(pi, bob, tui, box):
    pi.model.queue(ask("bob"), Say("all-over"))
    tui.submit("Ask bob")
    [question] = await bob.take(wait=PATIENCE)
    box.kill_broker()
    await peer_when(bob, "pi", tool="comms_ask")
    await bob.reply(question.respond_to, "answer-1")
    tui.wait("all-over")
    await bob.send("pi", "mail-1")
    request = pi.model.wait("mail-1")
    assert request.count("answer-1") == request.count("answer-1", "tool") == 1


async def test_a_killed_child_is_replaced_and_loses_nothing(pi, bob, tui):
    pi.model.queue(ask("bob"), Say("all-over"))
    tui.submit("Ask bob")
    [question] = await bob.take(wait=PATIENCE)
    child_of(tui).kill()
    pi.model.wait("cut short", role="tool")
    await bob.reply(question.respond_to, "answer-1")
    assert pi.model.wait("answer-1").count("answer-1") == 1


@pytest.mark.parametrize("command", ["/new", "/clone"])
async def test_a_new_or_forked_session_has_no_contacts_and_no_mail(pi, bob, tui, box, command):
    if command == "/new":  # a fork inherits nothing, whatever the config says
        (box.home / "config.toml").write_text('after_clear = "fresh"\n')
    old = pi.session_id()
    tui.submit(command)
    await peer_when(bob, "pi", id=old, presence="offline")
    await bob.send(old, "for-the-old")
    tui.wait("New session started" if command == "/new" else "Cloned")
    [new] = [peer for peer in await bob.peers() if peer.presence == "online"]
    assert new.id != old
    assert not new.approved

    pi.model.queue(Shell("echo as-$COMMS_AGENT"), Call("comms_message", {"to": "bob", "text": "x"}))
    tui.submit("Tell bob")
    pi.answer(tui, yes=False)
    assert f"as-{new.id}" in pi.model.wait("DECLINED")
    assert not pi.model.saw("for-the-old")

    tui.wait_idle()
    tui.submit("/resume")
    tui.wait(re.compile(r"Resume Session.*›", re.DOTALL))
    tui.write(old)
    tui.wait(f"> {old}")
    tui.press("Enter")
    assert "Tell bob" not in pi.model.wait("for-the-old")


async def test_a_session_switch_ends_a_waiting_ask_and_the_reply_stays_behind(pi, bob, tui):
    old = pi.session_id()
    pi.model.queue(ask("bob"))
    tui.submit("Ask bob")
    [question] = await bob.take(wait=PATIENCE)
    tui.submit("/new")
    tui.wait("New session started")
    await bob.reply(question.respond_to, "answer-1")
    tui.wait("→ No")  # the mail brings up the card that offers to continue
    tui.press("Enter")
    tui.wait_gone("→ No")
    tui.submit("Fresh start")
    pi.model.wait("Fresh start")
    tui.wait_idle()
    tui.quit()
    assert not pi.model.saw("answer-1")
    pi.tui(resume=old).wait("→ bob · question-1")
    assert pi.model.wait("answer-1").count("answer-1") == 1


async def test_reload_keeps_the_session_its_contacts_and_its_person(pi, bob, tui, join):
    await join("eve")
    before = child_of(tui)
    tui.submit("/reload")
    tui.wait("Reloaded")
    assert not before.is_running()
    pi.model.queue(Call("comms_message", {"to": "eve", "text": "x"}))
    await bob.send(pi.session_id(), "mail-1")
    pi.answer(tui, yes=True)
    assert "mail-1" in pi.model.wait("Stored for eve")


async def leave_unread_mail_in_the_history(pi, bob, tui):
    pi.model.queue(stopped := Hold())
    await bob.send("pi", "mail-1", subject="one")
    stopped.wait()
    tui.escape()
    tui.wait("after your next prompt")
    tui.submit("/comms pause")
    tui.wait("paused")
    pi.model.queue(Say("later-words"))
    tui.submit("Something else")
    tui.wait("later-words")
    tui.wait_idle()


def summarised(pi):
    return "".join(turn.text for side in pi.model.side_requests for turn in side.turns)


async def test_compaction_holds_mail_and_summarises_nothing_unread(pi, bob, tui, monkeypatch):
    await leave_unread_mail_in_the_history(pi, bob, tui)
    summary = Hold()

    def summarise(request):
        if not request.tools:
            summary.reached.set()
            summary.released.wait(PATIENCE)
            return "the-summary"

    monkeypatch.setattr(pi.api, "side_answer", summarise)
    tui.submit("/compact")
    summary.wait()
    tui.submit("/comms resume")
    tui.wait("1 waiting, after this step")
    await bob.send("pi", "mail-2", subject="two")
    tui.wait("2 waiting, after this step")
    summary.release()
    request = pi.model.wait("mail-2")
    assert "the-summary" in request
    assert request.count("mail-1") == 1
    assert "interrupted before you read it" in summarised(pi)
    assert "mail-1" not in summarised(pi)


async def test_the_summary_of_an_abandoned_branch_holds_nothing_unread(pi, bob, tui):
    await leave_unread_mail_in_the_history(pi, bob, tui)
    tui.submit("/tree")
    tui.wait("Session Tree")
    tui.write("hello-back")
    tui.wait("(1/1)")
    tui.press("Enter")
    tui.wait("Summarize branch?")
    tui.press("Down", "Enter")
    tui.wait("Navigated")
    assert "Something else" in summarised(pi)
    assert "mail-1" not in summarised(pi)


async def test_a_prompt_on_the_command_line_goes_before_waiting_mail(pi, bob, tui):
    tui.quit()
    await bob.send("pi", "mail-1")
    pi.tui(resume=pi.session_id(), args=["My opening words"])
    pi.model.wait("mail-1")
    assert "My opening words" in pi.model.requests[1]
    assert "mail-1" not in pi.model.requests[1]


async def test_a_second_pi_on_one_session_says_so_and_still_works(pi, bob, tui):
    second = pi.tui(resume=pi.session_id(), size=(200, 40))
    second.wait("already has a receiver")
    second.submit("Still there?")
    assert "comms_ask" not in pi.model.wait("Still there?").tools
    await bob.send("pi", "mail-1")
    tui.wait("mail-1")


def test_an_unusable_home_leaves_pi_working_and_says_why(pi, box):
    (box.root / "file").touch()
    done = pi.set_up().headless("Hello", env={"COMMS_HOME": str(box.root / "file")})
    assert done.stdout == "ok\n"
    assert "comms is off. Cannot use" in done.stderr


def test_a_removed_python_leaves_pi_working_and_says_why(pi):
    extension = pi.set_up().config / "comms/extensions/comms.ts"
    extension.write_text(extension.read_text().replace('COMMAND = ["', 'COMMAND = ["/gone'))
    done = pi.headless("Hello")
    assert done.stdout == "ok\n"
    assert "comms is off" in done.stderr
    assert "comms doctor" in done.stderr
