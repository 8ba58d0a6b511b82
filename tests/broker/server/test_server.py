"""How a broker starts, is found and leaves."""

import asyncio
import contextlib
import json
import os
import socket
import stat
import sys

import msgpack
import psutil
import pytest

from comms.client import calls, dialing, launch
from comms.system.home import Home
from support.clients import refused, texts
from support.python import python_with
from support.sandbox import PATIENCE

pytestmark = pytest.mark.cold


def broker_pid(box, **options):
    return box.json(None, "status", **options)["broker"]["pid"]


def wait_for_exit(pid):
    """An orphan may stay a zombie where nothing reaps it, so psutil's own wait will not do."""
    process = psutil.Process(pid)
    for _ in range(PATIENCE * 10):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            process.wait(0.1)
        except psutil.TimeoutExpired:
            continue
        except psutil.NoSuchProcess:
            return
    raise AssertionError("the broker did not exit")


def test_a_hundred_simultaneous_first_commands_succeed_on_one_broker(box):
    gate, opener = os.pipe()
    line = "read _; exec comms status --json"
    starters = [
        box.spawn("sh", "-c", line, stdin=gate, env={"COMMS_SESSION": f"s{n}"}) for n in range(100)
    ]
    os.close(gate), os.close(opener)
    outputs = [starter.communicate(timeout=2 * PATIENCE) for starter in starters]
    assert [starter.returncode for starter in starters] == [0] * 100, outputs
    assert len({json.loads(out)["broker"]["pid"] for out, _ in outputs}) == 1
    assert len(box.json(None, "peers", "--known")["peers"]) == 100


def test_the_broker_holds_nothing_of_its_starter(box):
    reader, writer = os.pipe()
    pid = broker_pid(box, pass_fds=[writer], env={"API_KEY": "dummy"})
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""
    broker = psutil.Process(pid)
    assert (broker.cwd(), os.getsid(pid)) == (str(box.home), pid)
    assert "API_KEY" not in broker.environ()


@pytest.mark.upstream("relative-home")
def test_a_relative_home_resolves_from_the_callers_folder(box):
    status = box.json(None, "status", env={"COMMS_HOME": "state/here"})
    assert status["broker"]["home"] == str(box.cwd / "state/here")


def test_a_home_too_long_for_a_socket_address_works(box):
    home = box.root / ("long" * 40)
    assert box.json("a", "status", env={"COMMS_HOME": str(home)})["session"]["id"] == "a"


@pytest.mark.upstream("loose-permissions")
def test_loose_permissions_are_repaired(box):
    box.run("a", "status"), box.run(None, "broker", "stop")
    for path in (box.home, *box.home.iterdir()):
        path.chmod(0o777)
    box.run("a", "status")
    assert {stat.S_IMODE(p.stat().st_mode) & 0o077 for p in (box.home, *box.home.iterdir())} == {0}


@pytest.mark.upstream("live-broker")
def test_a_live_broker_is_never_replaced(box):
    first = broker_pid(box)
    second = box.spawn(sys.executable, "-m", "comms.broker", str(box.home), encoding=None)
    assert msgpack.unpackb(second.communicate(timeout=PATIENCE)[0]) == {"ready": False}
    assert broker_pid(box) == first


@pytest.mark.upstream("leftover-files")
def test_leftover_files_neither_block_a_start_nor_get_a_process_signalled(box):
    first, bystander = broker_pid(box), box.spawn("sleep", "600")
    box.kill_broker()
    (box.home / "broker.lock").write_text(str(bystander.pid))
    assert broker_pid(box) != first
    assert bystander.poll() is None


@pytest.mark.upstream("failed-start")
def test_a_failed_start_shows_the_brokers_stderr(box):
    (box.cwd / "uvloop.py").write_text("raise SystemExit('this install is broken')")
    broken = python_with(box.root / "python", source=box.cwd)
    error = box.json(None, "peers", python=broken, status=1)["error"]
    assert (error["code"], "this install is broken" in error["message"]) == ("START_FAILED", True)


def test_a_broker_exits_when_idle_though_its_starter_never_registered(box):
    box.home.mkdir()
    (box.home / "config.toml").write_text("idle_seconds = 1")
    with contextlib.closing(launch.reach(Home(box.home))):
        (broker,) = box.brokers()
    wait_for_exit(broker.pid)
    assert box.brokers() == []


def test_a_broker_exits_when_its_home_is_deleted(box, wire):
    connected = wire()
    connected.hello("a")
    box.delete_home()
    assert connected.read() is None
    assert not box.home.exists()


def test_a_denied_connect_names_the_sandbox_and_touches_nothing(box, monkeypatch):
    first, inode = broker_pid(box), (box.home / "broker.sock").stat().st_ino

    class Denied(socket.socket):
        def connect(self, address):
            raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(dialing, "socket", Denied)
    with refused("SANDBOXED", "sandbox"):
        launch.reach(Home(box.home))
    assert (box.home / "broker.sock").stat().st_ino == inode
    assert [broker.pid for broker in box.brokers()] == [first]


@pytest.mark.upstream("health-reply")
async def test_what_answers_must_name_the_protocol(box, join):
    async def impostor(reader, writer):
        writer.write(msgpack.packb({"n": 0, "ok": {"healthy": True}}))
        await reader.read()
        writer.close()

    box.home.mkdir()
    async with await asyncio.start_unix_server(impostor, box.home / "broker.sock"):
        with refused("PROTOCOL", "does not speak"):
            await join("a")


@pytest.mark.upstream("abrupt-close")
async def test_a_send_cut_off_for_good_is_unknown_and_inspection_settles_it(box, pair, monkeypatch):
    a, _ = pair
    monkeypatch.setattr(calls, "OUTAGE_SECONDS", 0)
    (broker,) = box.brokers()
    broker.suspend()
    asking = asyncio.create_task(a.ask("b", "?"))
    while not a.link.calls.open or a.link.calls.outgoing:
        await asyncio.sleep(0)
    broker.kill()
    result = await asking
    assert (result.outcome, result.request_id in result.error.message) == ("unknown", True)
    monkeypatch.setattr(calls, "OUTAGE_SECONDS", PATIENCE)
    assert [(p.id, p.status) for p in (await a.inspect()).progress] == [
        (result.request_id, "unknown")
    ]


@pytest.mark.upstream("silent-broker")
async def test_a_silent_broker_is_noticed(box, join, monkeypatch):
    broker = psutil.Process(broker_pid(box))
    monkeypatch.setattr("comms.client.link.QUIET_SECONDS", 0.1)
    broker.suspend()
    with refused("BROKER_UNREACHABLE", "has not answered"):
        await join("a")


async def test_a_receiver_that_only_listens_reconnects_and_restarts_the_broker(box, pair, join):
    _, b = pair
    listening = asyncio.create_task(texts(b, wait=None))
    await b.status()
    box.kill_broker()
    await (await join("a", receiver=False)).send("b", "after the kill")
    assert await listening == ["after the kill"]


@pytest.mark.parametrize("junk", [b"\xc1", b"GET / HTTP/1.1\r\n", msgpack.packb({"op": "ping"})])
def test_a_malformed_frame_gets_its_cause_and_harms_nobody_else(wire, junk):
    good, bad = wire(), wire()
    good.hello("a")
    bad.sock.sendall(junk)
    error = bad.read()["error"]
    assert (error["code"], bool(error["next_action"]), bad.read()) == ("PROTOCOL", True, None)
    assert good.call("ping") == {"n": 1, "ok": {}}
