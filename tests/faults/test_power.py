"""What is on the disk after a power cut."""

import asyncio
import contextlib
import os

import pytest

from comms.net import files
from comms.system.home import Home
from comms.upkeep import archive
from support.restoring import install

from .disk import Disk, needs_loop_devices
from .rig import eventually

pytestmark = needs_loop_devices


@pytest.fixture
def disk(box):
    """The sandbox's home is made on it."""
    with contextlib.closing(Disk(box.root)) as disk:
        box.home = disk.path / "home"
        box.env["COMMS_HOME"] = os.environ["COMMS_HOME"] = str(box.home)
        yield disk


def after_a_cut(disk):
    return {"env": {"COMMS_HOME": str(disk.cut() / "home")}}


def test_a_power_cut_keeps_a_revoke_and_what_was_sent_and_read(box, disk):
    a, b = box.contacts()
    c = box.probe("c")
    c.approve("b")
    a.send("b", "read")
    b.drain()
    b.ok("revoke", peer="c")
    a.send("b", "unread")

    rebooted = after_a_cut(disk)
    assert box.texts("b", **rebooted) == ["unread"]
    assert box.json("c", "send", "b", "again", status=3, **rebooted)["state"] == "held"


async def test_a_power_cut_keeps_all_that_a_stream_had_acknowledged(box, disk, pair):
    a, _ = pair
    acknowledged = set()
    enough = asyncio.Event()

    async def send_on():
        while True:
            acknowledged.add((await a.send("b", "." * 2000)).id)
            if len(acknowledged) > 1500:  # by then the WAL is being written over
                enough.set()

    broker = box.broker()
    senders = [asyncio.create_task(send_on()) for _ in range(16)]
    await enough.wait()
    broker.suspend()
    eventually(lambda: broker.status() == "stopped", "the broker to stop")
    await asyncio.sleep(0)  # for the answers that are on their way
    promised = set(acknowledged)
    rebooted = after_a_cut(disk)
    for sender in senders:
        sender.cancel()
    broker.resume()
    found = box.json("b", "inbox", **rebooted)["messages"]
    assert promised <= {message["id"] for message in found}


def test_a_backup_a_restore_and_a_key_are_on_the_disk_when_they_are_done(box, disk):
    a, _ = box.contacts()
    a.send("b", "kept")
    box.stop()
    files.write(str(box.home / "net/key"), "{}")
    assert (disk.cut() / "home/net/key").read_text() == "{}"

    (box.home / "config.toml").write_text("loop_limit = 7\n")
    archive.write(Home(), disk.path / "saved.tgz")
    saved = disk.cut() / "saved.tgz"
    second = Home(disk.path / "second")
    install(second, saved)

    found = disk.cut() / "second"
    assert (found / "config.toml").read_text() == "loop_limit = 7\n"
    assert (found / "net/key").read_text() == "{}"
    assert box.texts("b", env={"COMMS_HOME": str(found)}) == ["kept"]
