"""Listing, showing, changing and waiting for tasks."""

import math
import time

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations import Done
from comms.protocol.operations.tasks import (
    Added,
    AddTasks,
    ChangeTask,
    GetTask,
    ListTasks,
    MarkShown,
    Needed,
    NewTask,
    TaskList,
    WaitForTasks,
)
from comms.protocol.task_records import FINISHED, STATES, Task
from comms.protocol.worker_records import numbered

from ..consent.projection import Projection
from ..server.changes import Changes
from ..server.connection import Call
from ..server.router import handles
from ..server.session import Session
from ..store.database import Store
from . import rows, shown, views
from .board import CONTENT, Board
from .flow import Flow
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
        changes: Changes,
        board: Board,
        flow: Flow,
        views: TaskViews,
        needs: Needs,
        waits: BoardWaits,
    ) -> None:
        self._store = store
        self._projection = projection
        self._rules = rules
        self._changes = changes
        self._board = board
        self._flow = flow
        self._views = views
        self._needs = needs
        self._waits = waits

    @handles(ListTasks)
    def tasks(self, call: Call, request: ListTasks) -> TaskList:
        states, words = _wanted(request)
        viewer = self._projection.of(call, request.piped)
        place = Place(call, request.cwd)
        where = "id > :after AND id <= :until AND scope = coalesce(:scope, scope)"
        if states.isdisjoint(FINISHED):
            where += f" AND (state NOT IN {FINISHED} OR unmerged OR updated_at > :since)"
        since = time.time() - request.recent if request.recent else math.inf
        after = request.page or 0
        until = after + _PAGE_SPAN
        scope = _scope(call) if request.everywhere else call.connection.scope
        found: list[Task] = []
        chars = 0
        deadline = time.monotonic() + _PAGE_SECONDS
        span = {"after": after, "until": until, "scope": scope, "since": since}
        for row in rows.select(self._store, f"{where} ORDER BY id", **span):
            if request.everywhere or place.shows(row):
                task = self._views.outline(viewer, row)
                wanted = task.state in states or (row.unmerged and not request.states)
                wanted |= row.updated_at > since
                if wanted and views.matches(task, row, words):
                    found.append(self._views.of(call, viewer, row, request.brief))
                    chars += _length(found[-1])
            if len(found) == _PAGE_TASKS or chars > _PAGE_CHARS or time.monotonic() > deadline:
                until = row.number
                break
        more = self._store.one("SELECT 1 FROM tasks WHERE id > :until", until=until)
        listed = TaskList(tasks=found, next_page=until if more else None)
        if not request.page:
            listed.counts = self._views.counts(scope, None if request.everywhere else place)
        return listed

    @handles(GetTask)
    def task(self, call: Call, request: GetTask) -> Task:
        row = rows.find(self._store, request.task, _scope(call))
        return self._views.of(call, self._projection.of(call, request.piped), row)

    @handles(ChangeTask)
    def change(self, call: Call, change: ChangeTask) -> Task:
        row = self._board.done_by(change.key) or self._changed(call, change)
        return self._views.of(call, self._projection.of(call, change.piped), row)

    @handles(AddTasks)
    def add_many(self, call: Call, request: AddTasks) -> Added:
        batch = request.tasks
        earlier = (self._board.done_by(f"{request.key}:{n + 1}") for n in range(len(batch)))
        if not (added := [row for row in earlier if row]):
            for number, new in enumerate(batch, 1):
                try:
                    _check_content(new, is_new=True)
                except CommsError as error:
                    raise numbered(error, number, len(batch), "added") from None
            repository = Place(call, request.cwd).repository
            added = self._board.add_many(call, request.key, batch, repository)
        viewer = self._projection.of(call, request.piped)
        return Added(tasks=[self._views.of(call, viewer, row) for row in added])

    @handles(MarkShown)
    def mark_shown(self, call: Call, request: MarkShown) -> Done:
        row = rows.find(self._store, request.task, _scope(call))
        is_news = shown.mark(self._store, call, row, request.commit, request.revision)
        if is_news and call.human:
            self._flow.settle_results(row)
            self._changes.touch()
        return Done()

    @handles(WaitForTasks)
    def wait(self, call: Call, request: WaitForTasks) -> None:
        viewer = self._projection.of(call)
        # A script that waits for a run to end could not answer its worker.
        questions = not request.rest or call.human or call.session.agent

        def answer() -> Needed | None:
            found = [rows.find(self._store, each, _scope(call)) for each in request.tasks]
            needs = {row.id: self._needs.of(viewer, row, questions) for row in found}
            at_rest = request.rest and not any(map(self._needs.is_moving, found))
            if at_rest or any(needs.values()):
                return Needed(needs=[need for need in needs.values() if need])
            return None

        self._waits.until(call, answer, request.tasks)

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
            fix = Hint("Run {}.", Do("task run", row.id, worker=assignee.id))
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
    texts = [task.title, task.description, task.report or "", *task.criteria, *notes]
    return sum(map(len, texts)) + len(repr([task.terms, task.attempts]))


def _check_content(content: ChangeTask | NewTask, is_new: bool) -> None:
    if is_new or content.title is not None:
        limits.check_label("title", content.title or "")
    for criterion in content.criteria or ():
        limits.check_label("criterion", criterion, limits.REF_CHARS)


def _check_fields(change: ChangeTask) -> None:
    action = change.action
    content = [name for name in CONTENT if getattr(change, name) is not None]
    _check_content(change, is_new=action == "add")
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
