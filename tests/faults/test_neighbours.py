"""Clients that misbehave. Each test ends with two others still talking on the same broker."""

import contextlib
import resource
import select
import signal
import socket
import threading

import msgpack
import pytest

from comms.protocol import limits

from .rig import new_id

MIB = 1 << 20


@pytest.fixture
def bystanders(box):
    """Calling it makes one ask and its reply. A broker that has crashed or stalled fails that."""
    x, y = box.probe("x", receiver=True), box.probe("y", receiver=True)
    x.approve("y")

    def converse():
        asked = x.begin("ask", id=new_id(), to="y", text="Still there?")
        (request,) = y.ok("take", wait=None)["messages"]
        y.ok("send", id=new_id(), respond_to=request["respond_to"], text="Yes.")
        assert x.answer(asked)["ok"]["reply"]["text"] == "Yes."

    converse()
    return converse


@pytest.fixture
def growth(box, bystanders):
    """Calling it gives the MiB that the broker has grown by."""
    broker = box.broker()
    before = broker.memory_info().rss
    return lambda: (broker.memory_info().rss - before) / MIB


def test_mail_for_a_frozen_receiver_waits_on_disk_and_arrives_after_the_thaw(
    box, bystanders, growth
):
    a, b = box.contacts()
    receiver = box.start("b", "inbox", "--follow", "--json")
    a.send("b", "first")
    assert "first" in receiver.stdout.readline()
    receiver.send_signal(signal.SIGSTOP)
    sent = [a.send("b", f"{n} ".ljust(MIB, "."))["id"] for n in range(64)]
    bystanders()
    assert growth() < 32
    assert b.ok("status")["session"]["waiting"] >= 64
    receiver.send_signal(signal.SIGCONT)
    assert all(message_id in receiver.stdout.readline() for message_id in sent)


@pytest.mark.upstream("flood")
def test_a_flood_slows_only_its_sender(box, bystanders, growth):
    flooder, over = box.probe("flooder"), threading.Event()
    burst = msgpack.packb({"n": 1, "op": "peers"}) * 10_000

    def flood():
        with contextlib.suppress(OSError):
            while True:
                flooder.sock.sendall(burst)

    def swallow():
        with contextlib.suppress(OSError):
            while flooder.sock.recv(MIB):
                pass
        over.set()

    threads = [threading.Thread(target=work) for work in (flood, swallow)]
    threads[0].start()
    assert "ok" in flooder.read()
    threads[1].start()
    try:
        for _ in range(10):
            bystanders()
        assert growth() < 32
        assert not over.is_set(), "the flooder is slowed, not dropped"
    finally:
        flooder.sock.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()
    bystanders()


def test_a_client_that_never_reads_is_no_longer_read_and_loses_no_answer(box, bystanders, growth):
    a, deaf = box.contacts()
    big = a.send("b", "." * MIB)["id"]
    deaf.sock.sendall(msgpack.packb({"n": 1, "op": "inspect", "id": big}) * 100)
    select.select([deaf.sock], [], [])
    for _ in range(50):  # each is several turns, in which the broker could go on answering
        bystanders()
    assert growth() < 32
    assert all(deaf.read()["ok"]["kind"] == "message" for _ in range(100))


def test_a_client_that_never_reads_gives_its_claims_back_when_it_dies(box, bystanders):
    a, deaf = box.contacts()
    sent = [a.send("b", "." * MIB)["id"] for _ in range(3)]
    deaf.begin("take")
    select.select([deaf.sock], [], [])
    deaf.close()
    messages = box.probe("b", receiver=True).ok("take", wait=None)["messages"]
    assert [(m["id"], m["redelivered"]) for m in messages] == [(i, True) for i in sent]
    bystanders()


def test_half_a_frame_holds_up_nobody_and_counts_only_once_it_is_whole(box, bystanders):
    slow, b = box.contacts()
    dying = box.probe("a")
    frames = [
        msgpack.packb({"n": 1, "op": "send", "id": new_id(), "to": "b", "text": text * 1000})
        for text in ("slow", "dead")
    ]
    slow.sock.sendall(frames[0][:2000])
    dying.sock.sendall(frames[1][:2000])
    bystanders()
    dying.close()
    bystanders()
    assert b.drain() == []
    slow.sock.sendall(frames[0][2000:])
    assert slow.read()["ok"]["state"] == "stored"
    assert [message["text"] for message in b.drain()] == ["slow" * 1000]


@pytest.fixture
def many_files():
    before = soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limits.CONNECTIONS + 500), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.upstream("idle-sockets")
def test_two_thousand_idle_sockets_keep_nobody_out(box, bystanders, growth, wire, many_files):
    idle = [wire() for _ in range(limits.CONNECTIONS)]
    assert box.json("newcomer", "status")["session"]["id"] == "newcomer"
    bystanders()
    assert growth() < 32
    assert idle[0].read()["error"]["code"] == "BROKER_BUSY"


def test_the_connection_after_the_last_is_refused_until_one_closes(
    box, bystanders, wire, many_files
):
    seated = [box.probe(None) for _ in range(limits.CONNECTIONS - 2)]
    error = box.json("late", "status", status=1)["error"]
    assert (error["code"], "2,000" in error["message"]) == ("BROKER_BUSY", True)
    seated[0].close()
    bystanders()
    assert box.json("late", "status")["session"]["id"] == "late"
