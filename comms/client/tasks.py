"""`session.tasks`: the task board of the session's scope."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from comms.client.workers import Schema, Workers
from comms.protocol.errors import CommsError
from comms.protocol.task_records import Task
from comms.protocol.worker_records import Worker

if TYPE_CHECKING:
    from comms.client.session import Session


class Tasks:
    """A task is named by its ID, or by its record: then a change fails if that has gone stale.

    `human` and `piped` are as for `Workers`. What a `human` writes, every agent may read.
    """

    def __init__(self, session: Session, human: bool = False, piped: bool = False) -> None:
        self._link, self._workers = session.link, Workers(session, human, piped)
        self._who = {"human": human, "piped": piped}

    async def all(
        self, states: Sequence[str] = (), *, search: str = "", everywhere: bool = False
    ) -> list[Task]:
        """Oldest first, without details. With no `states`, those that are not finished."""
        query = {"states": list(states), "search": search, "everywhere": everywhere, **self._who}
        found, page = [], 0
        while page is not None:
            listed = await self._link.call("tasks", **query, page=page)
            found += [Task.load(task) for task in listed["tasks"]]
            page = listed["next_page"]
        return found

    async def get(self, task: str | Task) -> Task:
        task_id = task.id if isinstance(task, Task) else task
        return Task.load(await self._link.call("task", task=task_id, **self._who))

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

    async def release(self, task: str | Task, note: str = "") -> Task:
        """Make a claimed task open again, or send one back from review."""
        return await self.change("release", task, note=note)

    async def review(self, task: str | Task, note: str = "") -> Task:
        """Say that it is ready to be looked at."""
        return await self.change("review", task, note=note)

    async def accept(self, task: str | Task, note: str = "") -> Task:
        return await self.change("accept", task, note=note)

    async def cancel(self, task: str | Task, note: str = "") -> Task:
        """This also stops a worker that is running it."""
        return await self.change("cancel", task, note=note)

    async def change(self, action: str, task: str | Task = "", **fields: Any) -> Task:
        """Any of the above, by name."""
        if isinstance(task, Task):
            fields["revision"] = fields.get("revision") or task.revision
            task = task.id
        if isinstance(needs := fields.get("depends_on"), list | tuple):
            fields["depends_on"] = [each.id if isinstance(each, Task) else each for each in needs]
        given = {name: value for name, value in fields.items() if value is not None}
        change = {**given, "action": action, "task": task, "key": os.urandom(8).hex(), **self._who}
        return Task.load(await self._link.call("task_change", **change))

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
        **options: Any,
    ) -> Worker:
        """Make an attempt: by a new worker of `profile`, or as a follow-up of a parked `worker`.

        `options` are those of `Workers.spawn`. A completed attempt leaves the task in review.
        """
        if (profile is None) == (worker is None) or (worker and any(options.values())):
            cause = "A task runs in a new worker of a profile, or else in a parked one as it is."
            raise CommsError(
                "BAD_INPUT", cause, "Give a profile, or a worker and no spawn options."
            )
        found = await self.get(task)
        if found.withheld:
            cause = f"This session may not read {found.id}, so cannot hand it to a worker."
            raise CommsError("HUMAN_REQUIRED", cause, "Have contact with its creator approved.")
        pinned = found.id, revision or (task if isinstance(task, Task) else found).revision
        text = await self._assignment(found)
        shared: dict[str, Any] = {"task": pinned, "schema": schema, "wait": wait, "admit": admit}
        if worker:
            return await self._workers.followup(worker, text, **shared)
        return await self._workers.spawn(profile or "", text, **shared, **options)

    async def _assignment(self, task: Task) -> str:
        """The task, why it was sent back if it was, and the results that it builds on."""
        parts = [task.title, task.description]
        if task.criteria:
            parts.append("\n- ".join(["It will be accepted if:", *task.criteria]))
        parts += [f"Sent back: {c.note}" for c in task.history if c.action == "release" and c.note]
        for earlier in [await self.get(other) for other in task.depends_on]:
            if not earlier.withheld:
                parts.append(
                    f"It builds on {earlier.id}: {earlier.title}{await self._result(earlier)}"
                )
        return "\n\n".join(filter(None, parts))

    async def _result(self, task: Task) -> str:
        if not task.attempts:
            return ""
        last = await self._workers.get(task.attempts[-1].worker.id, task.attempts[-1].generation)
        rest = f"\nThe whole result is in {last.result_file}" if last.cut else ""
        return f"\n{last.result.rstrip()}{rest}" if last.result else ""
