"""Every change that a caller makes to a task, and the one place where any change is saved.

Each is saved with a line of history, and announced as a `Move`. The schedule, the notices and the
waits hear of it that way. `Rules` has said by then that a caller may make it. `flow.py` has the
changes that follow from workers and steps.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import ChangeTask, NewTask
from comms.protocol.task_records import FINISHED, Problem
from comms.protocol.worker_records import numbered

from ..server.changes import Changes
from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..store.database import Store
from ..workers.life import Workers
from . import rows, stages
from .attempts import Attempts
from .rows import MOVES, Row

if TYPE_CHECKING:
    from comms.protocol.task_records import Stage, Verdict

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
    unattended: bool = False  # it follows from a run or a step, and nobody asked for it
    by_comms: bool = False  # nor did a worker make it, so its history names no session
    # As they were before it:
    state: str = ""
    assignee: str | None = None
    stage: Stage | None = None
    blocked: bool = False  # known only of an edit

    def __post_init__(self) -> None:
        self.state = self.row.state
        self.assignee = self.row.assignee
        self.stage = self.row.stage


class Board:
    def __init__(
        self, store: Store, cycle: Cycle, changes: Changes, workers: Workers, attempts: Attempts
    ) -> None:
        self._store = store
        self._changes = changes
        self._workers = workers
        self._attempts = attempts
        self.moved: Event[Move] = Event(cycle)

    def sessions(self) -> set[str]:
        """Those that the board names, which must not be forgotten."""
        named = self._store.read(
            "SELECT session FROM task_changes UNION SELECT assignee FROM tasks"
            " UNION SELECT session FROM charters UNION SELECT reporter FROM pins"
            " UNION SELECT id FROM workers WHERE seq IN (SELECT run FROM attempts)"
            " UNION SELECT parent FROM workers WHERE seq IN (SELECT run FROM attempts)"
        )
        return {session_id for (session_id,) in named if session_id}

    def done_by(self, key: str) -> Row | None:
        which = "id = (SELECT task FROM task_changes WHERE key = :key)"
        return next(rows.select(self._store, which, key=key), None)

    def add(self, call: Call, change: ChangeTask, project: str | None) -> Row:
        row = Row(self._next_number(), call.connection.scope, actor(call), project)
        self._write(call, row, change)
        self.record(Move(row, "add", actor(call), call.human, key=change.key))
        return row

    def add_many(
        self, call: Call, key: str, batch: Sequence[NewTask], project: str | None
    ) -> list[Row]:
        """All are there before any is given its dependencies, so their order is free."""
        added = []
        ids: dict[str, str] = {}
        for number, new in enumerate(batch, 1):
            row = Row(self._next_number(), call.connection.scope, actor(call), project)
            self._write(call, row, new.but(depends_on=None))
            self.record(Move(row, "add", actor(call), call.human, key=f"{key}:{number}"))
            added.append(row)
            ids[str(number)] = row.id
        for new, row in zip(batch, added, strict=True):
            if new.name and ids.setdefault(new.name, row.id) != row.id:
                raise CommsError("BAD_INPUT", f"Two tasks are called {new.name!r}.", "Rename one.")
        items = {row.id: f"item {number}" for number, row in enumerate(added, 1)}
        for number, (new, row) in enumerate(zip(batch, added, strict=True), 1):
            row.depends_on = [ids.get(other, other) for other in new.depends_on or ()]
            try:
                if unknown := [other for other in row.depends_on if not other.startswith("t-")]:
                    cause = f"No task of this batch has the name or number {unknown[0]!r}."
                    raise CommsError("BAD_INPUT", cause)
                self._depend(row, items)
            except CommsError as error:
                raise numbered(error, number, len(batch), "added") from None
            rows.save(self._store, row)
        return added

    def change(self, call: Call, row: Row, change: ChangeTask, to: Session | None) -> None:
        """`to` is the session that a claim or an assignment gives it to."""
        move = Move(row, change.action, actor(call), call.human, change.note, change.key)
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
        elif change.action == "accept":
            work = self._attempts.work(row)
            by_a_session = row.assignee and not row.stage  # then a worker's attempt is left over
            row.unmerged = bool(work and work.has_change and not by_a_session)
        elif change.verdict:
            self.judge(move, change.verdict)
        if to or change.action == "release" or row.state in FINISHED:
            row.stage = stages.after(row.stage, "taken", stages.Situation())
        self.record(move)
        if change.action == "cancel":
            for attempt in at_work:
                self._workers.stop(attempt.run, f"Its task {row.id} was cancelled.")

    def judge(self, move: Move, verdict: Verdict) -> None:
        """Only the card's reviewer starts anything by a verdict, and that is not this one."""
        row = move.row
        move.action = f"verdict {verdict}"
        work = self._attempts.work(row)
        by_a_session = row.assignee and not self._attempts.parent_of(row.assignee)
        refused = work and work.commit and work.verdict == "changes" and not work.verdict_by
        if refused and not (by_a_session or move.human):
            return  # a person sent this commit back, so another's verdict is only history
        row.verdict = verdict
        if verdict == "changes" and by_a_session:
            row.state = "claimed"  # it goes on with it
        elif verdict == "changes":
            row.state = "open"
            row.assignee = None
        if by_a_session or not work:
            return
        work.verdict = verdict
        work.verdict_note = move.note
        work.verdict_by = None if move.human else move.by
        work.verdict_by_card = False
        if verdict == "changes":
            work.problem = Problem(kind="changes", detail="It was sent back.")
            row.stage = stages.after(row.stage, "objected", stages.Situation())
        elif work.problem and work.problem.kind in ("unclear", "changes"):
            work.problem = None
            row.stage = stages.after(row.stage, "cleared", stages.Situation())
        self._attempts.save(work)

    def _next_number(self) -> int:
        return int(self._store.one("SELECT coalesce(max(id), 0) + 1 FROM tasks")[0])

    def _write(self, call: Call, row: Row, change: ChangeTask | NewTask) -> None:
        given = [name for name in CONTENT if getattr(change, name) is not None]
        for name in given:
            setattr(row, name, getattr(change, name))
        if "depends_on" in given:
            self._depend(row, {})
        wrote_text = given != ["depends_on"]
        if wrote_text and not call.human and call.session.id not in row.authors:
            row.authors.append(call.session.id)

    def _depend(self, row: Row, names: Mapping[str, str]) -> None:
        """`names` stand in an error for tasks that it would leave unmade."""
        row.depends_on = list(dict.fromkeys(row.depends_on))
        self._check_dependencies(row, names)
        rows.save_dependencies(self._store, row)

    def _check_dependencies(self, row: Row, names: Mapping[str, str]) -> None:
        for other in row.depends_on:
            rows.find(self._store, other, row.scope)
        is_new = row.revision == 0  # then nothing can depend on it
        if is_new or not (way := rows.cycle_through(self._store, row)):
            return
        way = [names.get(each, each) for each in way]
        if (between := len(way) - 2 * _CYCLE_ENDS) > 1:
            way[_CYCLE_ENDS:-_CYCLE_ENDS] = [f"({between:,} more)"]
        cause = f"That would make a cycle: {' → '.join(way)}."
        raise CommsError("BAD_INPUT", cause, "Leave out one of those dependencies.")

    def record(self, move: Move) -> None:
        row = move.row
        row.updated_at = time.time()
        if move.action != "comment":  # talk about a task must not make others' changes stale
            row.revision += 1
            row.moved_at = row.updated_at
        rows.save(self._store, row)
        self._store.write(
            "INSERT INTO task_changes (key, task, action, session, human, at, note)"
            " VALUES (:key, :task, :action, :session, :human, :at, :note)",
            key=move.key,
            task=row.number,
            action=move.action,
            session=None if move.by_comms else move.by,
            human=move.human,
            at=row.updated_at,
            note=move.note,
        )
        self._changes.touch()
        self.moved.emit(move)


def actor(call: Call) -> str | None:
    """Only a person can act with no session."""
    if call.human and not call.connection.session:
        return None
    return call.session.id
