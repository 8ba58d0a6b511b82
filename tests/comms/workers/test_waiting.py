"""`comms wait` on a worker, whose turn is one generation."""

import asyncio

from comms.client.workers import Workers
from support.clients import refused, until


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


async def test_a_persons_wait_ends_with_a_question_and_a_scripts_goes_on(boss, team):
    worker = await boss.workers.spawn("reader", "work")
    puppet = await asyncio.to_thread(team.meet)
    waiting = asyncio.create_task(Workers(boss, human=True).wait(worker))
    puppet.begin("comms('ask', 'boss', 'Tabs or spaces?')")
    asking = await waiting
    assert (asking.outcome, asking.question.text) == (None, "Tabs or spaces?")
    assert (await Workers(boss, human=True).wait(worker)).question.id == asking.question.id
    await boss.reply(asking.question.respond_to, "Spaces")
    assert (await asyncio.to_thread(puppet.answer))[1]["results"][0]["reply"]["text"] == "Spaces"
    puppet.finish()
    assert (await boss.workers.wait(worker)).result == "done"


async def test_one_wait_ends_with_any_of_several_workers_and_tasks(boss, team):
    await boss.tasks.add("work")
    await boss.tasks.run("t-1", "reader")
    of_the_task = await asyncio.to_thread(team.meet)
    worker = await boss.workers.spawn("reader", "other work")
    alone = await asyncio.to_thread(team.meet)
    with refused("TIMEOUT"):
        await boss.workers.wait_any([worker.id, "t-1"], timeout=0.05)
    of_the_task.begin("comms('ask', 'boss', 'May I?')")
    (need,) = (await boss.workers.wait_any([worker.id, "t-1"])).needs
    assert (need.reason, need.question.text) == ("question", "May I?")
    await boss.reply(need.question.respond_to, "Yes")
    alone.finish()
    waited = await boss.workers.wait_any([worker.id, "t-1"])
    assert ([each.result for each in waited.workers], waited.needs) == (["done"], [])
    assert await boss.take() == []


async def test_of_workers_that_were_started_together_only_the_last_result_wakes(boss):
    started = await boss.workers.spawn_many(
        [{"profile": "upper", "text": "a", "together": True}] * 3
    )
    await until(boss, lambda status: status.session.waiting == len(started))
    assert [message.quiet for message in await boss.take()] == [True, True, False]
