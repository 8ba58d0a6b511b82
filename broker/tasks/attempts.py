"""Which runs of workers were about which task.

An attempt is work on the task, or a review of that work. A review takes nothing over: the task
keeps its state, its assignee and its result, however the reviewer ends.
"""

from typing import NamedTuple

from ..store.database import Store
from ..workers.runs import Run, Runs
from .rows import HELD, UNFINISHED, Row

# For pruning: the results that an unfinished task has, or builds on.
NEEDED_RESULTS = f"""
    SELECT messages.seq FROM attempts
    JOIN workers ON workers.seq = attempts.run JOIN messages ON messages.id = workers.result
    WHERE attempts.task IN (
        SELECT id FROM tasks WHERE state IN {UNFINISHED}
        UNION SELECT CAST(substr(needed.value, 3) AS INTEGER)
        FROM tasks, json_each(nullif(tasks.depends_on, '')) AS needed WHERE state IN {UNFINISHED}
    )"""
_JOINED = "attempts JOIN workers ON workers.seq = attempts.run"


class Tried(NamedTuple):
    run: Run
    review: bool


class Attempts:
    def __init__(self, store: Store, runs: Runs) -> None:
        self._store, self.runs = store, runs

    def record(self, row: Row, run: Run, review: bool) -> None:
        self._store.write(
            "INSERT INTO attempts (task, run, review) VALUES (:task, :run, :review)",
            task=row.number,
            run=run.seq,
            review=review,
        )

    def of(self, row: Row) -> list[Tried]:
        return self._select(row, "ORDER BY run")

    def work(self, row: Row) -> Run | None:
        """The run whose result and change stand for the task.

        That is the latest to complete or still be at work, reviews aside; else the latest of all.
        """
        best = "coalesce(outcome, 'completed') = 'completed' DESC, run DESC"
        found = self._select(row, f"AND NOT review ORDER BY {best} LIMIT 1")
        return found[0].run if found else None

    def latest(self, row: Row) -> Run | None:
        found = self._select(row, "AND NOT review ORDER BY run DESC LIMIT 1")
        return found[0].run if found else None

    def live(self, row: Row) -> list[Tried]:
        """Its worker or its reviewers, if they are queued or at work."""
        if row.state not in HELD:
            return []
        found = [each for each in self._select(row, "AND outcome IS NULL") if each.run.live]
        holder = self.runs.unparked.get(row.assignee or "")
        if holder and holder.live and all(each.run.id != holder.id for each in found):
            found.append(Tried(holder, review=False))  # it claimed the task itself
        return found

    def reviewed_by(self, run: Run) -> str | None:
        """The task that this run reviews, if it is a review."""
        found = self._store.one(
            "SELECT task FROM attempts WHERE run = :run AND review", run=run.seq
        )
        return f"t-{found[0]}" if found else None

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

    def _select(self, row: Row, rest: str) -> list[Tried]:
        query = f"SELECT id, generation, review FROM {_JOINED} WHERE task = :task {rest}"
        found = []
        for worker_id, generation, review in self._store.read(query, task=row.number).fetchall():
            if run := self.runs.get(worker_id, generation):
                found.append(Tried(run, bool(review)))
        return found
