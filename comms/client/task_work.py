"""The part of `session.tasks` that needs this process: starting workers, and Git."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from comms.client import errands, preparing
from comms.client.caller import Caller
from comms.client.workers import Workers, check_revivable
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.errands import LandTask, LookAtWork
from comms.protocol.operations.tasks import (
    FixTask,
    GetAssignment,
    GetTask,
    ResumeRun,
    ScheduleTasks,
    WaitForTasks,
)
from comms.protocol.operations.workers import FollowUp, Order, Queued, Spawn
from comms.protocol.task_records import Attempt, Merged, Task
from comms.protocol.work_records import Checkout
from comms.protocol.worker_records import Worker
from comms.work import diffs

OnStart = Callable[[list[Worker]], object]


class Waiting(NamedTuple):
    """How a caller waits for the last round."""

    admit: bool
    on_start: OnStart | None


class TaskWork:
    def __init__(self, session: Caller, human: bool, piped: bool) -> None:
        self._session = session
        self._link = session.link
        self._human = human
        self._cwd = session.link.calls.cwd
        self._workers = Workers(session, human, piped)

    async def _get(self, task_id: str) -> Task:
        return await self._link.request(GetTask(task=task_id, human=self._human))

    # Workers

    async def run(
        self,
        task_id: str,
        revision: int | None,
        order: Order,
        worker: str | Worker | None,
        wait_approval: bool,
        waiting: Waiting | None,
    ) -> Worker:
        asked = GetAssignment(task=task_id, writes=False, cwd=self._cwd, human=self._human)
        assignment = await self._link.request(asked)
        request: Spawn | FollowUp
        if worker:
            last = await self._workers.get(worker)
            check_revivable(last)
            request = FollowUp(
                worker=last.id, generation=last.generation, text="", id=self._new_id()
            )
            request.json_schema = order.json_schema
            started = last.id, last.generation + 1
        else:
            if not order.cwd:  # a reviewer starts in the work's folder, and a writer in the task's
                order.cwd = assignment.folder
                asked.writes = (await preparing.planned(self._link, order, None))[1].write
                order.cwd = (await self._link.request(asked)).folder
            order = await preparing.completed(self._link, order, None, for_task=True)
            request = Spawn(workers=[order])
            started = order.id, 1
        request.task = task_id
        request.task_revision = revision or assignment.revision
        request.approval = self._session._approval(wait_approval)
        request.human = self._human
        queued = await self._session._approved(request)
        return await self._launch(task_id, await self._workers.get(*started), queued, waiting)

    async def fix(self, task_id: str, text: str, waiting: Waiting | None) -> Worker:
        request = FixTask(task=task_id, id=self._new_id(), text=text, human=self._human)
        fixing = await self._link.request(request)
        revived = await self._workers.get(fixing.worker, fixing.generation)
        return await self._launch(task_id, revived, fixing, waiting)

    async def _launch(
        self, task_id: str, worker: Worker, queued: Queued, waiting: Waiting | None
    ) -> Worker:
        if not waiting:
            return (await self._workers.launch([worker], queued, wait=False, admit=False))[0]
        admit = waiting.admit
        if waiting.on_start:
            waiting.on_start([worker])
        # This wait begins first, so that the broker sends no notice of what it will tell.
        rest = WaitForTasks(tasks=[task_id], rest=True, human=self._human)
        resting = self._link.start(rest)
        try:
            (first,) = await self._workers.launch([worker], queued, True, admit)
            if first.question:
                return first
            needs = rest.read((await self._link.wait(resting)).result()).needs
        finally:
            if not resting.done:
                self._link.abandon(resting)
        attempts = (await self._get(task_id)).attempts
        last = max(each.generation for each in attempts if each.worker.id == worker.id)
        question = next((need.question for need in needs if need.question), None)
        if last == first.generation and not question:
            return first
        await self._workers.admit([first])
        if not question:
            return await self._workers.wait(worker.id, last, admit=admit)
        asking = await self._workers.get(worker.id)
        asking.question = question
        return asking

    async def schedule(self, order: Order, tasks: list[str], wait_approval: bool) -> list[str]:
        order.cwd = os.path.abspath(os.path.join(self._cwd, order.cwd or "."))
        request = ScheduleTasks(
            order=await preparing.completed(self._link, order, None, for_task=True),
            tasks=tasks,
            approval=self._session._approval(wait_approval),
            human=self._human,
        )
        scheduled = await self._session._approved(request)
        await self._link.launched()
        return scheduled.tasks

    async def resume(self, run: str | None, wait_approval: bool) -> list[str]:
        approval = self._session._approval(wait_approval)
        request = ResumeRun(run=run, approval=approval, human=self._human)
        scheduled = await self._session._approved(request)
        await self._link.launched()
        return scheduled.tasks

    def _new_id(self) -> str:
        return self._link.calls.new_id()

    # Git

    async def look(self, task_id: str) -> None:
        """Whatever keeps this from being done, the task can still be shown as it was."""
        request = LookAtWork(id=errands.new_id(), task=task_id, human=self._human)
        try:
            await errands.follow(self._link, await self._link.request(request))
        except CommsError as error:
            if error.code != "STORE_FAILED":
                raise

    async def diff(
        self, task: Task, number: int | None, options: Sequence[str], limit: int
    ) -> bytes:
        attempt = _attempt_of(task, number)
        worktree = attempt.worktree
        if not worktree:
            cause = f"{attempt.worker.name} had no worktree, so it has no change of its own."
            fix = "git diff shows the shared tree. Next time, run the task with --worktree."
            raise CommsError("NO_CHANGE", cause, fix)
        checkout = (task.terms and task.terms.checkout) or Checkout(origin=worktree.origin)
        if not os.path.isdir(checkout.origin):
            cause = f"The tree that its change belongs to is gone: {checkout.origin}."
            fix = f"Use Git on the branch {worktree.branch}, where the repository is now."
            raise CommsError("GIT_FAILED", cause, fix)
        if attempt.snapshot:
            span = attempt.snapshot.start, attempt.snapshot.commit
        elif attempt.moved_on:
            span = worktree.base, worktree.head or worktree.base
        else:  # its worker is still at work
            return await asyncio.to_thread(diffs.live, worktree, checkout, *options, limit=limit)
        return await asyncio.to_thread(diffs.between, checkout.origin, *span, *options, limit=limit)

    async def land(self, request: LandTask, on_step: errands.OnStep | None) -> Merged:
        before = await self._get(request.task)
        look = LookAtWork(id=errands.new_id(), task=request.task, to_land=True, human=self._human)
        (await errands.follow(self._link, await self._link.request(look))).raise_if_stuck()
        begun = await self._session._approved(request)
        performed = await errands.follow(self._link, begun, on_step)
        await self._link.launched()  # the runner, if the work goes back to its worker
        task = await self._get(request.task)
        if task.work and (merged := task.work.merged):
            if before.landed:
                merged.changed = False
                merged.removal = performed.removal
            return merged
        raise _refusal(task)


def _refusal(task: Task) -> CommsError:
    """By now its worker may have begun another attempt."""
    for attempt in reversed(task.attempts):
        if problem := attempt.problem:
            cause = problem.detail
            if problem.kind == "check" and attempt.commands:
                cause += f"\n{attempt.commands[-1].tail.rstrip()}"
            error = CommsError(problem.code, cause.rstrip(), problem.hint or "")
            if problem.files:
                error.details["files"] = list(problem.files)
            return error
    return CommsError("STALE", f"{task.id} has changed meanwhile, and has not landed.")


def _attempt_of(task: Task, number: int | None) -> Attempt:
    if task.withheld:
        cause = f"This session may not read {task.id}, nor its change."
        raise CommsError("HUMAN_REQUIRED", cause, "Have contact with its creator approved.")
    if number is not None and not 1 <= number <= len(task.attempts):
        cause = f"{task.id} has no attempt {number}; it has had {len(task.attempts)}."
        raise CommsError("NOT_FOUND", cause, Hint("Run {}.", Do("task show", task.id)))
    attempt = task.work if number is None else task.attempts[number - 1]
    if not attempt:
        run = Hint("Run {}.", Do("task run", task.id, "PROFILE", worktree=True))
        raise CommsError(
            "NO_CHANGE", f"No worker has attempted {task.id}, so it has no change.", run
        )
    return attempt
