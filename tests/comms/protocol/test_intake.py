import pytest

from comms.protocol import intake


def test_mail_enters_when_nothing_holds_it():
    assert intake.hold(batches=49) is None


@pytest.mark.parametrize("reason", ["paused", "dialog", "human_input", "draft", "busy"])
def test_an_awaited_reply_passes_no_hold_but_busy(reason):
    assert intake.hold(**{reason: True}) == reason
    assert intake.hold(**{reason: True}, awaited=True) == (None if reason == "busy" else reason)


def test_the_loop_guard_trips_at_its_limit_and_outranks_passing_holds():
    assert intake.hold(batches=50, busy=True, draft=True) == "loop_guard"
    assert intake.hold(batches=2, loop_limit=2, awaited=True) == "loop_guard"
    assert intake.hold(batches=50, paused=True) == "paused"
