"""A request that fails is rolled back alone, and a full disk leaves the broker of use."""

import itertools

import msgpack
import pytest

from .rig import eventually, new_id


def everything(box, person):
    """What the store holds, and what the broker's memory makes of it."""
    tables = ("messages", "contacts", "requests", "asks", "refusals", "sessions", "grants")
    peers = person.ok("peers", known=True, everywhere=True, human=True)
    return [box.query(f"SELECT * FROM {table}") for table in tables], peers, person.ok("requests")


def test_a_request_that_fails_at_any_statement_changes_nothing_and_can_be_repeated(box):
    a, b, c = box.probe("a"), box.probe("b", receiver=True), box.probe("c")
    person = box.probe(None)
    a.approve("b")

    def fail_at_each_statement(probe, op, **args):
        for number in itertools.count():
            before = everything(box, person)
            box.switch("statement", number)
            n = probe.begin(op, **args)
            probe.ok("ping")
            if not box.has_fired("statement"):
                box.switch("statement", None)
                assert number > 0
                return n
            error = probe.unasked.pop()["error"]
            assert error["code"] == "INTERNAL" and "RuntimeError" in error["message"]
            assert everything(box, person) == before

    taking = b.begin("take", wait=None)
    b.ok("ping")
    asking = fail_at_each_statement(a, "ask", id=new_id(), to="b", text="Ready?")
    (request,) = b.answer(taking)["ok"]["messages"]
    fail_at_each_statement(b, "send", id=new_id(), respond_to=request["respond_to"], text="Yes.")
    reply = a.answer(asking)["ok"]["reply"]
    fail_at_each_statement(a, "admit", ids=[reply["id"]])
    a.send("b", "to be held")
    fail_at_each_statement(b, "revoke")
    fail_at_each_statement(c, "send", id=new_id(), to="a", text="May I?")
    fail_at_each_statement(a, "name", name="planner")
    fail_at_each_statement(a, "grant", seconds=60, folder="/", human=True)

    states = box.query("SELECT text, state FROM messages")
    assert states == [("Ready?", "admitted"), ("Yes.", "admitted"), ("to be held", "held")]
    # The error's own words, here a statement, might quote a withheld message.
    log = (box.home / "broker.log").read_text()
    assert "RuntimeError" in log and "INSERT INTO messages" not in log


def test_the_requests_around_one_that_fails_in_the_same_cycle_are_kept(box):
    a, b = box.contacts()
    a.send("b", "first")  # so that each later send is the same one statement
    b.drain()
    box.switch("statement", 1)
    frames = [
        {"n": 100 + n, "op": "send", "id": f"m-z{n}", "to": "b", "text": f"{n}"} for n in range(3)
    ]
    a.sock.sendall(b"".join(map(msgpack.packb, frames)))
    assert ["ok" in a.answer(frame["n"]) for frame in frames] == [True, False, True]
    assert [message["text"] for message in b.drain()] == ["0", "2"]


def test_a_folder_whose_name_is_not_utf8_fails_only_its_own_spawn(box):
    (box.cwd / "caf\udce9").mkdir()
    (box.cwd / "link").symlink_to("caf\udce9")
    bystander = box.probe("b")
    (box.home / "config.toml").write_text('[profiles.cat]\ncommand = ["cat"]\n')
    error = box.json("a", "spawn", "cat", "Hello", "--cwd", "link", status=2)["error"]
    assert "UTF-8" in error["message"]
    assert bystander.ok("ping") == {}


@pytest.mark.parametrize("session", ["b", "newcomer"])
def test_on_a_full_disk_the_same_broker_answers_whatever_only_looks(box, session):
    a, b = box.contacts()
    b.send("a", "history")
    a.drain(), a.ok("inspect")
    a.send("b", "kept")
    box.switch("disk", 0)
    assert a.refusal("send", id=new_id(), to="b", text="refused")["code"] == "STORE_FAILED"
    for command in ("peers", "status", "workers", "requests", "inspect"):
        box.run(session, command)
    error = box.json(session, "send", "a", "refused", status=1)["error"]
    assert error["code"] == "STORE_FAILED"
    assert a.refusal("prune", older_than=0)["code"] == "STORE_FAILED"
    box.switch("disk", None)
    assert [message["text"] for message in b.drain()] == ["kept"]


def test_what_a_full_disk_kept_from_being_recorded_is_recorded_once_there_is_room(box):
    a, b = box.probe("a"), box.probe("b", receiver=True)
    a.approve("b")
    a.send("b", "claimed")
    b.ok("take")
    box.switch("disk", 0)
    b.close()
    eventually((box.switches / "disk.fired").exists, "the failure to put its mail back")
    box.switch("disk", None)
    eventually(lambda: a.ok("peers")["peers"][0]["presence"] == "offline", "another try")
    assert [(m["text"], m["redelivered"]) for m in box.probe("b").drain()] == [("claimed", True)]
