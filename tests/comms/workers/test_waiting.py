"""`comms wait` on a worker, whose turn is one generation."""

import asyncio


async def test_a_wait_covers_the_queue_a_restart_and_a_killed_supervisor(box, team, boss):
    team.configure("max_workers = 1")
    first = await boss.workers.spawn("reader", "one")
    second = await boss.workers.spawn("reader", "two")
    waits = [asyncio.create_task(boss.wait_idle(worker.id)) for worker in (first, second)]
    puppet = await asyncio.to_thread(team.meet)
    await boss.status()
    box.kill_broker()
    await boss.status()
    assert not any(wait.done() for wait in waits)

    puppet.finish()
    assert not (await waits[0]).already
    puppet = await asyncio.to_thread(team.meet)
    assert not waits[1].done()
    puppet.supervisor.kill()
    assert not (await waits[1]).already
    assert box.json("boss", "wait", first.id, "--idle")["already"]
    assert len(await boss.take()) == 2  # the waits took neither result
