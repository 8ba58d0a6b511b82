"""`session.workers`: start, watch and control workers.

The broker decides and runs nothing, so a spawn takes four steps here: ask what each order would
run, and check that it can run in this environment; queue the orders, under one card; make their
worktrees; start their supervisors.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict

from comms.client import orders as ordering
from comms.client import supervisors
from comms.client.caller import Caller
from comms.client.calls import Call
from comms.client.orders import Schema as Schema
from comms.plans import terms
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import (
    FollowUp,
    GetConversation,
    GetWorker,
    Launched,
    ListWorkers,
    PlanWorker,
    Spawn,
    Steer,
    StopWorker,
    WaitForWorker,
)
from comms.protocol.records import Draft, Receipt
from comms.protocol.worker_records import INHERIT, Plan, Worker, numbered
from comms.system import worktrees

TaskAt = tuple[str, int]  # a task's ID and revision, as `Tasks.run` gives them


class _Named(TypedDict):
    worker: str
    generation: int | None
    human: bool
    piped: bool


class Workers:
    """A worker is named by its record, which pins its generation, or by its ID or name.

    `human` says that a person acts, who may control any worker. Unless `piped`, they are also
    shown everything, so never hand those answers to a model.
    """

    def __init__(self, session: Caller, human: bool = False, piped: bool = False) -> None:
        self.session, self._link = session, session.link
        self._human, self._piped = human, piped
        self.model: str | None = None  # this session's own, if its host's adapter knows it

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
        model: str | None = None,
        skills: Sequence[str] | None = None,
        worktree: bool | None = None,
        fork: bool = False,
        siblings: bool = False,
        wait: bool = False,
        wait_approval: bool = False,
        admit: bool = True,
        task: TaskAt | None = None,
    ) -> Worker:
        """Show the card and queue a worker. Its result comes as mail, unless you `wait` for it.

        `cwd` starts from this session's folder. `timeout`, `write` and `tools` can only narrow.
        `model` is one that the profile allows, or "inherit". `worktree` gives it a branch and
        checkout of its own, and `fork` a copy of this session's conversation. Workers that were
        spawned with `siblings` may message each other.
        """
        order = {
            **{"profile": profile, "text": text, "schema": schema, "name": name, "cwd": cwd},
            **{"effort": effort, "timeout": timeout, "write": write, "tools": tools},
            **{"model": model, "skills": skills, "worktree": worktree},
            **{"fork": fork or None, "siblings": siblings or None},
        }
        queued = await self._queue([order], wait_approval, task)
        return (await self._start(queued, wait, admit))[0]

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

    async def plan(self, profile: str, **options: Any) -> Plan:
        """What `spawn` would run with these options, or why it could not. It shows no card."""
        return await self._link.request(await self.order(profile, **options))

    async def order(self, profile: str, **options: Any) -> PlanWorker:
        """As `plan`, but gives the order that the broker would get."""
        given = {"profile": profile, "text": "(only a plan)", **options}
        (order,) = ordering.batch([given], self._link.calls.new_id)
        await self._prepare(order)
        return order

    async def all(self) -> list[Worker]:
        """The latest generation of each worker in this scope, oldest first, without results."""
        return (await self._link.request(ListWorkers(human=self._human, piped=self._piped))).workers

    async def get(self, worker: str | Worker, generation: int | None = None) -> Worker:
        """Looking consumes nothing."""
        return await self._link.request(GetWorker(**self._named(worker, generation)))

    async def wait(
        self, worker: str | Worker, generation: int | None = None, *, admit: bool = True
    ) -> Worker:
        """Until the generation ends. A result that you get here does not come as mail too.

        With `admit=False` its `reply` stays claimed until you `admit` or `release` it.
        """
        return (await self.wait_all([await self.get(worker, generation)], admit=admit))[0]

    async def wait_all(self, workers: Iterable[Worker], *, admit: bool = True) -> list[Worker]:
        """As `wait`, for several. If it is cancelled, all their results come as mail."""
        return await self._collect(self._begin_waits(workers), admit)

    async def steer(
        self, worker: str | Worker, text: str, generation: int | None = None
    ) -> Receipt:
        """Send directions to a generation that is queued or running."""
        found = await self.get(worker, generation)
        steering = Steer(**self._named(found), id=self._message_id(found, text), text=text)
        return await self._link.request(steering)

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
        last = await self.get(worker, generation)
        request = FollowUp(
            **self._named(last),
            id=self._message_id(last, text),
            text=text,
            json_schema=ordering.packed(schema),
        )
        if task:
            request.task, request.task_revision = task
        if last.plan and os.path.isdir(last.plan.cwd):  # a removed worktree is made again later
            terms.check_runnable(last.plan)
        await self._link.request(request)
        revived = await self.get(last.id, last.generation + 1)
        return (await self._start([revived], wait, admit))[0]

    async def stop(
        self, worker: str | Worker, generation: int | None = None, *, admit: bool = True
    ) -> Worker:
        """Stop it and all below it, and wait until they have ended. Check for `unconfirmed`."""
        named = self._named(await self.get(worker, generation))
        return (await self._collect([self._link.start(StopWorker(**named))], admit))[0]

    async def _queue(
        self, given: list[Mapping[str, Any]], wait_approval: bool, task: TaskAt | None = None
    ) -> list[Worker]:
        orders = ordering.batch(given, self._link.calls.new_id)
        for number, order in enumerate(orders, 1):
            try:
                await self._prepare(order)
            except CommsError as error:
                raise numbered(error, number, len(orders)) from None
        request = Spawn(workers=[*orders], approval=self.session._approval(wait_approval))
        if task:
            request.task, request.task_revision = task
        (await self.session._wait(self._link.start(request))).result()
        return await asyncio.gather(*(self.get(order.id) for order in orders))

    async def _prepare(self, order: PlanWorker) -> None:
        """Fill in what only this side can know: the model to inherit, and the commit."""
        insists = order.model == INHERIT
        if insists:
            order.model = None
        plan = await self._link.request(order)
        if insists or plan.inherits:
            order.model = await self._own_model(plan, insists)
            plan = await self._link.request(order)
        terms.check_runnable(plan)
        if plan.worktree:
            order.base = await asyncio.to_thread(worktrees.head, plan.cwd)

    async def _own_model(self, plan: Plan, insists: bool) -> str | None:
        own = await self._link.request(GetConversation())
        model = None
        if plan.host and own.host == plan.host:
            model = own.model or self.model
            if not model and own.id:
                model = terms.model_of(plan.host, own.id)
        if insists and not model:
            cause = f"This session has no model that {plan.profile} could inherit."
            fix = "Only an agent in the same host has one. Give the model's name."
            raise CommsError("NOT_ALLOWED", cause, fix)
        return model

    async def _start(self, workers: Sequence[Worker], wait: bool, admit: bool) -> list[Worker]:
        # The waits begin first, so that even the quickest result is kept for them.
        waits = self._begin_waits(workers) if wait else []
        runs = [f"{worker.id}:{worker.generation}" for worker in workers]
        try:
            await self._make_worktrees(workers, waits)
            home = self._link.calls.home
            await asyncio.to_thread(supervisors.launch, home, workers[0].scope, runs)
            reports = (self._link.request(Launched(**self._named(each))) for each in workers)
            started = await asyncio.gather(*reports)
        except BaseException:
            for call in waits:
                self._link.abandon(call)
            raise
        if wait:
            return await self._collect(waits, admit)
        return started

    async def _make_worktrees(self, workers: Sequence[Worker], waits: list[Call]) -> None:
        """If one cannot be made, all the runs fail, and none ever starts in the shared tree."""
        wanted = [worker.worktree for worker in workers if worker.worktree]
        try:
            for worktree in wanted:
                await asyncio.to_thread(worktrees.create, worktree)
        except CommsError as error:
            waits = waits or self._begin_waits(workers)
            for worker in workers:
                await self._link.request(Launched(**self._named(worker), failure=error.message))
            await self._collect(waits, admit=True)  # this error says it all, so no mail need come
            for worktree in wanted:
                await asyncio.to_thread(worktrees.remove_if_merged, worktree)
            cause = f"No worktree could be made, so nothing was started. {error.message}"
            raise CommsError(error.code, cause, error.next_action) from None

    def _begin_waits(self, workers: Iterable[Worker]) -> list[Call]:
        return [self._link.start(WaitForWorker(**self._named(worker))) for worker in workers]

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

    def _named(self, worker: str | Worker, generation: int | None = None) -> _Named:
        """A record gives ID and generation, so a call repeated after an outage means that run."""
        if isinstance(worker, Worker):
            return self._named(worker.id, worker.generation if generation is None else generation)
        return _Named(worker=worker, generation=generation, human=self._human, piped=self._piped)

    def _message_id(self, worker: Worker, text: str) -> str:
        limits.check_draft(Draft(to=worker.id, text=text))
        return self._link.calls.new_id()
