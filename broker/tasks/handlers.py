"""Listing, showing, changing and waiting for tasks."""

import time

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import (
    ChangeTask,
    CheckMerge,
    GetTask,
    ListTasks,
    Needed,
    TaskList,
    WaitForTasks,
)
from comms.protocol.task_records import FINISHED, STATES, Task

from ..consent.projection import Projection
from ..server.connection import Call
from ..server.router import handles
from ..server.session import Session
from ..store.database import Store
from . import rows, views
from .board import CONTENT, Board
from .needs import Needs
from .places import Place
from .rows import Row
from .rules import Rules
from .views import TaskViews
from .waits import BoardWaits

# A page ends at whichever comes first, so that no list holds up mail or outgrows a frame.
_PAGE_TASKS, _PAGE_CHARS, _PAGE_SECONDS, _PAGE_SPAN = 200, 100_000, 0.005, 2_000
_SEARCH_WORDS = 32


class TaskHandlers:
    def __init__(
        self,
        store: Store,
        projection: Projection,
        rules: Rules,
        board: Board,
        views: TaskViews,
        needs: Needs,
        waits: BoardWaits,
    ) -> None:
        self._store, self._projection, self._rules = store, projection, rules
        self._board, self._views, self._needs, self._waits = board, views, needs, waits

    @handles(ListTasks)
    def tasks(self, call: Call, request: ListTasks) -> TaskList:
        states, words = _wanted(request)
        viewer, place = self._projection.of(call, request.piped), Place(call, request.cwd)
        where = "id > :after AND id <= :until AND scope = coalesce(:scope, scope)"
        if states.isdisjoint(FINISHED):
            where += f" AND state NOT IN {FINISHED}"
        after = request.page or 0
        until = after + _PAGE_SPAN
        scope = _scope(call) if request.everywhere else call.connection.scope
        found: list[Task] = []
        chars, deadline = 0, time.monotonic() + _PAGE_SECONDS
        span = {"after": after, "until": until, "scope": scope}
        for row in rows.select(self._store, f"{where} ORDER BY id", **span):
            if request.everywhere or place.shows(row):
                task = self._views.brief(viewer, row)
                if task.state in states and views.matches(task, row, words):
                    found.append(task if request.brief else self._views.whole(viewer, row))
                    chars += _length(found[-1])
            if len(found) == _PAGE_TASKS or chars > _PAGE_CHARS or time.monotonic() > deadline:
                until = row.number
                break
        more = self._store.one("SELECT 1 FROM tasks WHERE id > :until", until=until)
        return TaskList(tasks=found, next_page=until if more else None)

    @handles(GetTask)
    def task(self, call: Call, request: GetTask) -> Task:
        row = rows.find(self._store, request.task, _scope(call))
        return self._views.whole(self._projection.of(call, request.piped), row)

    @handles(ChangeTask)
    def change(self, call: Call, change: ChangeTask) -> Task:
        row = self._board.done_by(change.key) or self._changed(call, change)
        return self._views.whole(self._projection.of(call, change.piped), row)

    @handles(CheckMerge)
    def check_merge(self, call: Call, request: CheckMerge) -> Task:
        row = rows.find(self._store, request.task, _scope(call))
        self._rules.check(call, row, "merge", request.revision)
        self._rules.check_tree(call, row)
        return self._views.whole(self._projection.of(call), row)

    @handles(WaitForTasks)
    def wait(self, call: Call, request: WaitForTasks) -> None:
        def answer() -> Needed | None:
            needs = []
            for task_id in dict.fromkeys(request.tasks):
                if need := self._needs.of(call, rows.find(self._store, task_id, _scope(call))):
                    needs.append(need)
            return Needed(needs=needs) if needs else None

        self._waits.until(call, answer)

    def _changed(self, call: Call, change: ChangeTask) -> Row:
        _check_fields(change)
        if change.action == "add":
            return self._board.add(call, change, Place(call, change.cwd).repository)
        # A claim makes the caller's session the assignee, so stays within its scope.
        scope = call.connection.scope if change.action == "claim" else _scope(call)
        row = rows.find(self._store, change.task, scope)
        self._rules.check(call, row, change.action, change.revision)
        self._board.change(call, row, change, self._new_assignee(call, row, change))
        return row

    def _new_assignee(self, call: Call, row: Row, change: ChangeTask) -> Session | None:
        if change.action == "claim":
            return call.session
        if change.to is None:
            return None
        me = call.connection.session
        if me and me.scope == row.scope and change.to in (me.id, me.name):
            return me
        viewer = self._projection.of(call, change.piped)
        in_its_scope = Session("", "", "", "", row.scope)
        assignee = self._projection.directory.resolve(in_its_scope, change.to, viewer.label)
        if assignee.kind == "worker":
            fix = f"Run comms task run {row.id} --worker {assignee.id}."
            raise CommsError("BAD_INPUT", f"{assignee.id} is a worker, so it has to be run.", fix)
        if assignee.machine:
            cause = f"{assignee.id} is on another machine, and cannot see this board."
            raise CommsError("BAD_INPUT", cause, "Send it the task as a message.")
        return assignee


def _scope(call: Call) -> str | None:
    return None if call.human else call.connection.scope


def _wanted(request: ListTasks) -> tuple[set[str], set[str]]:
    """The states to list, and the words to look for."""
    states = set(request.states) or set(STATES) - set(FINISHED)
    if unknown := states - set(STATES):
        cause = f"{min(unknown)!r} is not a state of a task."
        raise CommsError("BAD_INPUT", cause, f"Use one of: {', '.join(STATES)}.")
    words = set(request.search.casefold().split())
    if len(words) > _SEARCH_WORDS:
        raise CommsError("BAD_INPUT", f"A search has {_SEARCH_WORDS} words at most.", "Use fewer.")
    return states, words


def _length(task: Task) -> int:
    notes = [change.note or "" for change in task.history]
    return sum(map(len, [task.title, task.description, *task.criteria, *notes]))


def _check_fields(change: ChangeTask) -> None:
    action = change.action
    content = [name for name in CONTENT if getattr(change, name) is not None]
    if action == "add" or change.title is not None:
        limits.check_label("title", change.title or "")
    for criterion in change.criteria or ():
        limits.check_label("criterion", criterion, limits.REF_CHARS)
    if content and action not in ("add", "edit"):
        raise CommsError("BAD_INPUT", f"`{content[0]}` goes with add or edit, not with {action}.")
    if action == "edit" and not content:
        fix = "Give a title, a description, criteria or dependencies."
        raise CommsError("BAD_INPUT", "There is nothing to change.", fix)
    if action == "comment" and not change.note.strip():
        raise CommsError("BAD_INPUT", "The comment is empty.", "Give its text.")
    for name, owner in (("to", "assign"), ("verdict", "verdict")):
        if (getattr(change, name) is None) == (action == owner):
            raise CommsError("BAD_INPUT", f"{owner} needs `{name}`, and no other action takes it.")
