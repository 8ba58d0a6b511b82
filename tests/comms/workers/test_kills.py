"""Whichever process is killed, none is left untracked and no result is false."""

import asyncio
import signal
import time

import pytest

from support.hosts.processes import alive, kill, working_in
from support.sandbox import PATIENCE


async def gone(*processes):
    async with asyncio.timeout(PATIENCE):
        while any(map(alive, processes)):
            await asyncio.sleep(0.02)


def kill_both(box, puppet):
    """So that neither sees the other die."""
    puppet.supervisor.suspend()
    kill(box.brokers())
    kill([puppet.supervisor])


async def test_a_result_survives_the_broker_and_goes_once_to_the_call_that_waits(box, boss, team):
    taking = boss.link.begin("take", {"wait": None})
    waiting = asyncio.create_task(boss.workers.spawn("reader", "go", wait=True))
    puppet = await asyncio.to_thread(team.meet)
    await boss.status()
    kill(box.brokers())
    puppet.finish("whole")
    while alive(puppet.supervisor):  # this blocks the loop, so it reports before the parent is back
        time.sleep(0.02)
    kill(box.brokers())
    assert (await waiting).result == "whole"
    assert (await boss.status()).session.waiting == 0
    assert not taking.done


async def test_a_killed_parent_leaves_its_worker_tracked_and_its_result_waiting(box, boss, team):
    parent = box.start("parent", "spawn", "reader", "go", "--wait", "--wait-approval")
    async for status in boss.watch(everything=True):
        if status.requests:
            break
    await boss.decide((await boss.requests(human=True))[0])
    puppet = team.meet()
    parent.kill()
    parent.wait()
    (worker,) = await boss.workers.all()
    assert worker.state == "running"
    puppet.finish("kept")
    await boss.workers.wait(worker)
    assert [m["text"] for m in box.json("parent", "inbox", "--wait", "60")["messages"]] == ["kept"]


async def test_a_spawner_that_dies_before_the_launch_leaves_a_lost_worker(box, boss, team):
    script = (
        "import asyncio, os, subprocess, comms\n"
        "subprocess.run = lambda *args, **options: os._exit(9)\n"
        "async def main():\n"
        "    async def yes(card): return True\n"
        "    async with comms.connect(approve=yes) as me: await me.workers.spawn('writer', 'x')\n"
        "asyncio.run(main())"
    )
    assert box.spawn("python", "-c", script).wait(PATIENCE) == 9
    (worker,) = await boss.workers.all()
    assert (await boss.workers.wait(worker)).outcome == "lost"
    await boss.workers.spawn("writer", "next")
    assert team.meet().text == "next"


@pytest.mark.parametrize("broker_too", [False, True])
async def test_a_killed_supervisor_is_a_lost_worker_with_no_process_left(
    box, boss, team, broker_too
):
    worker = await boss.workers.spawn("writer", "go")
    puppet = team.meet()
    puppet.do("print('half a result', flush=True)")
    strays = [puppet.leave_behind("start_new_session=True"), puppet.leave_behind("env={}")]
    kill_both(box, puppet) if broker_too else kill([puppet.supervisor])
    ended = await boss.workers.wait(worker)
    assert (ended.state, ended.outcome, ended.result) == ("parked", "lost", None)
    assert not any(map(alive, [puppet.process, *strays]))
    await boss.workers.followup(worker, "again")
    assert team.meet().text == "again"


async def test_cleanup_that_cannot_be_confirmed_says_so_and_keeps_the_lease(box, boss, team):
    worker = await boss.workers.spawn("writer", "go")
    puppet = team.meet()
    unmarked = puppet.leave_behind("env={}")
    kill_both(box, puppet)
    kill([puppet.process])  # which leaves no proof of whose the other process is
    ended = await boss.workers.wait(worker)
    assert (ended.state, ended.outcome, ended.leftover) == ("unconfirmed", "lost", [unmarked.pid])
    assert str(unmarked.pid) in box.run("boss", "stop", worker.id, status=1).stderr
    assert "cleanup unconfirmed" in box.run("boss", "workers").stdout
    (item,) = box.json("boss", "todo")["items"]
    assert (item["kind"], item["id"]) == ("unconfirmed", worker.id)

    kill(box.brokers())
    assert (await boss.workers.spawn("writer", "next")).state == "queued"
    assert alive(unmarked)
    unmarked.kill()
    assert team.meet().text == "next"
    assert (await boss.workers.get(worker)).state == "parked"
    assert box.json("boss", "todo")["items"] == []


async def test_a_stop_ends_even_if_the_supervisor_is_frozen(boss, team):
    worker = await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    puppet.supervisor.suspend()
    assert (await boss.workers.stop(worker)).outcome == "stopped"
    assert not alive(puppet.process)
    assert not alive(puppet.supervisor)


async def test_a_supervisor_told_to_exit_stops_its_worker(boss, team):
    worker = await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    puppet.supervisor.send_signal(signal.SIGTERM)
    assert (await boss.workers.wait(worker)).outcome == "stopped"
    assert not alive(puppet.process)


async def test_the_time_limit_holds_while_the_broker_is_frozen(box, boss, team):
    worker = await boss.workers.spawn("reader", "go", timeout=5)
    puppet = team.meet()
    (broker,) = box.brokers()
    broker.suspend()
    await gone(puppet.process)
    broker.resume()
    assert (await boss.workers.wait(worker)).outcome == "timeout"


async def test_deleting_the_home_ends_its_workers(box, boss, team):
    await boss.workers.spawn("writer", "running")
    await boss.workers.spawn("writer", "queued")
    team.meet()
    supervisors = [p for p in working_in(box.root) if "comms.workers.supervisor" in p.cmdline()]
    assert len(supervisors) == 2
    await boss.link.close()
    box.delete_home()
    kill(box.brokers())
    await gone(*supervisors, *working_in(box.cwd))
