"""Restoring a backup that was made while things were going on."""

import asyncio

import psutil

import comms
from comms.system.home import Home
from support.clients import arrival, yes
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
