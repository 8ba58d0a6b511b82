"""The harness itself, with no comms in the hosts."""

import os

import pytest

from support.hosts import Fail, Hold, Say, Shell


def test_a_headless_prompt_reaches_the_model(host):
    host.model.queue(Say("pong"))
    assert "pong" in host.headless("ping-1").stdout
    assert len(host.model.requests) == 1
    assert host.model.count("ping-1", role="user") == 1

    host.model.script = lambda request: Fail(400, "out of order")
    failed = host.headless("ping-2", resume=host.session_id(), status=1)
    assert "out of order" in failed.stdout + failed.stderr
    assert "ping-1" in host.model.latest


@pytest.mark.parametrize("bypass", [False, True], ids=["default", "bypass"])
def test_a_shell_result_reaches_the_model_from_the_tui(host, bypass):
    if bypass and host.kind == "claude" and os.geteuid() == 0:
        pytest.skip("Claude Code refuses its bypass mode to root")
    host.model.queue(Shell("expr 6000 + 7"), Say("all-done"))
    tui = host.tui(bypass=bypass)
    tui.submit("Add them up")
    request = host.model.wait(lambda request: request.results)
    assert "6007" in request.results[0].text
    tui.wait("all-done")
    tui.wait_idle()
    tui.quit()
    assert len(host.model.requests) == 2


def test_a_held_turn_ends_by_release_or_escape(host):
    first, second = Hold(Say("released")), Hold()
    host.model.queue(first, second)
    tui = host.tui()
    tui.submit("one")
    first.wait()
    tui.wait_busy()
    tui.type("two")
    first.release()
    tui.wait("released")
    tui.wait_idle()
    assert tui.draft == "two"

    tui.submit()
    second.wait()
    tui.wait_busy()
    tui.escape()
    tui.wait_idle()


def test_a_killed_session_resumes(host):
    host.model.queue(Say("remember-me"))
    tui = host.tui()
    tui.submit("before the kill")
    session = host.session_id("remember-me")
    tui.kill()

    host.tui(resume=session).submit("after the kill")
    assert host.model.wait("after the kill").count("remember-me") == 1


def test_two_pis_in_one_home_have_their_own_models(make_host):
    left, right = make_host("pi"), make_host("pi")
    left.model.script = lambda request: Say(request.new[-1].text.upper())
    right.model.script = lambda request: Say(request.new[-1].text[::-1])
    tuis = left.tui(), right.tui()
    tuis[0].submit("to-left")
    tuis[1].submit("to-right")
    tuis[0].wait("TO-LEFT")
    tuis[1].wait("thgir-ot")
    assert left.model.saw("to-left")
    assert not right.model.saw("to-left")
