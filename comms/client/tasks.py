"""`session.tasks`: the task board of the session's scope and repository.

The broker keeps every rule and writes a worker's assignment. What needs this process is done
here: Git, for a diff or a merge, and starting workers, which get this process's environment.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from typing import Any

from comms.client import changes, task_runner
from comms.client.caller import Caller
from comms.client.workers import Schema, Workers
from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import (
    Assignment,
    ChangeTask,
    CheckMerge,
    GetAssignment,
    GetTask,
    ListTasks,
    ScheduleTasks,
    Unschedule,
    WaitForTasks,
)
from comms.protocol.records import Card
from comms.protocol.task_records import SCHEDULED, Attempt, Merged, Need, Task, authorship
from comms.protocol.worker_records import Worker
from comms.system import worktrees


class Tasks:
    """A task is named by its ID, or by its record: then a change fails if that has gone stale.

    `human` and `piped` are as for `Workers`. What a `human` writes, every agent may read.
    """

    def __init__(self, session: Caller, human: bool = False, piped: bool = False) -> None:
        self._session, self._link = session, session.link
        self._workers = Workers(session, human, piped)
        self._human, self._cwd = human, session.link.calls.cwd
        self._who: dict[str, Any] = {"human": human, "piped": piped}

    # Looking

    async def all(
        self,
        states: Sequence[str] = (),
        *,
        search: str = "",
        everywhere: bool = False,
        brief: bool = False,
        limit: int | None = None,
    ) -> list[Task]:
        """Oldest first. With no `states`, those that are not finished.

        `brief` leaves out descriptions, criteria, attempts and history.
        """
        query = ListTasks(
            states=list(states), search=search, everywhere=everywhere, brief=brief, **self._who
        )
        query.cwd = self._cwd
        found: list[Task] = []
        while limit is None or len(found) < limit:
            listed = await self._link.request(query)
            found += listed.tasks
            if listed.next_page is None:
                break
            query.page = listed.next_page
        return found[:limit]

    async def get(self, task: str | Task) -> Task:
        return await self._link.request(GetTask(task=_id_of(task), **self._who))

    async def wait(self, *tasks: str | Task, timeout: float | None = None) -> list[Need]:
        """Until any of them needs a person, or is finished. With none named, any on the board."""
        if not tasks:
            unfinished = await self.all(brief=True)
            tasks = tuple(sorted(unfinished, key=lambda task: task.state == "blocked")[:SCHEDULED])
        if not tasks:
            return []
        request = WaitForTasks(tasks=[_id_of(task) for task in tasks], human=self._human)
        try:
            async with asyncio.timeout(timeout):
                return (await self._link.request(request)).needs
        except TimeoutError:
            cause = f"No task needed a person within {timeout:g} s."
            raise CommsError("TIMEOUT", cause, "Wait again, or run comms task list.") from None

    async def diff(
        self, task: str | Task, *options: str, attempt: int | None = None, limit: int = -1
    ) -> bytes:
        """The change of the task's work, or of its nth `attempt`. `options` are git diff's."""
        # Even into a pipe: a diff holds none of the task's text, and Git shows it to anyone.
        found = await self._link.request(GetTask(task=_id_of(task), human=self._human))
        chosen = _attempt_of(found, attempt)
        return await asyncio.to_thread(changes.diff, chosen, *options, limit=limit)

    # Changing

    async def add(
        self,
        title: str,
        *,
        description: str | None = None,
        criteria: Sequence[str] | None = None,
        depends_on: Sequence[str | Task] | None = None,
    ) -> Task:
        return await self.change(
            "add", title=title, description=description, criteria=criteria, depends_on=depends_on
        )

    async def edit(self, task: str | Task, *, revision: int | None = None, **fields: Any) -> Task:
        """Replace any of `title`, `description`, `criteria` and `depends_on`."""
        return await self.change("edit", task, revision=revision, **fields)

    async def claim(self, task: str | Task) -> Task:
        """Of simultaneous claims one wins, and the others fail with TASK_TAKEN."""
        return await self.change("claim", task)

    async def assign(self, task: str | Task, to: str, note: str = "") -> Task:
        """Give it to a session, which is told."""
        return await self.change("assign", task, to=to, note=note)

    async def release(self, task: str | Task, note: str = "") -> Task:
        """Make a claimed task open again, or send one back from review."""
        return await self.change("release", task, note=note)

    async def comment(self, task: str | Task, text: str) -> Task:
        return await self.change("comment", _id_of(task), note=text)

    async def review(self, task: str | Task, note: str = "") -> Task:
        """Say that it is ready to be looked at."""
        return await self.change("review", task, note=note)

    async def verdict(self, task: str | Task, verdict: str, note: str = "") -> Task:
        """`approve` leaves it in review for whoever accepts; `changes` sends it back."""
        return await self.change("verdict", task, verdict=verdict, note=note)

    async def accept(self, task: str | Task, note: str = "", *, merge: bool = False) -> Task:
        if merge:
            accepted, _ = await self.merge(task, note)
            return accepted
        return await self.change("accept", task, note=note)

    async def merge(
        self, task: str | Task, note: str = "", *, revision: int | None = None
    ) -> tuple[Task, Merged]:
        """Merge its change, then accept it, so that what depends on it starts from the merge.

        If the merge fails, nothing has changed. It is safe to repeat, whatever cut it short.
        """
        check = CheckMerge(task=_id_of(task), revision=_revision(task, revision), human=self._human)
        found = await self._link.request(check)
        work = _attempt_of(found, None)
        merged = await asyncio.to_thread(changes.merge, work, found.id, found.title)
        try:
            accepted = await self.change("merge", found, note=note)
        except CommsError as error:
            cause = f"It is merged into {merged.into}, but not accepted. {error.message}"
            raise CommsError(error.code, cause, error.next_action) from None
        if work.worktree and _is_done_with(work):
            await asyncio.to_thread(worktrees.remove_if_merged, work.worktree)
        return accepted, merged

    async def cancel(self, task: str | Task, note: str = "") -> Task:
        """This also stops a worker that is running it."""
        return await self.change("cancel", task, note=note)

    async def change(self, action: Any, task: str | Task = "", **fields: Any) -> Task:
        """Any of the above, by name."""
        fields["revision"] = _revision(task, fields.get("revision"))
        if isinstance(needs := fields.get("depends_on"), list | tuple):
            fields["depends_on"] = [_id_of(each) for each in needs]
        given = {name: value for name, value in fields.items() if value is not None}
        key = os.urandom(8).hex()
        request = ChangeTask(key=key, action=action, task=_id_of(task), **given, **self._who)
        request.cwd = self._cwd
        return await self._link.request(request)

    # Running

    async def run(
        self,
        task: str | Task,
        profile: str | None = None,
        *,
        worker: str | Worker | None = None,
        revision: int | None = None,
        schema: Schema | None = None,
        wait: bool = False,
        admit: bool = True,
        wait_approval: bool = False,
        **options: Any,
    ) -> Worker:
        """Make an attempt: by a new worker of `profile`, or as a follow-up of a parked `worker`.

        `options` are those of `Workers.spawn`. A completed attempt leaves the task in review.
        A worker that cannot write, given a task that is in review, reviews it.
        """
        if (profile is None) == (worker is None) or (worker and any(options.values())):
            cause = "A task runs in a new worker of a profile, or else in a parked one as it is."
            fix = "Give a profile, or a worker and no spawn options."
            raise CommsError("BAD_INPUT", cause, fix)
        asked = GetAssignment(task=_id_of(task), writes=False, cwd=self._cwd, human=self._human)
        assignment = await self._link.request(asked)
        if worker:
            worker = await self._workers.get(worker)
            asked.worker = worker.id
        else:
            terms = {**options, "cwd": options.get("cwd") or assignment.folder}
            asked.writes = (await self._workers.plan(profile or "", **terms)).write
        assignment = await self._link.request(asked)
        pinned = asked.task, _revision(task, revision) or assignment.revision
        shared: dict[str, Any] = {"task": pinned, "schema": schema, "wait": wait, "admit": admit}
        if worker:
            await self._show_strangers_text(asked.task, assignment, worker)
            return await self._workers.followup(worker, assignment.text, **shared)
        options["cwd"] = options.get("cwd") or assignment.folder
        return await self._workers.spawn(
            profile or "", assignment.text, wait_approval=wait_approval, **shared, **options
        )

    async def run_ready(
        self,
        profile: str,
        tasks: Sequence[str | Task] = (),
        *,
        wait_approval: bool = False,
        **options: Any,
    ) -> list[str]:
        """Under one card, have each open task start once it is ready. Returns their IDs.

        A detached process starts them, so this one may end. `options` are as for `run`.
        """
        options["cwd"] = os.path.abspath(os.path.join(self._cwd, options.get("cwd") or "."))
        order = await self._workers.order(profile, **options)
        options["model"] = order.model  # the runner could not tell which one it is to inherit
        request = ScheduleTasks(
            runner=f"r-{os.urandom(6).hex()}",
            order=order,
            tasks=[_id_of(task) for task in tasks],
            approval=self._session._approval(wait_approval),
            human=self._human,
        )
        try:
            answer = await self._session._wait(self._link.start(request))
            scheduled = request.read(answer.result())
            await task_runner.launch(
                self._session, scheduled.scope, request.runner, profile, options
            )
        except BaseException:
            self._link.tell(Unschedule(runner=request.runner))
            raise
        return scheduled.tasks

    async def unschedule(self, *tasks: str | Task) -> list[str]:
        """Undo `run_ready` for these tasks, or for the whole board. Running workers go on."""
        request = Unschedule(tasks=list(map(_id_of, tasks)), cwd=self._cwd, human=self._human)
        return (await self._link.request(request)).tasks

    async def _show_strangers_text(
        self, task_id: str, assignment: Assignment, worker: Worker
    ) -> None:
        """A follow-up has no card, but text that nobody approved must not reach a model unseen."""
        if not assignment.strangers:
            return
        if not self._session.approve:
            cause = f"A person has to read {task_id} before a worker gets it."
            raise CommsError("HUMAN_REQUIRED", cause)
        card = Card(
            id="",
            title=f"Give {task_id} to the worker {worker.name}?",
            yes="It gets this text as a follow-up.",
            no="Nothing starts.",
            facts=authorship(assignment.strangers),
            preview=assignment.text,
            whole=True,
        )
        if not await self._session.approve(card):
            raise CommsError("DECLINED", "The person said No.", "Nothing was started.", spawn=True)


def _id_of(task: str | Task) -> str:
    return task.id if isinstance(task, Task) else task


def _revision(task: str | Task, given: int | None) -> int | None:
    if given is None and isinstance(task, Task):
        return task.revision
    return given


def _is_done_with(attempt: Attempt) -> bool:
    """Whether no worker has a further use for its worktree."""
    return attempt.state == "parked" and not attempt.moved_on


def _attempt_of(task: Task, number: int | None) -> Attempt:
    if task.withheld:
        cause = f"This session may not read {task.id}, nor its change."
        raise CommsError("HUMAN_REQUIRED", cause, "Have contact with its creator approved.")
    if number is not None and not 1 <= number <= len(task.attempts):
        cause = f"{task.id} has no attempt {number}; it has had {len(task.attempts)}."
        raise CommsError("NOT_FOUND", cause, f"Run comms task show {task.id}.")
    attempt = task.work if number is None else task.attempts[number - 1]
    if not attempt:
        cause = f"No worker has attempted {task.id}, so it has no change."
        raise CommsError("NO_CHANGE", cause, f"Run comms task run {task.id} PROFILE --worktree.")
    return attempt
