"""Listing, showing and changing tasks."""

from typing import Any

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import ChangeTask, GetTask, ListTasks, TaskList
from comms.protocol.task_records import FINISHED, STATES, Task

from ..consent.projection import Projection
from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from . import views
from .board import Board
from .rows import select

_PAGE = 200


class TaskHandlers:
    def __init__(self, store: Store, projection: Projection, board: Board) -> None:
        self._store, self._projection, self._board = store, projection, board

    @handles(ListTasks)
    def tasks(self, call: Call, request: ListTasks) -> TaskList:
        states = set(request.states) or set(STATES) - set(FINISHED)
        if unknown := states - set(STATES):
            cause = f"{min(unknown)!r} is not a state of a task."
            raise CommsError("BAD_INPUT", cause, f"Use one of: {', '.join(STATES)}.")
        where = "id > :after AND scope = coalesce(:scope, scope)"
        if states.isdisjoint(FINISHED):
            where += f" AND state NOT IN {FINISHED}"
        scope = None if request.everywhere and call.human else call.connection.scope
        viewer, last = self._projection.of(call, request.piped), 0
        found: list[Task] = []
        for row in select(
            self._store, f"{where} ORDER BY id", after=request.page or 0, scope=scope
        ):
            task = views.summary(self._board, viewer, row)
            if task.state in states and views.matches(task, row, request.search):
                if len(found) == _PAGE:
                    return TaskList(tasks=found, next_page=last)
                found.append(task)
                last = row.number
        return TaskList(tasks=found, next_page=None)

    @handles(GetTask)
    def task(self, call: Call, request: GetTask) -> Task:
        row = self._board.find(request.task, _scope(call))
        return views.whole(self._store, self._board, self._projection.of(call, request.piped), row)

    @handles(ChangeTask)
    def change(self, call: Call, change: ChangeTask) -> Task:
        board = self._board
        row = board.done_by(change.key)
        if not row and change.action == "add":
            row = board.add(call, change.key, _content(change))
        elif not row:
            content = _content(change)
            # A claim makes the caller's session the assignee, so stays within its scope.
            scope = call.connection.scope if change.action == "claim" else _scope(call)
            row = board.find(change.task, scope)
            board.check(call, row, change.action, change.revision)
            board.change(call, change.key, row, change.action, change.note, content)
        return views.whole(self._store, board, self._projection.of(call, change.piped), row)


def _scope(call: Call) -> str | None:
    return None if call.human else call.connection.scope


def _content(change: ChangeTask) -> dict[str, Any]:
    content = {}
    for name in ("title", "description", "criteria", "depends_on"):
        if (value := getattr(change, name)) is not None:
            content[name] = value
    if change.action == "add" or change.title is not None:
        limits.check_label("title", change.title or "")
    for criterion in change.criteria or ():
        limits.check_label("criterion", criterion, limits.REF_CHARS)
    if content and change.action not in ("add", "edit"):
        cause = f"`{min(content)}` goes with add or edit, not with {change.action}."
        raise CommsError("BAD_INPUT", cause)
    if change.action == "edit" and not content:
        fix = "Give a title, a description, criteria or dependencies."
        raise CommsError("BAD_INPUT", "There is nothing to change.", fix)
    return content
