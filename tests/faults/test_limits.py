"""Each stated limit is refused by name. Every process has a cap on its memory and its CPU time."""

import contextlib
import resource

import pytest

from comms.protocol import limits

from .rig import new_id

MIB = 1 << 20


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (150 * MIB, 150 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.fixture
def capped(box):
    """Contacts on a broker that inherits the caps. Breaking one ends it, and so fails the test."""
    box.run(None, "peers", preexec_fn=cap)
    a, b = box.contacts()
    assert box.broker().rlimit(resource.RLIMIT_CPU) == (30, 30)
    yield a, b
    a.ok("ping")


def test_each_field_is_accepted_at_its_limit_and_refused_just_over_it(capped):
    a, b = capped
    cases = {
        "1 MiB": lambda over: {"text": "é" * (MIB // 2) + "." * over},
        "200": lambda over: {"subject": "世" * (200 + over)},
        "64": lambda over: {"refs": ["ref"] * (64 + over)},
        "2,000": lambda over: {"refs": ["世" * (2000 + over)]},
    }
    for named, fields in cases.items():
        error = a.refusal("send", **{"id": new_id(), "to": "b", "text": ".", **fields(1)})
        assert (error["code"], named in error["message"]) == ("TOO_LARGE", True)
        a.ok("send", **{"id": new_id(), "to": "b", "text": ".", **fields(0)})
        (message,) = b.drain()
        assert fields(0).items() <= message.items()
    assert "200" in a.refusal("name", name="世" * 201)["message"]
    assert a.ok("name", name="世" * 200)["name"] == "世" * 200
    assert "timeout" in a.refusal("ask", id=new_id(), to="b", text=".", timeout=86400.1)["message"]


def test_the_largest_message_fits_in_a_frame(capped):
    a, b = capped
    fields = {"subject": "😀" * 200, "refs": ["😀" * limits.REF_CHARS] * limits.REFS}
    a.send("b", "😀" * (MIB // 4), **fields)
    assert fields.items() <= b.drain()[0].items()


@pytest.mark.parametrize("source", [["-"], ["--file", "/dev/zero"]], ids=["stdin", "file"])
def test_a_command_refuses_endless_text_without_reading_it_all(box, capped, source):
    with open("/dev/zero") as endless:
        command = box.start("a", "send", "b", *source, stdin=endless, preexec_fn=cap)
    _, said = command.communicate(timeout=60)
    assert (command.returncode, "1 MiB" in said) == (2, True)


def fill_mailbox(sender):
    for _ in range(limits.WAITING_MESSAGES // 100):
        calls = [sender.begin("send", id=new_id(), to="b", text=".") for _ in range(100)]
        assert all("ok" in sender.answer(n) for n in calls)
    error = sender.refusal("send", id=new_id(), to="b", text=".")
    assert (error["code"], "10,000" in error["message"]) == ("MAILBOX_FULL", True)


def test_a_mailbox_takes_ten_thousand_messages_and_has_room_again_after_a_take(capped):
    a, b = capped
    fill_mailbox(a)
    b.ok("admit", ids=[b.ok("take", limit=1)["messages"][0]["id"]])
    a.send("b", ".")


def test_held_mail_from_a_revoked_peer_cannot_shut_out_an_approved_one(box, capped):
    a, b = capped
    runaway = box.probe("runaway")
    runaway.approve("b")
    b.ok("revoke", peer="runaway")
    fill_mailbox(runaway)
    a.send("b", "approved")
    assert [message["text"] for message in b.drain()] == ["approved"]


def test_a_mailbox_takes_256_mib_which_is_more_than_the_broker_may_hold(capped):
    a, b = capped
    for _ in range(256):
        a.send("b", "." * MIB)
    error = a.refusal("send", id=new_id(), to="b", text=".")
    assert (error["code"], "256 MiB" in error["message"]) == ("MAILBOX_FULL", True)
    b.send("a", "Other mailboxes have their own room.")


def test_a_connection_has_two_thousand_open_calls(capped):
    _, b = capped
    revision = b.ok("watch")["revision"]
    for _ in range(limits.OPEN_CALLS):
        b.begin("watch", after=revision)
    error = b.refusal("watch", after=revision)
    assert (error["code"], "2,000" in error["message"]) == ("BROKER_BUSY", True)


FRAMES = {
    "a text that claims 4 GiB": b"\x81\xa1k\xdb\xff\xff\xff\xff" + b"." * (8 * MIB),
    "a list that claims 4 billion items": b"\x81\xa1k\xdd\xff\xff\xff\xff",
    "endless nesting": b"\x81\xa1k" + b"\x91" * MIB,
    "nested lists that each claim the most": b"\x81\xa1k" + b"\xdc\xff\xff" * 2000,
    "millions of empty maps": b"\x81\xa1k\xdc\xff\xff" + (b"\xdc\xff\xff" + b"\x80" * 65535) * 64,
}


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_that_would_take_a_lot_of_memory_ends_only_its_own_connection(box, capped, frame):
    greedy = box.probe("greedy")
    with contextlib.suppress(ConnectionError):
        greedy.sock.sendall(FRAMES[frame])
    assert greedy.read()["error"]["code"] in ("TOO_LARGE", "PROTOCOL")
    assert greedy.read() is None


def test_every_kind_of_waiting_call_counts_towards_the_limit_of_open_calls(box):
    box.home.mkdir()
    (box.home / "config.toml").write_text('[profiles.cat]\ncommand = ["cat"]\n')
    a = box.probe("a", cwd="/")
    order = {"id": "w-00000001", "assignment": new_id(), "profile": "cat", "text": "Hello"}
    request = a.refusal("spawn", workers=[order])["request"]
    a.ok("decide", request=request, answer="yes", human=True)
    a.ok("spawn", workers=[order])  # no supervisor is started, so it stays live
    for _ in range(2_000):
        a.begin("worker_wait", worker=order["id"])
    assert a.refusal("worker_wait", worker=order["id"])["code"] == "BROKER_BUSY"
