"""Every change to a task: those that a caller makes, and those that follow from a worker's run.

Each is saved with a line of history, and announced as a `Move`. The schedule, the notices and the
waits hear of it that way. `Rules` has said by then that a caller may make it.
"""

import time
from dataclasses import dataclass

from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import ChangeTask

from ..server.changes import Changes
from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..store.database import Store
from ..workers.life import Workers
from ..workers.runs import Run
from . import rows
from .attempts import Attempts
from .rows import MOVES, Row

CONTENT = ("title", "description", "criteria", "depends_on")
_CYCLE_ENDS = 4  # how many tasks an error names at each end of a long cycle


@dataclass(slots=True)
class Move:
    row: Row
    action: str
    by: str | None  # None for a person with no session
    human: bool = False
    note: str = ""
    key: str | None = None  # made by the client, so that a repeated call finds what it did
    # As they were before it:
    state: str = ""
    assignee: str | None = None
    blocked: bool = False  # known only of an edit

    def __post_init__(self) -> None:
        self.state, self.assignee = self.row.state, self.row.assignee


class Board:
    def __init__(
        self, store: Store, cycle: Cycle, changes: Changes, workers: Workers, attempts: Attempts
    ) -> None:
        self._store, self._changes = store, changes
        self._workers, self._attempts = workers, attempts
        self.moved: Event[Move] = Event(cycle)

    def sessions(self) -> set[str]:
        """Those that the board names, which must not be forgotten."""
        named = self._store.read(
            "SELECT session FROM task_changes UNION SELECT assignee FROM tasks"
            " UNION SELECT session FROM runners UNION SELECT reporter FROM pins"
            " UNION SELECT id FROM workers WHERE seq IN (SELECT run FROM attempts)"
            " UNION SELECT parent FROM workers WHERE seq IN (SELECT run FROM attempts)"
        )
        return {session_id for (session_id,) in named if session_id}

    # A caller's changes

    def done_by(self, key: str) -> Row | None:
        which = "id = (SELECT task FROM task_changes WHERE key = :key)"
        return next(rows.select(self._store, which, key=key), None)

    def add(self, call: Call, change: ChangeTask, project: str | None) -> Row:
        (number,) = self._store.one("SELECT coalesce(max(id), 0) + 1 FROM tasks")
        row = Row(number, call.connection.scope, _actor(call), project)
        self._write(call, row, change)
        self._record(Move(row, "add", _actor(call), call.human, key=change.key))
        return row

    def change(self, call: Call, row: Row, change: ChangeTask, to: Session | None) -> None:
        """`to` is the session that a claim or an assignment gives it to."""
        move = Move(row, change.action, _actor(call), call.human, change.note, change.key)
        at_work = self._attempts.live(row)
        row.state = MOVES[change.action][1] or row.state
        if to:
            row.assignee = to.id
        elif change.action == "release":
            row.assignee = None
        elif change.action == "edit":
            move.blocked = bool(rows.unmet(self._store, row))
            self._write(call, row, change)
        elif change.action == "review":
            row.verdict = None
        elif change.action == "verdict":
            move.action, row.verdict = f"verdict {change.verdict}", change.verdict
            if change.verdict == "changes":
                self._send_back(row)
        self._record(move)
        if change.action == "cancel":
            for run, _ in at_work:
                self._workers.stop(run, f"Its task {row.id} was cancelled.")

    def _send_back(self, row: Row) -> None:
        """A session goes on with it. A worker has ended, so the task needs another run."""
        if row.assignee and not self._attempts.parent_of(row.assignee):
            row.state = "claimed"
        else:
            row.state, row.assignee = "open", None

    def _write(self, call: Call, row: Row, change: ChangeTask) -> None:
        given = [name for name in CONTENT if getattr(change, name) is not None]
        for name in given:
            setattr(row, name, getattr(change, name))
        if "depends_on" in given:
            row.depends_on = list(dict.fromkeys(row.depends_on))
            self._check_dependencies(row)
        wrote_text = given != ["depends_on"]
        if wrote_text and not call.human and call.session.id not in row.authors:
            row.authors.append(call.session.id)

    def _check_dependencies(self, row: Row) -> None:
        for other in row.depends_on:
            rows.find(self._store, other, row.scope)
        is_new = row.revision == 0  # then nothing can depend on it
        if is_new or not (way := rows.cycle_through(self._store, row)):
            return
        if (between := len(way) - 2 * _CYCLE_ENDS) > 1:
            way[_CYCLE_ENDS:-_CYCLE_ENDS] = [f"({between:,} more)"]
        cause = f"That would make a cycle: {' → '.join(way)}."
        raise CommsError("BAD_INPUT", cause, "Leave out one of those dependencies.")

    # What follows from runs

    def start(self, call: Call, row: Row, run: Run, review: bool) -> None:
        """Give the task to a run that is about to be queued."""
        for earlier in self._in_review_by(run.id):
            if earlier.number != row.number:
                earlier.assignee = run.parent  # the worker's later runs are not about this one
                rows.save(self._store, earlier)
        self._attempts.record(row, run, review)
        move = Move(row, "run review" if review else "run", _actor(call), call.human)
        if not review:
            row.assignee, row.state, row.verdict = run.id, "claimed", None
        self._record(move)

    def run_queued(self, run: Run) -> None:
        """A follow-up to a worker whose task is in review is a further attempt at it."""
        for row in self._in_review_by(run.id):
            self._attempts.record(row, run, review=False)
            move = Move(row, "follow up", run.parent)
            row.state, row.verdict = "claimed", None
            self._record(move)

    def run_ended(self, run: Run) -> None:
        if reviewed := self._attempts.reviewed_by(run):
            self._record(Move(rows.find(self._store, reviewed), f"review {run.outcome}", run.id))
        held = rows.select(self._store, f"assignee = :id AND state IN {rows.HELD}", id=run.id)
        for row in list(held):
            move = Move(row, f"attempt {run.outcome}", run.id)
            if run.outcome == "completed":
                row.state = "review"
            else:
                row.state, row.assignee = "open", None
            self._record(move)

    def _in_review_by(self, worker_id: str) -> list[Row]:
        return list(rows.select(self._store, "assignee = :id AND state = 'review'", id=worker_id))

    def _record(self, move: Move) -> None:
        row = move.row
        row.updated_at = time.time()
        if move.action != "comment":  # talk about a task must not make others' changes stale
            row.revision += 1
        rows.save(self._store, row)
        self._store.write(
            "INSERT INTO task_changes (key, task, action, session, human, at, note)"
            " VALUES (:key, :task, :action, :session, :human, :at, :note)",
            key=move.key,
            task=row.number,
            action=move.action,
            session=move.by,
            human=move.human,
            at=row.updated_at,
            note=move.note,
        )
        self._changes.touch()
        self.moved.emit(move)


def _actor(call: Call) -> str | None:
    """Only a person can act with no session."""
    if call.human and not call.connection.session:
        return None
    return call.session.id
