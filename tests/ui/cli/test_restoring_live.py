"""Restoring a backup that was made while things were going on."""

import asyncio
import contextlib
import sqlite3

import psutil
import pytest

import comms
from comms.system.home import Home
from support.clients import arrival, refused, yes
from support.machines import fleet
from support.restoring import install

SLOW = '[profiles.slow]\ncommand = ["sh", "-c", "echo $$ > pid; exec sleep 600"]\n'


async def restored(box, home):
    await asyncio.to_thread(install, home, box.cwd / "saved.tgz")


async def started(box):
    """The process of the slow worker."""
    path = box.cwd / "pid"
    while not (path.exists() and path.read_text()):
        await asyncio.sleep(0.01)
    return psutil.Process(int(path.read_text()))


async def test_a_worker_stays_stopped_and_an_open_ask_goes_on_with_no_repeat(box, pair):
    a, b = pair
    (box.home / "config.toml").write_text(SLOW)
    worker = await a.workers.spawn("slow", "work")
    await started(box)
    box.run("a", "backup", "saved.tgz")
    with refused("WORKER_STATE", worker.id):
        await restored(box, Home())
    await a.workers.stop(worker)
    asking = asyncio.create_task(a.ask("b", "Still there?"))
    request = await arrival(b)

    await restored(box, Home())
    await b.reply(request.respond_to, "Yes")
    assert (await asking).reply.text == "Yes"
    assert await b.take() == []
    assert (await a.workers.wait(worker.id)).outcome == "stopped"


async def test_a_second_home_signals_no_process_of_the_first(box, pair):
    a, _ = pair
    (box.home / "config.toml").write_text(SLOW)
    worker = await a.workers.spawn("slow", "work")
    process = await started(box)
    box.run("a", "backup", "saved.tgz")

    second = Home(box.root / "second")
    await restored(box, second)
    async with comms.connect(session_id="a", home=second.path, approve=yes) as twin:
        assert (await twin.workers.wait(worker.id)).outcome == "lost"
    assert process.status() != psutil.STATUS_ZOMBIE
    assert (await a.workers.stop(worker)).outcome == "stopped"


async def test_a_task_that_was_scheduled_does_not_start_in_a_second_home(box, join):
    a = await join("a")
    (box.home / "config.toml").write_text('[profiles.cat]\ncommand = ["cat"]\n')
    await a.tasks.add("Gate")
    await a.tasks.claim("t-1")
    await a.tasks.add("Later", depends_on=["t-1"])
    assert await a.tasks.run_ready("cat") == ["t-2"]
    box.run("a", "backup", "saved.tgz")

    second = Home(box.root / "second")
    await restored(box, second)
    async with comms.connect(session_id="a", home=second.path, approve=yes) as twin:
        await twin.tasks.accept("t-1")
        (need,) = await twin.tasks.wait("t-2", timeout=60)
        assert "restore" in need.detail
        assert await twin.workers.all() == []


@pytest.mark.parametrize("store_stays", [True, False])
async def test_a_machine_that_was_removed_stays_removed(box, store_stays):
    async with fleet() as machine:
        here, there = machine("here"), machine("there")
        here.add(there, "inbound")
        here.run(None, "backup", "saved.tgz")
        here.run("a", "net", "remove", "there")
        if not store_stays:
            with contextlib.closing(sqlite3.connect(here.home / "comms.db")) as db, db:
                db.execute("UPDATE origin SET id = 'another store'")
        shown = install(Home(here.home), here.cwd / "saved.tgz")
        assert shown.merged.store_stays == store_stays
        assert here.network().machines == []
