"""The task board's rules: who may read a task, who may change it, and when."""

import time
from collections.abc import Sequence
from typing import Any

from comms.protocol.errors import CommsError
from comms.protocol.records import Card

from ..consent.projection import Projection
from ..server.changes import Changes
from ..server.connection import Call
from ..server.session import Session
from ..store.database import Store, unpack_words
from ..workers.life import Workers
from ..workers.runs import Run
from .rows import MOVES, Row, number_of, save, select


class Board:
    def __init__(
        self, store: Store, changes: Changes, projection: Projection, workers: Workers
    ) -> None:
        self._store, self._changes = store, changes
        self._projection, self._workers = projection, workers

    def find(self, task_id: str, scope: str | None) -> Row:
        """In that scope, or with None in any."""
        row = next(select(self._store, "id = :id", id=number_of(task_id)), None)
        if not row or scope not in (None, row.scope):
            cause = f"There is no task {task_id} in this scope."
            raise CommsError("NOT_FOUND", cause, "Run comms task list --all.")
        return row

    def trusts(self, me: Session | None, authors: Sequence[str]) -> bool:
        """Whether an agent may read what these sessions wrote."""
        sessions, contacts = self._projection.directory.sessions, self._projection.contacts
        return all(me and (a == me.id or contacts.approved(me, sessions[a])) for a in authors)

    def blocked_by(self, row: Row) -> list[str]:
        done = "SELECT 1 FROM tasks WHERE id = :id AND state = 'accepted'"
        return [other for other in row.depends_on if not self._store.one(done, id=number_of(other))]

    def at_work(self, row: Row) -> Run | None:
        run = self._workers.runs.unparked.get(row.assignee or "")
        return run if run and run.live and row.state in MOVES["release"][0] else None

    def sessions(self) -> set[str]:
        """Those that the board names."""
        named = "SELECT session FROM task_changes UNION SELECT assignee FROM tasks"
        named += " UNION SELECT id FROM workers WHERE seq IN (SELECT run FROM attempts)"
        return {session_id for (session_id,) in self._store.read(named) if session_id}

    # Changes. `key` is recorded with each, so that a repeated call finds what it did.

    def done_by(self, key: str) -> Row | None:
        return next(
            select(self._store, "id = (SELECT task FROM task_changes WHERE key = :key)", key=key),
            None,
        )

    def add(self, call: Call, key: str, content: dict[str, Any]) -> Row:
        row = Row(
            number=self._store.one("SELECT coalesce(max(id), 0) + 1 FROM tasks")[0],
            scope=call.connection.scope,
            creator=_actor(call),
            authors=[],
            state="open",
            assignee=None,
            revision=0,
            updated_at=0,
            depends_on=[],
            title="",
            criteria=[],
            description="",
        )
        self._write(call, row, content)
        self._record(row, "add", _actor(call), call.human, key)
        return row

    def change(
        self, call: Call, key: str, row: Row, action: str, note: str, content: dict[str, Any]
    ) -> None:
        if action == "edit":
            self._write(call, row, content)
        elif action == "claim":
            row.assignee = call.session.id
        elif action == "release":
            row.assignee = None
        working = self.at_work(row)
        row.state = MOVES[action][1] or row.state
        self._record(row, action, _actor(call), call.human, key, note)
        if working and action == "cancel":
            self._workers.stop(working, f"Its task {row.id} was cancelled.")

    def check(self, call: Call, row: Row, action: str, revision: int | None) -> None:
        me, working = _actor(call), self.at_work(row)
        if action in ("claim", "run") and row.state in MOVES["release"][0]:
            self._check_free(call, row, action)
        if row.state not in MOVES[action][0]:
            raise CommsError("TASK_STATE", f"Cannot {action} {row.id}: it is {_said(row.state)}.")
        if working and action in ("release", "run", "accept"):
            cause = f"Cannot {action} {row.id}: its worker is {working.state}."
            raise CommsError("TASK_STATE", cause, f"Wait for it, or run comms stop {working.id}.")
        if action in ("claim", "run", "review", "accept") and (open_ones := self.blocked_by(row)):
            raise CommsError("TASK_BLOCKED", f"{row.id} is blocked by {', '.join(open_ones)}.")
        if not call.human:
            self._check_authority(call, row, action, me)
        if revision not in (None, row.revision):
            raise CommsError("STALE", f"{row.id} is at revision {row.revision}, not {revision}.")

    # Attempts

    def check_run(self, call: Call, task_id: str, revision: int | None) -> None:
        self.check(call, self.find(task_id, call.connection.scope), "run", revision)

    def covers(self, call: Call, task_id: str, terms: str, text: str) -> bool:
        """Whether an earlier card showed this spawn. Each has its own."""
        return False

    def annotate(self, call: Call, task_id: str, card: Card, text: str) -> None:
        card.facts = [*card.facts, ("Task", task_id)]

    def assign(self, call: Call, task_id: str, run: Run | str) -> None:
        """Give the task to a worker that is about to be queued."""
        worker_id = run if isinstance(run, str) else run.id
        for earlier in list(
            select(self._store, "assignee = :id AND state = 'review'", id=worker_id)
        ):
            earlier.assignee = self._parent(worker_id)  # its next run is not about this one
            save(self._store, earlier)
        row = self.find(task_id, None)
        row.assignee, row.state = worker_id, "claimed"
        self._record(row, "run", _actor(call), call.human)

    def queued(self, run: Run) -> None:
        """Each run of a task's assignee is an attempt, a follow-up before acceptance too."""
        for row in self._held_by(run.id):
            self._store.write(
                "INSERT INTO attempts VALUES (:task, :run)", task=row.number, run=run.seq
            )
            if row.state == "review":
                row.state = "claimed"
                self._record(row, "follow up", run.parent)

    def attempt_ended(self, run: Run) -> None:
        for row in self._held_by(run.id):
            if run.outcome == "completed":
                row.state = "review"
            else:
                row.state, row.assignee = "open", None
            self._record(row, f"attempt {run.outcome}", run.id)

    def _held_by(self, worker_id: str) -> list[Row]:
        return list(
            select(self._store, "assignee = :id AND state IN ('claimed', 'review')", id=worker_id)
        )

    def _parent(self, session_id: str | None) -> str | None:
        run = self._workers.runs.get(session_id or "")
        return run.parent if run else None

    def _check_free(self, call: Call, row: Row, action: str) -> None:
        """A worker's parent may run its task again; nobody else may take it."""
        owners = [row.assignee, self._parent(row.assignee) if action == "run" else None]
        if row.assignee and call.session.id not in owners:
            owner = self._projection.for_session(call.session).who(row.assignee)
            cause = f"{row.id} belongs to {owner.name} ({owner.id})."
            raise CommsError("TASK_TAKEN", cause, owner=owner.id)

    def _check_authority(self, call: Call, row: Row, action: str, me: str | None) -> None:
        holds = me in (row.assignee, self._parent(row.assignee))
        if action in ("claim", "run"):  # taking a task shows none of its text
            return
        if action in ("release", "review"):
            allowed, who = holds or me == row.creator, "its assignee, its creator"
        elif action == "accept" and self._attempted(row, me):
            allowed, who = False, "another session than the worker that attempted it"
        else:
            allowed = me == row.creator or self.trusts(call.session, row.authors)
            who = "its creator, a contact of its authors"
        if not allowed:
            raise CommsError("HUMAN_REQUIRED", f"Only {who} or a person can {action} {row.id}.")

    def _attempted(self, row: Row, session_id: str | None) -> bool:
        query = "SELECT 1 FROM attempts JOIN workers ON seq = run WHERE task = :task AND id = :id"
        return bool(self._store.one(query, task=row.number, id=session_id))

    def _write(self, call: Call, row: Row, content: dict[str, Any]) -> None:
        for name, value in content.items():
            setattr(row, name, value)
        if "depends_on" in content:
            row.depends_on = list(dict.fromkeys(row.depends_on))
            self._check_dependencies(row)
        if not call.human and content.keys() - {"depends_on"}:
            row.authors = list(dict.fromkeys([*row.authors, call.session.id]))

    def _check_dependencies(self, row: Row) -> None:
        paths = [[row.id, self.find(other, row.scope).id] for other in row.depends_on]
        seen = set(row.depends_on)
        for path in paths:
            if path[-1] == row.id:
                cause = f"That would make a cycle: {' → '.join(path)}."
                raise CommsError("BAD_INPUT", cause, "Leave out one of those dependencies.")
            query = "SELECT depends_on FROM tasks WHERE id = :id"
            further = set(unpack_words(self._store.one(query, id=number_of(path[-1]))[0])) - seen
            seen |= further
            paths += [[*path, other] for other in sorted(further)]

    def _record(
        self,
        row: Row,
        action: str,
        session_id: str | None,
        human: bool = False,
        key: str | None = None,
        note: str = "",
    ) -> None:
        row.revision, row.updated_at = row.revision + 1, time.time()
        save(self._store, row)
        self._store.write(
            "INSERT INTO task_changes VALUES "
            "(NULL, :key, :task, :action, :session, :human, :at, :note)",
            key=key,
            task=row.number,
            action=action,
            session=session_id,
            human=human,
            at=row.updated_at,
            note=note,
        )
        self._changes.touch()


def _actor(call: Call) -> str | None:
    """Only a person can act with no session."""
    return None if call.human and not call.connection.session else call.session.id


def _said(state: str) -> str:
    return "in review" if state == "review" else state
