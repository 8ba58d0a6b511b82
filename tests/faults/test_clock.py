"""The wall clock jumps, as seen by the sandbox's processes. The machine's own is left alone."""

import os

import pytest

from .rig import new_id

DAY = 24 * 3600
jumps = pytest.mark.parametrize("jump", [-400 * DAY, 400 * DAY], ids=["back", "forward"])


@pytest.fixture(autouse=True)
def movable_clock(box):
    box.switch("clock", 0)


@jumps
def test_order_and_presence_do_not_depend_on_the_clock(box, jump):
    box.contacts()
    box.run("a", "send", "b", "first")
    box.switch("clock", jump)
    box.run("a", "send", "b", "second")
    box.crash()
    assert [peer["presence"] for peer in box.json("b", "peers")["peers"]] == ["away"]
    box.switch("clock", 0)
    box.run("a", "send", "b", "third")
    first, second, third = box.json("b", "inbox")["messages"]
    assert [first["text"], second["text"], third["text"]] == ["first", "second", "third"]
    assert second["sent_at"] - first["sent_at"] == pytest.approx(jump, abs=3600)


@jumps
def test_a_jump_neither_ends_an_ask_nor_prolongs_it(box, jump):
    a, b = box.probe("a"), box.probe("b", receiver=True)
    a.approve("b")
    patient = a.begin("ask", id=new_id(), to="b", text="patient", timeout=600)
    hasty = a.begin("ask", id=new_id(), to="b", text="hasty", timeout=0.5)
    request = b.ok("take", wait=None)["messages"][0]
    box.switch("clock", jump)
    assert a.answer(hasty)["error"]["code"] == "TIMEOUT"
    b.ok("send", id=new_id(), respond_to=request["respond_to"], text="Yes.")
    assert a.answer(patient)["ok"]["reply"]["text"] == "Yes."


@jumps
def test_an_ask_resumed_after_a_jump_ends_within_its_timeout_and_keeps_its_reply(box, jump):
    a, _ = box.probe("a"), box.probe("b", shell=os.getpid())
    a.approve("b")
    ask = {"id": new_id(), "to": "b", "text": "Ready?", "timeout": 0.5}
    assert "progress" in a.call("ask", progress=True, **ask)
    box.crash()
    box.switch("clock", jump)
    a, b = box.probe("a"), box.probe("b")
    assert a.refusal("ask", **ask)["code"] == "TIMEOUT"
    (request,) = b.drain()
    b.ok("send", id=new_id(), respond_to=request["respond_to"], text="Late.")
    assert [message["text"] for message in a.drain()] == ["Late."]


def test_a_grant_that_a_jump_has_ended_stays_ended_when_the_clock_comes_back(box):
    a, _ = box.probe("a", scope="team"), box.probe("b", scope="team")
    a.ok("grant", seconds=DAY, scope="team", human=True)
    a.send("b", "covered")
    for offset in (2 * DAY, 0):
        box.switch("clock", offset)
        assert a.refusal("send", id=new_id(), to="b", text="no")["code"] == "APPROVAL_REQUIRED"


def test_pruning_after_a_jump_forward_keeps_waiting_mail(box):
    a, b = box.contacts()
    a.send("b", "read")
    b.drain()
    a.send("b", "waiting")
    box.switch("clock", 400 * DAY)
    assert a.ok("prune", older_than=30 * DAY)["pruned"] == 1
    assert [message["text"] for message in b.drain()] == ["waiting"]


def test_pruning_everything_works_after_a_jump_back(box):
    a, b = box.contacts()
    a.send("b", "read")
    b.drain()
    box.switch("clock", -DAY)
    assert box.json("a", "prune", "--all")["pruned"] == 1
