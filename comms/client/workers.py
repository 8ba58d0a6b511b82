"""`session.workers`: start, watch and control workers."""

from __future__ import annotations

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from comms.client.calls import Call
from comms.plans import terms
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Receipt
from comms.protocol.worker_records import BATCH, Plan, Worker, numbered
from comms.system import identity
from comms.system.home import LOG

if TYPE_CHECKING:
    from comms.client.session import Session

Schema = Mapping[str, Any] | bool
TaskAt = tuple[str, int]  # a task's ID and revision, as `Tasks.run` gives them
_OPTIONS = ("name", "cwd", "effort", "timeout", "write", "tools")
_PLAIN = (str, int, float, list, tuple, os.PathLike, type(None))
_LAUNCH_SECONDS = 60.0
# These say who the spawner is, and the worker is someone else.
_NOT_INHERITED = (identity.MARK, "COMMS_WORKER", "COMMS_SESSION", "CLAUDECODE")


class Workers:
    """A worker is named by its record, which pins its generation, or by its ID or name.

    `human` says that a person acts, who may control any worker. Unless `piped`, they are also
    shown everything, so never hand those answers to a model.
    """

    def __init__(self, session: Session, human: bool = False, piped: bool = False) -> None:
        self.session, self._link = session, session.link
        self._who = {"human": human, "piped": piped}

    async def spawn(
        self,
        profile: str,
        text: str,
        *,
        name: str | None = None,
        cwd: str | os.PathLike[str] | None = None,
        effort: str | None = None,
        schema: Schema | None = None,
        timeout: float | None = None,
        write: bool | None = None,
        tools: Sequence[str] | None = None,
        wait: bool = False,
        wait_approval: bool = False,
        admit: bool = True,
        task: TaskAt | None = None,
    ) -> Worker:
        """Show the card and queue a worker. Its result comes as mail, unless you `wait` for it.

        `cwd` starts from this session's folder. `timeout`, `write` and `tools` can only narrow.
        """
        options = dict(zip(_OPTIONS, (name, cwd, effort, timeout, write, tools), strict=True))
        order = {"profile": profile, "text": text, "schema": schema, **options}
        return (await self._start(await self._queue([order], wait_approval, task), wait, admit))[0]

    async def spawn_many(
        self,
        orders: Iterable[Mapping[str, Any]],
        *,
        wait: bool = False,
        wait_approval: bool = False,
        admit: bool = True,
        on_start: Callable[[list[Worker]], object] | None = None,
    ) -> list[Worker]:
        """Each order holds the arguments of `spawn`. All start under one card, or none does.

        `on_start` is told of the workers when the wait for them begins.
        """
        workers = await self._queue(list(orders), wait_approval)
        if on_start and wait:
            on_start(workers)
        return await self._start(workers, wait, admit)

    async def all(self) -> list[Worker]:
        """The latest generation of each worker in this scope, oldest first, without results."""
        listed = await self._link.call("workers", **self._who)
        return [Worker.load(worker) for worker in listed["workers"]]

    async def get(self, worker: str | Worker, generation: int | None = None) -> Worker:
        """Looking consumes nothing."""
        return Worker.load(await self._link.call("worker", **self._named(worker, generation)))

    async def wait(
        self, worker: str | Worker, generation: int | None = None, *, admit: bool = True
    ) -> Worker:
        """Until the generation ends. A result that you get here does not come as mail too.

        With `admit=False` its `reply` stays claimed until you `admit` or `release` it.
        """
        named = await self._pinned(worker, generation)
        return (await self._collect([self._link.begin("worker_wait", named)], admit))[0]

    async def steer(
        self, worker: str | Worker, text: str, generation: int | None = None
    ) -> Receipt:
        """Send directions to a generation that is queued or running."""
        told = self._telling(await self._pinned(worker, generation), text)
        return Receipt.load(await self._link.call("worker_steer", **told))

    async def followup(
        self,
        worker: str | Worker,
        text: str,
        generation: int | None = None,
        *,
        schema: Schema | None = None,
        wait: bool = False,
        admit: bool = True,
        task: TaskAt | None = None,
    ) -> Worker:
        """Revive a parked worker as a new generation. `generation` is the one that has ended."""
        named = await self._pinned(worker, generation)
        if plan := (await self.get(named["worker"])).plan:
            terms.check_program(plan)
        told = self._telling(named, text)
        await self._link.call("worker_followup", **told, **_for(task), json_schema=_packed(schema))
        revived = await self.get(named["worker"], named["generation"] + 1)
        return (await self._start([revived], wait, admit))[0]

    async def stop(
        self, worker: str | Worker, generation: int | None = None, *, admit: bool = True
    ) -> Worker:
        """Stop it and all below it, and wait until they have ended. Check for `unconfirmed`."""
        named = await self._pinned(worker, generation)
        return (await self._collect([self._link.begin("worker_stop", named)], admit))[0]

    async def _queue(
        self, orders: list[Mapping[str, Any]], wait_approval: bool, task: TaskAt | None = None
    ) -> list[Worker]:
        checked = self._orders(orders)
        for number, order in enumerate(checked, 1):
            try:
                terms.check_program(Plan.load(await self._link.call("worker_plan", **order)))
            except CommsError as error:
                raise numbered(error, number, len(checked)) from None
        args = {"workers": checked, "approval": self.session._approval(wait_approval), **_for(task)}
        (await self.session._wait(self._link.begin("spawn", args))).result()
        return await asyncio.gather(*(self.get(order["id"]) for order in checked))

    def _orders(self, orders: list[Mapping[str, Any]]) -> list[dict[str, Any]]:
        if not 1 <= len(orders) <= BATCH:
            cause = f"One spawn starts 1 to {BATCH} workers, not {len(orders)}."
            raise CommsError("BAD_INPUT", cause)
        checked = []
        for number, order in enumerate(orders, 1):
            try:
                checked.append(self._order(order))
            except CommsError as error:
                raise numbered(error, number, len(orders)) from None
        size = sum(len(f"{order['text']}{order['json_schema']}".encode()) for order in checked)
        if size > limits.FRAME_BYTES * 3 // 4:
            cause = "Together the assignments are over the limit of 1.5 MiB."
            raise CommsError("TOO_LARGE", cause, "Split the batch.")
        return checked

    def _order(self, order: Mapping[str, Any]) -> dict[str, Any]:
        known = ("profile", "text", "schema", *_OPTIONS)
        if not isinstance(order, Mapping) or not {"profile", "text"} <= set(order):
            raise CommsError("BAD_INPUT", "Each worker needs a `profile` and a `text`.")
        if unknown := [key for key in order if key not in known]:
            cause = f"{unknown[0]!r} is not a known key (known: {', '.join(known)})."
            raise CommsError("BAD_INPUT", cause)
        for key, value in order.items():
            if key != "schema" and not isinstance(value, _PLAIN):
                raise CommsError("BAD_INPUT", f"`{key}` cannot be a {type(value).__name__}.")
        worker_id = f"w-{os.urandom(4).hex()}"
        given = {key: order.get(key) for key in ("profile", "text", *_OPTIONS)}
        if isinstance(given["cwd"], os.PathLike):
            given["cwd"] = os.fspath(given["cwd"])
        assignment = self._link.calls.draft(Draft(to=worker_id, text=order["text"]))["id"]
        schema = _packed(order.get("schema"))
        return {**given, "id": worker_id, "assignment": assignment, "json_schema": schema}

    def _named(self, worker: str | Worker, generation: int | None) -> dict[str, Any]:
        if isinstance(worker, Worker):
            return self._named(worker.id, worker.generation if generation is None else generation)
        return {"worker": worker, "generation": generation, **self._who}

    async def _pinned(self, worker: str | Worker, generation: int | None) -> dict[str, Any]:
        """By ID and generation, so that a call repeated after an outage means the same run."""
        return self._named(await self.get(worker, generation), None)

    def _telling(self, named: dict[str, Any], text: str) -> dict[str, Any]:
        message = self._link.calls.draft(Draft(to=named["worker"], text=text))
        return {**named, "id": message["id"], "text": text}

    async def _start(self, workers: Sequence[Worker], wait: bool, admit: bool) -> list[Worker]:
        names = [self._named(worker, None) for worker in workers]
        # The waits begin first, so that even the quickest result is kept for them.
        waits = [self._link.begin("worker_wait", named) for named in names] if wait else []
        try:
            await asyncio.to_thread(self._launch, workers)
            calls = (self._link.call("worker_launched", **named) for named in names)
            started = [Worker.load(worker) for worker in await asyncio.gather(*calls)]
        except BaseException:
            for call in waits:
                self._link.abandon(call)
            raise
        return await self._collect(waits, admit) if wait else started

    def _launch(self, workers: Sequence[Worker]) -> None:
        """A failure needs no handling here: the broker ends a worker that has no supervisor."""
        home = self._link.calls.home
        env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        env |= {"COMMS_HOME": home.path, "COMMS_SCOPE": workers[0].scope}
        names = [f"{worker.id}:{worker.generation}" for worker in workers]
        with (
            contextlib.suppress(OSError, subprocess.TimeoutExpired),
            open(home.open(LOG, os.O_WRONLY | os.O_APPEND), "ab") as log,
        ):
            subprocess.run(
                [sys.executable, "-P", "-m", "comms.workers.supervisor", home.path, *names],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=home.path,
                env=env,
                start_new_session=True,
                timeout=_LAUNCH_SECONDS,
            )

    async def _collect(self, calls: list[Call], admit: bool) -> list[Worker]:
        try:
            answers = [(await self._link.wait(call)).result() for call in calls]
        except BaseException:
            for call in calls:
                self._link.abandon(call)  # results that had come go to ordinary intake
            raise
        workers = [Worker.load(answer) for answer in answers]
        if admit and (ids := [w.reply.id for w in workers if w.reply and w.claimed]):
            await self.session.admit(ids)
        return workers


def _for(task: TaskAt | None) -> dict[str, Any]:
    return {"task": task[0], "task_revision": task[1]} if task else {}


def _packed(schema: Schema | None) -> str | None:
    if schema is None:
        return None
    from comms.plans import schemas

    return schemas.pack(schema)
