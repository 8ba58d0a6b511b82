"""Where plain text in the console goes."""

import time
from types import SimpleNamespace

import pytest

from comms.protocol.records import Who
from comms.ui.console.target import Targets
from comms.ui.render.text import paint


def mail(sender, ask=False, age=0):
    who, sent_at = Who(id=sender, name=sender), time.time() - age
    return SimpleNamespace(
        respond_to=f"h-{sender}", sender=who, subject="", ask=ask, sent_at=sent_at
    )


def prompt(targets):
    return paint([targets.line("me", 39)], colour=False)


def test_an_ask_that_comes_during_a_draft_with_no_recipient_waits_for_tab():
    targets = Targets()
    targets.drafting(True)
    targets.received(mail("b", ask=True))
    assert prompt(targets) == "── me · 1 ask waits: Tab chooses"
    targets.cycle()
    assert prompt(targets) == "── me → b"


@pytest.mark.upstream("several-pending")
def test_a_second_ask_is_pointed_out_but_does_not_take_the_draft():
    targets = Targets()
    targets.received(mail("b", ask=True))
    targets.drafting(True)
    targets.received(mail("c", ask=True))
    assert prompt(targets) == "── me → b · Tab: 1 more"
    targets.drafting(False)
    assert targets.current is None


@pytest.mark.upstream("bare-reply")
def test_an_ask_that_nobody_can_still_wait_for_is_not_pending():
    targets = Targets()
    targets.received(mail("old", ask=True, age=601))
    targets.received(mail("new", ask=True))
    assert targets.current.command == "reply h-new"
    targets.awaited = {"h-old"}  # as for an ask with a timeout of hours
    assert prompt(targets) == "── me · 2 asks wait: Tab chooses"


def test_a_draft_that_is_given_back_keeps_its_recipient():
    targets = Targets()
    targets.received(mail("b"))
    meant = targets.current
    targets.received(mail("c"))
    targets.pin(meant)
    targets.drafting(True)
    assert targets.current.name == "b"
