"""The runner: the detached process behind `task run --ready`.

A worker gets the environment of whoever spawns it, which the broker never holds. So a process
that has the caller's environment stays behind, acts as the caller's session, and spawns each task
as the broker reports it ready. It decides nothing: the broker holds what the card pinned, and lets
through only those spawns. It ends when no task is left, and if it dies the broker says so.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from comms.client import changes
from comms.client.caller import Caller
from comms.client.link import Link
from comms.client.workers import Workers
from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import GetAssignment, GetTask, HoldTask, NextTasks, ReadyTasks
from comms.system import identity, interpreter
from comms.system.home import LOG, Home

_ATTACHED = b"attached\n"
_LAUNCH_SECONDS = 60.0
_LOOK_AGAIN_SECONDS = 2.0  # Git tells nobody of a merge made by hand
_PAUSE_SECONDS = 0.5
# Someone was quicker, or there is no room yet. The broker reports the task again if it still waits.
_PASSING = ("STALE", "TASK_TAKEN", "TASK_STATE", "TASK_BLOCKED", "BROKER_BUSY")


async def launch(
    session: Caller, scope: str, runner_id: str, profile: str, options: Mapping[str, Any]
) -> None:
    """Returns once the broker knows the runner's process."""
    job = {
        "runner": runner_id,
        "profile": profile,
        "options": options,
        # With no folder, so that it never moves the session.
        "hello": {"session": session.id, "scope": scope, "cwd": "", "via": "runner"},
    }
    if not await asyncio.to_thread(_start_process, session.link.calls.home, json.dumps(job)):
        cause = "The process that starts the tasks did not come up. Nothing is scheduled."
        raise CommsError("START_FAILED", cause)


def _start_process(home: Home, job: str) -> bool:
    with (
        contextlib.suppress(OSError, subprocess.TimeoutExpired),
        open(home.open(LOG, os.O_WRONLY | os.O_APPEND), "ab") as log,
    ):
        started = subprocess.run(
            interpreter.command("comms.client.run_tasks", home.path),
            input=job.encode(),
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=home.path,
            start_new_session=True,
            timeout=_LAUNCH_SECONDS,
        )
        return started.stdout == _ATTACHED
    return False


def main() -> None:
    job = json.load(sys.stdin)
    if os.fork():  # so that a launcher that lives on has no child to reap
        os._exit(0)
    try:
        asyncio.run(_serve(Home(sys.argv[1]), job))
    except CommsError as error:
        sys.exit(f"task runner {job['runner']}: {error}")


async def _serve(home: Home, job: dict[str, Any]) -> None:
    link = Link({**identity.surroundings(), **job["hello"]}, home)
    try:
        await link.request(NextTasks(runner=job["runner"], wait=False))
        with contextlib.suppress(BrokenPipeError):
            os.write(1, _ATTACHED)
        os.dup2(2, 1)  # closing the pipe lets the launcher go on
        await _Runner(Caller(link, None), job["profile"], job["options"]).run(job["runner"])
    finally:
        await link.close()


class _Runner:
    def __init__(self, session: Caller, profile: str, options: dict[str, Any]) -> None:
        self._link, self._workers = session.link, Workers(session)
        self._profile, self._options = profile, options
        self._held: set[str] = set()  # the tasks that wait for a merge

    async def run(self, runner_id: str) -> None:
        while True:
            answer = await self._next(runner_id)
            if answer.finished:
                return
            for task_id in answer.ready:
                await self._try(task_id)

    async def _next(self, runner_id: str) -> ReadyTasks:
        """While a task waits for a merge, this also gives that one every now and then."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_AGAIN_SECONDS if self._held else None):
                return await self._link.request(NextTasks(runner=runner_id))
        self._held.clear()
        return await self._link.request(NextTasks(runner=runner_id, wait=False))

    async def _try(self, task_id: str) -> None:
        try:
            unmerged = await self._unmerged_dependency(task_id)
            await self._link.request(HoldTask(task=task_id, unmerged=unmerged))
            if unmerged:
                self._held.add(task_id)
                return
            assignment = await self._link.request(GetAssignment(task=task_id))
            pinned = task_id, assignment.revision
            await self._workers.spawn(self._profile, assignment.text, task=pinned, **self._options)
        except CommsError as error:
            if error.code in _PASSING:
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                await self._link.request(HoldTask(task=task_id, failure=error.message[:2000]))

    async def _unmerged_dependency(self, task_id: str) -> str | None:
        """One that was accepted without its merge, so that HEAD lacks what the task builds on."""
        task = await self._link.request(GetTask(task=task_id))
        for other in task.depends_on:
            earlier = await self._link.request(GetTask(task=other))
            if await asyncio.to_thread(changes.awaits_merge, earlier.work):
                return other
        return None
