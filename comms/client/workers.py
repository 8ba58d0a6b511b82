"""`session.workers`: start, watch and control workers.

The broker decides and runs nothing, so a spawn takes three steps here: complete each order, and
check that it can run in this environment; queue the orders, under one card; start their
supervisors.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict

from comms.client import orders as ordering
from comms.client import preparing, supervisors
from comms.client.caller import Caller
from comms.client.calls import Call
from comms.client.orders import Schema as Schema
from comms.plans import terms
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.errands import AttachWorker, DiscardWorktree, RemoveWorktree
from comms.protocol.operations.tasks import Needed, WaitForTasks
from comms.protocol.operations.workers import (
    FollowUp,
    GetWorker,
    Launched,
    ListWorkers,
    Order,
    Queued,
    Spawn,
    Steer,
    StopWorker,
    WaitForWorker,
)
from comms.protocol.records import Draft, Receipt
from comms.protocol.task_records import Waited
from comms.protocol.work_records import Checkout
from comms.protocol.worker_records import Plan, Removal, Worker, numbered


class _Named(TypedDict):
    worker: str
    generation: int | None
    human: bool
    piped: bool


class Workers:
    """A worker is named by its record, which pins its generation, or by its ID, name or task.

    `human` says that a person acts, who may control any worker. Unless `piped`, they are also
    shown everything, so never hand those answers to a model.
    """

    def __init__(self, session: Caller, human: bool = False, piped: bool = False) -> None:
        self.session = session
        self._link = session.link
        self._human = human
        self._piped = piped
        self.model: str | None = None  # this session's own, if its host's adapter knows it

    async def spawn(
        self,
        profile: str,
        text: str,
        *,
        wait: bool = False,
        wait_approval: bool = False,
        admit: bool = True,
        **options: Any,
    ) -> Worker:
        """Show the card and queue a worker. Its result comes as mail, unless you `wait` for it.

        `options` are `schema` and the fields of an `Order`.
        `cwd` starts from this session's folder. `timeout`, `write` and `tools` can only narrow.
        `model` is one that the profile allows, or "inherit". `worktree` gives it a branch and
        checkout of its own, and `fork` a copy of this session's conversation. Workers that were
        spawned with `siblings` may message each other.
        """
        order = ordering.of({"profile": profile, "text": text, **options})
        return (await self.start([order], wait=wait, wait_approval=wait_approval, admit=admit))[0]

    async def spawn_many(
        self,
        orders: Iterable[Mapping[str, Any]],
        *,
        wait: bool = False,
        wait_approval: bool = False,
        admit: bool = True,
        on_start: Callable[[list[Worker]], object] | None = None,
    ) -> list[Worker]:
        """Each order holds the arguments of `spawn`."""
        return await self.start(
            ordering.batch(list(orders)),
            wait=wait,
            wait_approval=wait_approval,
            admit=admit,
            on_start=on_start,
        )

    async def start(
        self,
        orders: Sequence[Order],
        *,
        wait: bool = False,
        wait_approval: bool = False,
        admit: bool = True,
        on_start: Callable[[list[Worker]], object] | None = None,
    ) -> list[Worker]:
        """All start under one card, or none does. `on_start` is told when a wait begins."""
        ordering.check_texts(orders)
        completed = []
        for number, order in enumerate(orders, 1):
            try:
                completed.append(await preparing.completed(self._link, order, self.model, False))
            except CommsError as error:
                raise numbered(error, number, len(orders)) from None
        request = Spawn(workers=completed, approval=self.session._approval(wait_approval))
        queued = await self.session._approved(request)
        workers = await asyncio.gather(*(self.get(order.id) for order in completed))
        if on_start and wait:
            on_start(workers)
        return await self.launch(workers, queued, wait, admit)

    async def plan(self, profile: str, **options: Any) -> Plan:
        """What `spawn` would run with these options, or why it could not. It shows no card."""
        order = ordering.of({"profile": profile, **options})
        return (await preparing.planned(self._link, order, self.model))[1]

    async def all(self) -> list[Worker]:
        """The latest generation of each worker in this scope, oldest first, without results."""
        return (await self._link.request(ListWorkers(human=self._human, piped=self._piped))).workers

    async def own(self) -> list[Worker]:
        """Those of `all` that this session started."""
        return [worker for worker in await self.all() if worker.parent == self.session.id]

    async def get(self, worker: str | Worker, generation: int | None = None) -> Worker:
        """Looking consumes nothing."""
        return await self._link.request(GetWorker(**self._named(worker, generation)))

    async def wait(
        self, worker: str | Worker, generation: int | None = None, *, admit: bool = True
    ) -> Worker:
        """Until the generation ends. A result that you get here does not come as mail too.

        With `admit=False` its `reply` stays claimed until you `admit` or `release` it. For an agent
        or a person the wait also ends with a `question` from one of their workers.
        """
        return (await self.wait_all([await self.get(worker, generation)], admit=admit))[0]

    async def wait_all(self, workers: Iterable[Worker], *, admit: bool = True) -> list[Worker]:
        """As `wait`, for several. If it is cancelled, all their results come as mail."""
        return await self._collect(self._begin_waits(workers), admit)

    async def wait_any(
        self, ids: Iterable[str], *, timeout: float | None = None, admit: bool = True
    ) -> Waited:
        """Until any of these workers ends or asks, or any of these tasks needs somebody."""
        named = list(dict.fromkeys(ids))
        tasks = [each for each in named if each.startswith("t-") and each[2:].isdecimal()]
        calls = self._begin_waits([await self.get(each) for each in named if each not in tasks])
        of_tasks = []
        if tasks:
            of_tasks.append(self._link.start(WaitForTasks(tasks=tasks, human=self._human)))
        if not named:
            raise CommsError(
                "BAD_INPUT", "There is nothing to wait for.", "Name a worker or a task."
            )
        waits = [asyncio.create_task(self._link.wait(call)) for call in [*calls, *of_tasks]]
        try:
            await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            ended = [call for call in calls if call.done]
            needed = [call for call in of_tasks if call.done]
            for call, wait in zip([*calls, *of_tasks], waits, strict=True):
                if not call.done:
                    wait.cancel()  # which abandons the call, so its result comes as mail
            await asyncio.gather(*waits, return_exceptions=True)
        if not (ended or needed):
            cause = f"None of them ended within {timeout:g} s. They go on."
            raise CommsError("TIMEOUT", cause, "Wait again.")
        needs = [need for call in needed for need in Needed.load(call.result()).needs]
        return Waited(workers=await self._collect(ended, admit), needs=needs)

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
    ) -> Worker:
        """Revive a parked worker as a new generation. `generation` is the one that has ended."""
        last = await self.get(worker, generation)
        request = FollowUp(
            **self._named(last),
            id=self._message_id(last, text),
            text=text,
            json_schema=ordering.packed(schema),
        )
        check_revivable(last)
        queued = await self._link.request(request)
        revived = await self.get(last.id, last.generation + 1)
        return (await self.launch([revived], queued, wait, admit))[0]

    async def stop(
        self, worker: str | Worker, generation: int | None = None, *, admit: bool = True
    ) -> Worker:
        """Stop it and all below it, and wait until they have ended. Check for `unconfirmed`."""
        named = self._named(await self.get(worker, generation))
        return (await self._collect([self._link.start(StopWorker(**named))], admit))[0]

    # Worktrees

    async def diff(self, worker: str | Worker, *options: str, limit: int = -1) -> bytes:
        """Its worktree's change as it stands, committed or not. `options` are git diff's."""
        from comms.work import diffs

        found = await self.get(worker)
        if not (worktree := found.worktree):
            cause = f"{found.id} has no worktree that this session may see."
            raise CommsError("NO_CHANGE", cause, "git diff shows the shared tree.")
        checkout = found.checkout or Checkout(origin=worktree.origin)
        return await asyncio.to_thread(diffs.live, worktree, checkout, *options, limit=limit)

    async def remove_merged(self, worker: str | Worker | None = None) -> list[Removal]:
        """Remove each worktree that nothing needs and whose work is merged, or only that one's."""
        from comms.client import errands

        found = [await self.get(worker)] if worker else await self.all()
        removals = []
        for each in reversed(found):  # a child's goes before the one that it was made from
            if each.worktree:
                request = RemoveWorktree(id=errands.new_id(), **self._named(each))
                performed = await errands.follow(self._link, await self._link.request(request))
                removals += [performed.removal] if performed.removal else []
        return removals[::-1]

    async def discard(self, worker: str | Worker, *, wait_approval: bool = False) -> Removal:
        """Remove its worktree whatever that holds, after a card that names what is lost."""
        from comms.client import errands

        named = self._named(await self.get(worker))
        look = RemoveWorktree(id=errands.new_id(), look=True, **named)
        (await errands.follow(self._link, await self._link.request(look))).raise_if_stuck()
        approval = self.session._approval(wait_approval)
        request = DiscardWorktree(id=errands.new_id(), approval=approval, **named)
        performed = await errands.follow(self._link, await self.session._approved(request))
        performed.raise_if_stuck()
        if not (performed.removal and performed.removal.removed):
            cause = performed.removal.reason if performed.removal else ""
            again = Hint("To look again: {}", Do("workers", named["worker"], discard=True))
            raise CommsError("STALE", cause or "Whether it was removed is not known.", again)
        return performed.removal

    @contextlib.asynccontextmanager
    async def attach(self, worker: str | Worker) -> AsyncIterator[tuple[list[str], str]]:
        """Park it for a person. Gives the command that opens its host's screen, and its folder.

        What is in its worktree afterwards is the next attempt at its task.
        """
        from comms.client import errands

        found = await self.get(worker)
        request = AttachWorker(id=errands.new_id(), look=True, **self._named(found))
        seen = await self._link.request(request)
        terms.screen(seen.plan, seen.context)  # so that nothing is stopped in vain
        if found.state != "parked":
            await self.stop(found)
        request.look = False
        held = await self._link.request(request)
        errand = held.errand
        if errand and errand.step and errand.step.kind == "prepare":
            facts, answer = await errands.perform_step(self._link, errand)
            errands.Performed(facts, None).raise_if_stuck()
            errand = answer.errand
        assert errand
        try:
            yield terms.screen(held.plan, held.context), held.plan.cwd
        except BaseException:
            errands.abandon(self._link, errand)
            raise
        (await errands.perform(self._link, errand)).raise_if_stuck()

    # Steps that `Tasks` takes too

    async def launch(
        self, workers: Sequence[Worker], queued: Queued, wait: bool, admit: bool
    ) -> list[Worker]:
        """Start the supervisors of runs that have just been queued."""
        # The waits begin first, so that even the quickest result is kept for them.
        waits = self._begin_waits(workers) if wait else []
        try:
            if queued.launch:
                home = self._link.calls.home
                names = [f"{worker.id}:{worker.generation}" for worker in workers]
                await asyncio.to_thread(supervisors.launch, home, workers[0].scope, names)
                reports = (self._link.request(Launched(**self._named(each))) for each in workers)
                workers = await asyncio.gather(*reports)
        except BaseException:
            for call in waits:
                self._link.abandon(call)
            raise
        return await self._collect(waits, admit) if wait else list(workers)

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
        if admit:
            await self.admit(workers)
        return workers

    async def admit(self, workers: Iterable[Worker]) -> None:
        """Count as read what the waits for these have claimed."""
        if ids := [worker.taken.id for worker in workers if worker.taken]:
            await self.session.admit(ids)

    def _named(self, worker: str | Worker, generation: int | None = None) -> _Named:
        """A record gives ID and generation, so a call repeated after an outage means that run."""
        if isinstance(worker, Worker):
            return self._named(worker.id, worker.generation if generation is None else generation)
        return _Named(worker=worker, generation=generation, human=self._human, piped=self._piped)

    def _message_id(self, worker: Worker, text: str) -> str:
        limits.check_draft(Draft(to=worker.id, text=text))
        return self._link.calls.new_id()


def check_revivable(last: Worker) -> None:
    if last.plan and os.path.isdir(last.plan.cwd):  # a removed worktree is made again later
        terms.check_runnable(last.plan)
