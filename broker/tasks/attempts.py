"""Which runs of workers were about which task, and what is known of each one's commit.

The latest attempt stands for its task, however it ended, so an older version never lands. A review
takes nothing over: the task keeps its assignee and its result, however the reviewer ends.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import msgpack

from comms.protocol import wire
from comms.protocol.records import Record
from comms.protocol.task_records import Merged, Problem
from comms.protocol.work_records import Execution, Snapshot

from ..store.database import Store
from ..workers.runs import Run, Runs
from .rows import HELD, UNFINISHED, Row

if TYPE_CHECKING:
    from collections.abc import Sequence

    from comms.protocol.task_records import Checked, Verdict

# For pruning: the attempts that a task still has a use for, or that an unfinished one builds on.
_NEEDED = f"""attempts JOIN workers ON workers.seq = attempts.run WHERE attempts.task IN (
    SELECT id FROM tasks WHERE state IN {UNFINISHED} OR unmerged
    UNION SELECT needed FROM dependencies JOIN tasks ON id = task WHERE state IN {UNFINISHED})"""
_JOINED = "attempts JOIN workers ON workers.seq = attempts.run"


class Built(Record):
    """A landing's commit, which the target may not have yet."""

    target: str
    tip: str
    commit: str
    overruled: bool = False  # a check or a hook failed, and it was made with --anyway


class Tried(Record):
    seq: int
    task: int
    run: Run
    review: bool
    # The column `more`:
    made_by: Literal["worker", "person", "hook"] = "worker"
    by_card: bool = False  # a review by the card's reviewer
    snapshot: Snapshot | None = None
    subject: str | None = None  # the one that its worker proposed for the commit
    check: Checked | None = None
    commands: Sequence[Execution] = ()
    verdict: Verdict | None = None
    verdict_note: str = ""
    verdict_by: str | None = None  # None for a person
    verdict_by_card: bool = False
    problem: Problem | None = None
    built: Built | None = None
    merged: Merged | None = None

    @property
    def commit(self) -> str | None:
        if self.snapshot:
            return self.snapshot.commit
        if self.run.worktree and self.run.outcome and not self.run.charter:
            return self.run.worktree.head  # an earlier comms took no snapshots
        return None

    @property
    def has_change(self) -> bool:
        return self.snapshot.files > 0 if self.snapshot else self.run.has_change

    @property
    def failed_on_the_target(self) -> bool:
        """Then its worker needs the target merged in, to see what went wrong."""
        kind = self.problem.kind if self.problem else None
        return kind == "conflict" or (kind == "check" and self.check != "failed")


_MORE = list(Tried._defaults)


class Attempts:
    def __init__(self, store: Store, runs: Runs) -> None:
        self._store = store
        self.runs = runs

    def add(self, row: Row, run: Run, review: bool = False, **more: Any) -> Tried:
        (seq,) = self._store.one("SELECT coalesce(max(seq), 0) + 1 FROM attempts")
        attempt = Tried(seq=seq, task=row.number, run=run, review=review)
        self.save(attempt, **more)
        return attempt

    def save(self, attempt: Tried, **changes: Any) -> None:
        vars(attempt).update(changes)
        self._store.write(
            "REPLACE INTO attempts VALUES (:seq, :task, :run, :review, :more)",
            seq=attempt.seq,
            task=attempt.task,
            run=attempt.run.seq,
            review=attempt.review,
            more=wire.pack({name: getattr(attempt, name) for name in _MORE}),
        )

    def get(self, seq: int | None) -> Tried | None:
        return self._last("attempts.seq = :seq", seq=seq)

    def of(self, row: Row) -> list[Tried]:
        return self._select("task = :task ORDER BY attempts.seq", task=row.number)

    def work(self, row: Row) -> Tried | None:
        """The attempt whose result and change stand for the task."""
        return self._last("task = :task AND NOT review", task=row.number)

    def before(self, attempt: Tried) -> Tried | None:
        """The same worker's last attempt at the task, before this one."""
        earlier = "task = :task AND NOT review AND id = :id AND attempts.seq < :seq"
        return self._last(earlier, task=attempt.task, id=attempt.run.id, seq=attempt.seq)

    def first(self, attempt: Tried) -> Run:
        """The run in which that worker was given the task."""
        while before := self.before(attempt):
            attempt = before
        return attempt.run

    def last_review(self, work: Tried) -> Tried | None:
        later = "task = :task AND review AND attempts.seq > :seq"
        return self._last(later, task=work.task, seq=work.seq)

    def by(self, run: Run) -> Tried | None:
        return self._last("run = :run", run=run.seq)

    def last_by(self, worker_id: str) -> Tried | None:
        return self._last("id = :id", id=worker_id)

    def worker_of(self, task_id: str) -> Run | None:
        work = self._last("task = :task AND NOT review", task=int(task_id[2:]))
        return work.run if work else None

    def tasks_of(self, worker_id: str) -> list[int]:
        query = f"SELECT DISTINCT task FROM {_JOINED} WHERE id = :id AND NOT review"
        return [number for (number,) in self._store.read(query, id=worker_id)]

    def moved_on(self, attempt: Tried) -> bool:
        """Whether its worker has run since for something else, so its worktree holds other work."""
        return self.runs.get(attempt.run.id, attempt.run.generation + 1) is not None

    def live(self, row: Row) -> list[Tried]:
        """Its worker or its reviewers, if they are queued or at work."""
        if row.state not in HELD:
            return []
        found = self._select("task = :task AND outcome IS NULL", task=row.number)
        holder = self.runs.unparked.get(row.assignee or "")
        if holder and holder.live and all(each.run.id != holder.id for each in found):
            found.append(Tried(seq=0, task=row.number, run=holder, review=False))  # by a claim
        return found

    def roles(self, row: Row, session_id: str | None) -> set[str]:
        """What this session has been to the task: `worker`, `reviewer`, both or neither."""
        query = f"SELECT review FROM {_JOINED} WHERE task = :task AND id = :id"
        found = self._store.read(query, task=row.number, id=session_id)
        return {"reviewer" if review else "worker" for (review,) in found}

    def would_review(self, row: Row, worker_id: str | None, writes: bool) -> bool:
        """A worker that cannot write, given another's work that is in review, reviews it."""
        return row.state == "review" and not writes and "worker" not in self.roles(row, worker_id)

    def parent_of(self, session_id: str | None) -> str | None:
        run = self.runs.get(session_id) if session_id else None
        return run.parent if run else None

    def needed_workers(self) -> set[str]:
        return {worker_id for (worker_id,) in self._store.read(f"SELECT workers.id FROM {_NEEDED}")}

    def _last(self, condition: str, **values: object) -> Tried | None:
        found = self._select(f"{condition} ORDER BY attempts.seq DESC LIMIT 1", **values)
        return found[0] if found else None

    def _select(self, rest: str, **values: object) -> list[Tried]:
        query = f"SELECT attempts.seq, task, run, review, attempts.more FROM {_JOINED} WHERE {rest}"
        found = []
        for seq, task, run, review, more in self._store.read(query, **values).fetchall():
            attempt = Tried.load(msgpack.unpackb(more) if more else {})
            vars(attempt).update(seq=seq, task=task, run=self.runs.by_seq(run), review=bool(review))
            found.append(attempt)
        return found
