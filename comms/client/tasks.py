"""`session.tasks`: the task board of the session's scope and repository.

The broker keeps every rule. Looking and changing are single requests. What needs this process, with
its environment, is in `task_work.py`: Git, and starting workers. That is loaded on first use, so
that a quick command pays for neither it nor asyncio.
"""

from __future__ import annotations

import os

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.tasks import (
    AddTasks,
    ChangeTask,
    GetTask,
    ListTasks,
    MarkShown,
    Unschedule,
    WaitForTasks,
)
from comms.protocol.task_records import SCHEDULED, Merged, Need, Task
from comms.protocol.worker_records import Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from comms.client.caller import Caller
    from comms.client.errands import OnStep
    from comms.client.task_work import OnStart, TaskWork


class Tasks:
    """A task is named by its ID, or by its record: then a change fails if that has gone stale.

    `human` and `piped` are as for `Workers`. What a `human` writes, every agent may read.
    """

    def __init__(self, session: Caller, human: bool = False, piped: bool = False) -> None:
        self._session = session
        self._link = session.link
        self._human = human
        self._piped = piped
        self._cwd = session.link.calls.cwd
        self._who: dict[str, Any] = {"human": human, "piped": piped}

    @property
    def _work(self) -> TaskWork:
        from comms.client.task_work import TaskWork

        return TaskWork(self._session, self._human, self._piped)

    # Looking

    async def all(
        self,
        states: Sequence[str] = (),
        *,
        search: str = "",
        everywhere: bool = False,
        brief: bool = False,
        limit: int | None = None,
        recent: int = 0,
    ) -> list[Task]:
        """Oldest first. With no `states`, those that are not finished, or accepted but not merged.

        `brief` leaves out descriptions, criteria, attempts and history. `recent` adds any task that
        has changed within so many seconds.
        """
        query = ListTasks(
            states=list(states), search=search, everywhere=everywhere, brief=brief, **self._who
        )
        query.cwd = self._cwd
        query.recent = recent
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

    async def show(self, task: str | Task) -> Task:
        """As `get`, after taking in a person's commits. Its commit then counts as shown."""
        found = await self.get(task)
        if found.branch:
            await self._work.look(found.id)
            found = await self.get(task)
        await self.seen(found)
        return found

    async def seen(self, task: Task) -> None:
        """Say that it was shown as it stands here. Landing another commit then needs a card."""
        if not (task.commit or (task.need and self._human)):
            return
        shown = MarkShown(task=task.id, revision=task.revision, commit=task.commit)
        shown.human = self._human
        try:
            await self._link.request(shown)
        except CommsError as error:
            if error.code not in ("STORE_FAILED", "NO_SESSION"):  # looking needs neither
                raise

    async def wait(self, *tasks: str | Task, timeout: float | None = None) -> list[Need]:
        """Until any of them needs a person, or is finished. With none named, any on the board."""
        import asyncio

        if not tasks:
            unfinished = [task for task in await self.all(brief=True) if not task.unmerged]
            tasks = tuple(sorted(unfinished, key=lambda task: task.state == "blocked")[:SCHEDULED])
        if not tasks:
            return []
        request = WaitForTasks(tasks=[_id_of(task) for task in tasks], human=self._human)
        try:
            async with asyncio.timeout(timeout):
                needs = (await self._link.request(request)).needs
                if any(need.reason == "unmerged" for need in needs):
                    await self._look_for_merges()
                    needs = (await self._link.request(request)).needs
                return needs
        except TimeoutError:
            cause = f"No task needed a person within {timeout:g} s."
            raise CommsError(
                "TIMEOUT", cause, Hint("Wait again, or run {}.", Do("task list"))
            ) from None

    async def diff(
        self, task: str | Task, *options: str, attempt: int | None = None, limit: int = -1
    ) -> bytes:
        """The change of the task's work, or of its nth `attempt`. `options` are git diff's."""
        # Even into a pipe: a diff holds none of the task's text, and Git shows it to anyone.
        unpiped = Tasks(self._session, self._human)
        found = await (unpiped.show(task) if attempt is None else unpiped.get(task))
        return await self._work.diff(found, attempt, options, limit)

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

    async def add_many(self, items: Sequence[Mapping[str, Any]]) -> list[Task]:
        """All or none. Each has the arguments of `add`, and may have a `name`.

        It can depend on another of them by that name, or by its number from 1.
        """
        from comms.client import orders

        batch = orders.new_tasks(items)
        request = AddTasks(key=os.urandom(8).hex(), tasks=batch, cwd=self._cwd, **self._who)
        return (await self._link.request(request)).tasks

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

    async def accept(
        self, task: str | Task, note: str = "", *, merge: bool = False, revision: int | None = None
    ) -> Task:
        if merge:
            return (await self.merge(task, note, revision=revision))[0]
        accepted = await self.change("accept", task, note=note, revision=revision)
        if not accepted.unmerged:
            return accepted
        await self._work.look(accepted.id)  # it may have been merged by hand
        return await self.get(accepted.id)

    async def merge(
        self,
        task: str | Task,
        note: str = "",
        *,
        revision: int | None = None,
        message: str | None = None,
        keep_commits: bool = False,
        anyway: bool = False,
        attended: bool = True,
        wait_approval: bool = False,
        on_step: OnStep | None = None,
    ) -> tuple[Task, Merged]:
        """Land its work on its target, then accept it. It is safe to repeat, whatever cut it short.

        `attended` lets a person's signing use their terminal. `on_step` is told each step's kind.
        """
        from comms.protocol.operations.errands import LandTask

        request = LandTask(
            id=os.urandom(8).hex(),
            task=_id_of(task),
            revision=_revision(task, revision),
            note=note,
            message=message,
            keep_commits=keep_commits,
            anyway=anyway,
            attended=attended,
            approval=self._session._approval(wait_approval),
            human=self._human,
        )
        merged = await self._work.land(request, on_step)
        return await self.get(task), merged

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
        wait: bool = False,
        admit: bool = True,
        wait_approval: bool = False,
        on_start: OnStart | None = None,
        **options: Any,
    ) -> Worker:
        """Make an attempt: by a new worker of `profile`, or as a follow-up of a parked `worker`.

        `options` are those of `Workers.spawn`. A completed attempt leaves the task in review.
        A worker that cannot write, given a task that is in review, reviews it. With `wait` this
        returns after the last round, and gives the last generation.
        """
        from comms.client import orders
        from comms.client.task_work import Waiting

        others = [value for name, value in options.items() if name != "schema"]
        if (profile is None) == (worker is None) or (worker and any(others)):
            cause = "A task runs in a new worker of a profile, or else in a parked one as it is."
            raise CommsError(
                "BAD_INPUT", cause, "Give a profile, or a worker and no spawn options."
            )
        order = orders.of({"profile": profile, **options})
        waiting = Waiting(admit, on_start) if wait else None
        at = _id_of(task), _revision(task, revision)
        return await self._work.run(*at, order, worker, wait_approval, waiting)

    async def fix(
        self,
        task: str | Task,
        text: str = "",
        *,
        wait: bool = False,
        admit: bool = True,
        on_start: OnStart | None = None,
    ) -> Worker:
        """Send its work back to its worker, with `text` and whatever is known against it."""
        from comms.client.task_work import Waiting

        return await self._work.fix(_id_of(task), text, Waiting(admit, on_start) if wait else None)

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
        from comms.client import orders

        order = orders.of({"profile": profile, **options})
        await self._look_for_merges()
        return await self._work.schedule(order, list(map(_id_of, tasks)), wait_approval)

    async def resume(self, run: str | None = None, *, wait_approval: bool = False) -> list[str]:
        """Under a new card, let a run that has stopped go on. A task's ID names its run."""
        return await self._work.resume(run, wait_approval)

    async def unschedule(self, *tasks: str | Task) -> list[str]:
        """Undo `run_ready` for these tasks, or for the whole board. Running workers go on."""
        request = Unschedule(tasks=list(map(_id_of, tasks)), cwd=self._cwd, human=self._human)
        return (await self._link.request(request)).tasks

    async def _look_for_merges(self) -> None:
        """Git tells nobody of a merge made by hand, and a task may be waiting for one."""
        for task in await self.all(brief=True):
            if task.unmerged and task.dependents:
                await self._work.look(task.id)


def _id_of(task: str | Task) -> str:
    return task.id if isinstance(task, Task) else task


def _revision(task: str | Task, given: int | None) -> int | None:
    if given is None and isinstance(task, Task):
        return task.revision
    return given
