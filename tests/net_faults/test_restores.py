"""A home goes back to a backup while the other machine carries on."""

import contextlib
import shutil
import sqlite3

from support.machines import needs_server, reaches, until
from support.terminal import Terminal

pytestmark = needs_server


def back_up(machine):
    with (
        contextlib.closing(sqlite3.connect(machine.home / "comms.db")) as store,
        contextlib.closing(sqlite3.connect(machine.root / "backup.db")) as backup,
    ):
        store.backup(backup)


async def lose_the_store_and_restore(machine):
    await machine.stop()
    for path in machine.home.glob("comms.db*"):
        path.unlink()
    restoring = Terminal(machine, "restore", "backup.tar.gz")
    restoring.wait("[y/N]")
    restoring.press("y")
    assert restoring.exit_status() == 0, restoring.text


async def restore(machine):
    await machine.stop()
    for journal in machine.home.glob("comms.db-*"):
        journal.unlink()
    shutil.copy(machine.root / "backup.db", machine.home / "comms.db")


async def take(session, count):
    got = []
    while len(got) < count:
        got += await session.take(wait=60)
    await session.admit([message.id for message in got])
    return [(message.text, message.redelivered) for message in got]


async def paired(machine):
    host, guest = machine("host"), machine("guest")
    host.run_relay()
    guest.use_relay(host)
    host.pair(guest, trusted=True)
    steady = await host.join("steady")
    await guest.sees("steady@host")
    return host, guest, steady


async def test_a_restored_receiver_is_sent_what_it_lost_or_both_ends_report_the_gap(machine):
    host, guest, steady = await paired(machine)
    async with guest.connect("me") as me:
        await host.sees("me@guest")
        await steady.send("me@guest", "before the backup")
        await take(me, 1)
        back_up(guest)
        pruned = await steady.send("me@guest", "pruned since")
        await take(me, 1)
        await reaches(steady, pruned.id, "admitted")
        host.run(None, "prune", "--older-than", "0s")
        kept = await steady.send("me@guest", "kept")
        await take(me, 1)
        await reaches(steady, kept.id, "admitted")
    await restore(guest)
    await steady.send("me@guest", "while it was away")
    async with guest.connect("me") as me:
        assert await take(me, 2) == [("kept", True), ("while it was away", False)]
        await until(lambda: host.view_of(guest).lost_there == guest.view_of(host).lost_here == 1)
        assert "undid 1 message" in guest.run(None, "net", "status").stdout


async def test_a_restored_senders_new_mail_arrives_and_its_old_mail_does_not_repeat(machine):
    _, guest, steady = await paired(machine)
    async with guest.connect("me") as me:
        await me.pair("steady@host")
        (link,) = guest.links()
        link.suspend()
        in_outbox = await me.send("steady@host", "queued at the backup")
        back_up(guest)
        link.resume()
        await me.send("steady@host", "after the backup")
        assert len(await take(steady, 2)) == 2
    await restore(guest)
    async with guest.connect("me") as me:
        await me.send("steady@host", "after the restore")
        assert await take(steady, 1) == [("after the restore", False)]
        await reaches(me, in_outbox.id, "admitted")


async def test_the_relays_own_machine_is_restored_by_the_command_and_then_deleted(machine):
    host, guest = machine("host"), machine("guest")
    host.run_relay()
    guest.use_relay(host)
    host.pair(guest, trusted=True)
    me = await guest.join("me")
    host.run("desk", "status")
    host.run("desk", "backup", "backup.tar.gz")
    await guest.sees("desk@host", "away")
    sent = await me.send("desk@host", "after the backup")
    await reaches(me, sent.id, "stored")

    await lose_the_store_and_restore(host)
    (again,) = host.json("desk", "inbox", "--wait", "60")["messages"]
    assert (again["text"], again["redelivered"]) == ("after the backup", True)
    await reaches(me, sent.id, "admitted")

    host.delete_home()
    await until(lambda: not (host.brokers() or host.links() or host.servers()))
    assert not host.home.exists()


async def test_mail_with_no_receipt_is_marked_after_a_restore_and_later_mail_is_not(machine):
    host, guest, steady = await paired(machine)
    async with guest.connect("me") as me:
        await host.sees("me@guest")
        await steady.pair("me@guest")
        guest.run("me", "backup", "backup.tar.gz")
    await guest.stop()
    # Neither end can tell this from mail that was read in the lost store, whose receipt never left.
    await reaches(steady, (await steady.send("me@guest", "in doubt")).id, "relayed")
    await lose_the_store_and_restore(guest)
    async with guest.connect("me") as me:
        assert await take(me, 1) == [("in doubt", True)]
        await until(lambda: guest.view_of(host).reachable)
        await steady.send("me@guest", "new")
        assert await take(me, 1) == [("new", False)]


async def test_mail_waits_at_the_relay_for_a_machine_that_is_off_and_needs_no_sender(machine):
    host, guest, _ = await paired(machine)
    third = machine("third")
    third.use_relay(host)
    host.pair(third)
    guest.pair(third, trusted=True)
    async with third.connect("you"):
        await guest.sees("you@third")
    await third.stop()
    async with guest.connect("me") as me:
        await until(lambda: not guest.view_of(third).reachable)
        sent = await me.send("you@third", "for later")
        assert sent.state == "queued"
        await reaches(me, sent.id, "relayed")
    await guest.stop()
    async with third.connect("you") as you:
        assert await take(you, 1) == [("for later", False)]
    await third.stop()
    async with guest.connect("me") as me:
        await reaches(me, sent.id, "admitted")


async def test_a_killed_broker_with_no_client_is_brought_back_by_its_link(machine):
    host, guest, _ = await paired(machine)
    (killed,) = guest.brokers()
    killed.kill()
    await until(lambda: [broker for broker in guest.brokers() if broker != killed])
    await until(lambda: len(guest.links()) == 1 and host.view_of(guest).reachable)
