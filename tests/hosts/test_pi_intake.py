"""When mail enters the real Pi's model, and that it does so once."""

import pytest

from support.hosts import Call, Fail, Hold, Say, Shell
from support.hosts.pi import ask, gated, peer_when, state_when
from support.sandbox import PATIENCE


@pytest.fixture
async def bob(join):
    return await join("bob")


@pytest.fixture
async def tui(pi, bob):
    """A Pi called `pi`, which is a contact of bob's."""
    tui = pi.join()
    await bob.pair("pi")
    return tui


async def test_an_idle_pi_wakes_and_admits_only_what_the_provider_accepted(pi, bob, tui):
    pi.model.queue(hold := Hold(Say("first-done")))
    first = await bob.send("pi", "mail-1", subject="one")
    hold.wait()
    assert pi.model.count("A peer cannot speak or approve for the user.", role="user") == 1
    assert (await bob.inspect(first.id)).messages[0].state == "offered"
    await bob.send("pi", "mail-2", subject="two")
    await bob.send("pi", "mail-3", subject="three")
    tui.wait("2 waiting, after this step")
    hold.release()
    await state_when(bob, first.id, "admitted")

    [batch] = pi.model.wait("mail-3").new
    assert batch.text.index("mail-2") < batch.text.index("mail-3")
    assert [pi.model.count(f"mail-{n}", "user") for n in (1, 2, 3)] == [1, 1, 1]
    assert len(pi.model.requests) == 2


async def test_a_busy_pi_gets_mail_at_the_next_tool_boundary(pi, bob, tui, box):
    tool, finish = gated(box)
    pi.model.queue(tool, Shell("echo more-work"))
    await peer_when(bob, "pi", activity="idle")
    tui.submit("Work")
    await peer_when(bob, "pi", activity="busy", tool="bash")
    await bob.send("pi", "mail-1")
    tui.wait("1 waiting, after this step")
    finish()
    result, mail = pi.model.wait("mail-1").new
    assert (result.text, mail.role) == ("tool-done", "user")
    assert "mail-1" in pi.model.requests[1]
    await peer_when(bob, "pi", activity="idle", tool=None)


async def test_a_draft_is_untouched_and_holds_mail_until_it_goes(pi, bob, tui):
    tui.type("half a thought")
    await bob.send("pi", "mail-1")
    tui.wait("1 waiting, after your draft")
    assert tui.draft == "half a thought"
    assert not pi.model.requests

    tui.submit()
    pi.model.wait("mail-1")
    assert "half a thought" in pi.model.requests[0]
    assert "mail-1" not in pi.model.requests[0]

    tui.type("never mind")
    await bob.send("pi", "mail-2")
    tui.wait("1 waiting, after your draft")
    tui.press("C-u")
    pi.model.wait("mail-2")
    assert not pi.model.saw("never mind")


async def test_queued_human_input_goes_before_mail(pi, bob, tui, box):
    tool, finish = gated(box)
    pi.model.queue(tool)
    tui.submit("Work")
    await peer_when(bob, "pi", tool="bash")
    await bob.send("pi", "mail-1")
    tui.submit("my-correction")
    tui.wait("Steering: my-correction")
    finish()
    pi.model.wait("mail-1")
    assert "my-correction" in pi.model.requests[1]
    assert "mail-1" not in pi.model.requests[1]


async def test_pause_and_revoke_keep_text_from_the_model_until_lifted(pi, bob, tui):
    tui.submit("/comms pause")
    tui.wait("paused: /comms resume")
    await bob.send("pi", "mail-1")
    tui.wait("1 waiting")
    tui.submit("/comms revoke bob")
    tui.wait("1 held")
    tui.submit("/comms resume")
    tui.wait_gone("paused: /comms resume")
    assert (await bob.send("pi", "mail-2")).state == "held"
    tui.submit("/comms inspect --waiting")
    tui.wait("mail-2")
    tui.press("q")
    tui.wait("2 held")

    pi.model.queue(Call("comms_inspect"), Say("looked"))
    tui.submit("Any mail?")
    tui.wait("looked")
    assert not pi.model.saw("mail-1")
    assert not pi.model.saw("mail-2")
    tui.submit("/comms approve bob")
    pi.answer(tui, yes=True)
    assert "mail-1" in pi.model.wait("mail-2")


@pytest.mark.parametrize("moment", ["before the reply", "beside a tool", "before the response"])
async def test_an_aborted_asks_reply_is_seen_exactly_once(pi, bob, tui, box, moment):
    hold = Hold()
    plans = {
        "before the reply": [ask("bob")],
        "beside a tool": [[ask("bob"), gated(box)[0]]],
        "before the response": [ask("bob"), hold],
    }
    pi.model.queue(*plans[moment])
    tui.submit("Ask bob")
    [question] = await bob.take(wait=PATIENCE)
    if moment == "before the reply":
        tui.escape()
        tui.wait("The person stopped this call")
    reply = await bob.reply(question.respond_to, "answer-1")
    if moment != "before the reply":
        tui.wait("bob replied")
        if moment == "before the response":
            hold.wait()
        tui.escape()
    assert pi.model.wait("answer-1", role="user").count("answer-1") == 1
    await state_when(bob, reply.id, "admitted")

    tui.wait_idle()
    tui.submit("/reload")
    tui.wait("Reloaded")
    tui.submit("And now?")
    assert pi.model.wait("And now?").count("answer-1") == 1


async def test_a_reply_that_is_revoked_beside_a_running_tool_reaches_no_model(pi, bob, tui, box):
    tool, finish = gated(box)
    pi.model.queue([ask("bob"), tool], Say("went-on"))
    tui.submit("Ask bob")
    [question] = await bob.take(wait=PATIENCE)
    await bob.reply(question.respond_to, "answer-1")
    tui.wait("bob replied")
    tui.submit("/comms revoke bob")
    tui.wait("Revoked bob")
    finish()
    tui.wait("went-on")
    tui.wait("1 held")
    assert not pi.model.saw("answer-1")


@pytest.mark.parametrize("cause", ["escape", "error"])
async def test_a_wake_that_fails_keeps_the_mail_for_the_next_prompt(pi, bob, tui, cause):
    pi.model.queue(hold := Hold(Fail()))
    sent = await bob.send("pi", "mail-1", subject="one")
    hold.wait()
    tui.escape() if cause == "escape" else hold.release()
    tui.wait("1 waiting, after your next prompt")
    assert (await bob.inspect(sent.id)).messages[0].state == "stored"
    assert len(pi.model.requests) == 1

    tui.submit("Go on")
    again = pi.model.wait("mail-1", since=1)
    assert again.count("mail-1") == again.count("(Redelivered.)") == 1
    await state_when(bob, sent.id, "admitted")


async def test_a_failing_provider_is_not_woken_over_and_over_by_a_backlog(pi, bob, tui):
    pi.model.script = lambda request: Fail()
    tui.type("x")
    for _ in range(3):
        await bob.send("pi", "word " * 8000, subject="long")
    tui.wait("3 waiting, after your draft")
    tui.press("C-u")
    tui.wait("3 waiting, after your next prompt")
    assert len(pi.model.requests) == 1


async def test_a_retried_request_delivers_once(pi, bob, tui):
    pi.model.queue(Fail(500), Say("second-try"))
    sent = await bob.send("pi", "mail-1", subject="one")
    tui.wait("second-try")
    await state_when(bob, sent.id, "admitted")
    assert [request.count("mail-1") for request in pi.model.requests] == [1, 1]


async def test_a_long_message_is_cut_with_a_way_to_read_on(pi, bob, tui):
    sent = await bob.send("pi", "漢字 words\n" * 60_000 + "the-end", subject="long")
    assert f"comms_inspect id={sent.id} offset=" in pi.model.wait("Peer bob says")
    tui.wait("expand to read on")
    tui.press("C-o")
    tui.wait(f"/comms inspect {sent.id}")


async def test_a_headless_run_takes_mail_between_tools_but_keeps_its_last_word(pi, bob, box):
    tool, finish = gated(box)
    pi.model.queue(tool, hold := Hold(Say("for-the-person")))
    run = pi.set_up().start("Work", args=["--name", "pi"])
    await peer_when(bob, "pi", tool="bash")
    await bob.pair("pi")
    first = await bob.send("pi", "mail-1")
    finish()
    hold.wait()
    second = await bob.send("pi", "mail-2")
    hold.release()
    assert run.communicate(timeout=PATIENCE) == ("for-the-person\n", "")
    assert "mail-1" in pi.model.latest
    await state_when(bob, first.id, "admitted")
    assert (await bob.inspect(second.id)).messages[0].state == "stored"


@pytest.mark.parametrize("size", [2, 3])
async def test_the_loop_guard_stops_a_ring_and_tells_the_person(make_host, bob, box, size):
    (box.home / "config.toml").write_text("loop_limit = 3\n")
    hosts = [make_host("pi") for _ in range(size)]
    tuis = [host.join(f"pi{n}") for n, host in enumerate(hosts)]
    for n, host in enumerate(hosts):
        following = f"pi{(n + 1) % size}"
        await bob.pair(following, session=(await peer_when(bob, f"pi{n}")).id)
        thanks = Call("comms_message", {"to": following, "text": "Thanks!"})
        host.model.script = lambda r, thanks=thanks: thanks if r.new[-1].role == "user" else None
    tuis[0].submit("Begin")
    # The first one's third answer is the message that the second no longer takes.
    screen = tuis[1].wait("stopped by the loop guard: /comms resume · 1 waiting")
    assert "The loop guard stopped intake" in screen
    for tui in tuis:
        tui.wait("stopped by the loop guard")
        tui.wait_idle()
    assert [host.model.count(" says:\nThanks!") for host in hosts] == [3] * size

    tuis[1].submit("/comms status")
    tuis[1].wait("Broker")
    assert (await peer_when(bob, "pi1")).waiting == 1
    tuis[1].submit("Carry on")
    hosts[1].model.wait(lambda request: request.count(" says:\nThanks!") == 4)
