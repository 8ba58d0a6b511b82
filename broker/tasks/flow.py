"""What follows for a task from its workers' runs, and from the facts of steps.

This turns each into an event of `stages.py`, and keeps the task's state and its attempt in step
with the stage that results. It starts nothing: `runner.py` does what is then due.
"""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Literal

from comms.protocol.hints import Do, Hint
from comms.protocol.task_records import FINISHED, TEXT_CHARS, Problem
from comms.protocol.work_records import Facts, Snapshot
from comms.protocol.worker_records import INLINE_BYTES, Duty, file_of
from comms.system.home import Home

from ..sessions.directory import Directory
from ..store.database import Store
from ..workers.charters import FAILURES
from ..workers.life import Workers
from ..workers.mail import WorkerMail
from ..workers.runs import Run
from . import rows, stages
from .attempts import Attempts, Tried
from .board import Board, Move
from .rows import HELD, Row
from .schedule import Schedule

if TYPE_CHECKING:
    from comms.protocol.task_records import ProblemKind

_LAPSED = ("reboot", "restore")


class Flow:
    def __init__(
        self,
        home: Home,
        store: Store,
        directory: Directory,
        workers: Workers,
        mail: WorkerMail,
        attempts: Attempts,
        board: Board,
        schedule: Schedule,
    ) -> None:
        self._home = home
        self._store = store
        self._sessions = directory.sessions
        self._runs = workers.runs
        self._charters = workers.charters
        self._errands = workers.errands
        self._mail = mail
        self._attempts = attempts
        self._board = board
        self._schedule = schedule

    def advance(
        self, move: Move, work: Tried, event: stages.Event, problem: Problem | None = None
    ) -> None:
        row = move.row
        work.problem = problem
        if row.state not in FINISHED and stages.allows(row.stage, event):
            row.stage = stages.after(row.stage, event, self._situation(row, work))
            row.verdict = work.verdict
            self._place(row, work)
        if problem and not problem.hint:
            problem.hint = _remedy(row, work)
        self._attempts.save(work)
        self._board.record(move)

    def by_comms(self, row: Row, work: Tried, action: str) -> Move:
        """A move that nobody is there for. Its notices come from the card's session."""
        return Move(row, action, work.run.parent, unattended=True, by_comms=True)

    def _situation(self, row: Row, work: Tried) -> stages.Situation:
        if work.run.task != row.id:  # its worker claimed it, so no card provides for it
            return stages.Situation()
        terms = work.run.terms
        charter = self._charters.get(work.run.charter)
        rejected = work.verdict == "changes" and not work.verdict_by_card
        can_go_back = charter and charter.halt not in _LAPSED and not self._attempts.moved_on(work)
        return stages.Situation(
            checks=bool(work.snapshot and terms.checkout and terms.checkout.checks),
            reviewer=bool(terms.reviewer),
            lands=terms.land
            and work.run.outcome == "completed"
            and work.has_change
            and not rejected
            and self._attempts.first(work).task == row.id,
            rounds_left=bool(can_go_back) and row.round < terms.rounds,
        )

    def _place(self, row: Row, work: Tried) -> None:
        """Give it the state and the assignee that go with its stage."""
        if row.stage == "stuck" and work.problem and work.problem.kind in ("failed", "changes"):
            row.state = "open"
            row.assignee = None
            return
        row.state = "claimed" if row.stage in ("work", "fix", "paused", "attached") else "review"
        row.assignee = work.run.parent if self._attempts.moved_on(work) else work.run.id

    # Runs that begin

    def start(self, move: Move, run: Run) -> None:
        """Give the task to a run that is about to be queued."""
        if (last := self._attempts.last_by(run.id)) and last.task != move.row.number:
            self._leave(last)
        move.row.round = 0
        self.attempt(move, run)

    def attempt(self, move: Move, run: Run) -> None:
        row = move.row
        terms = run.terms
        checks = terms.checkout.checks if run.worktree and terms.checkout else ()
        run.task = row.id
        run.duty = Duty(kind="write", checks=checks) if run.worktree else None
        run.quiet = bool(checks or terms.reviewer or terms.together)
        row.charter = run.charter
        self.advance(move, self._attempts.add(row, run), "queued")

    def review(self, move: Move, run: Run, by_card: bool) -> None:
        work = self._attempts.work(move.row)
        run.task = move.row.id
        run.quiet = by_card
        if work and work.run.worktree and work.commit:
            base = work.snapshot.start if work.snapshot else work.run.worktree.base
            run.duty = Duty(kind="review", base=base, head=work.commit)
        elif by_card:
            run.duty = Duty(kind="review")
        self._attempts.add(move.row, run, review=True, by_card=by_card)
        self._board.record(move)

    def run_queued(self, run: Run) -> None:
        """Every later generation of a task's worker is an attempt, until the task is finished."""
        last = None if run.task else self._attempts.last_by(run.id)
        if not last or last.review:
            return
        row = self.row_of(last)
        work = self._attempts.work(row)
        with_a_session = row.assignee not in (None, run.id)
        if row.state in FINISHED or with_a_session or not work or work.run.id != run.id:
            return
        self.attempt(Move(row, "follow up", run.recipient), run)
        self._runs.save(run)

    def _leave(self, last: Tried) -> None:
        """Its worker goes on to another task, so its later runs are not about this one."""
        row = self.row_of(last)
        if last.review or row.state not in HELD or row.assignee != last.run.id:
            return
        if row.stage in stages.MOVING:
            problem = Problem(kind="refused", detail="Its worker was given another task.")
            problem.hint = Hint("To look at it: {}", Do("task show", row.id))
            self.advance(self.by_comms(row, last, "left"), last, "objected", problem)
        row.assignee = last.run.parent
        rows.save(self._store, row)

    # Runs that end

    def run_ended(self, run: Run) -> None:
        if attempt := self._attempts.by(run):
            attempt.run = run
            row = self.row_of(attempt)
            interrupted = self._mind_charter(run)
            if run.quiet:
                self.settle_results(row)
            if attempt.review:
                self._review_ended(row, attempt, interrupted)
            elif row.stage == "work":
                self._work_ended(row, attempt, interrupted)
            else:
                self._attempts.save(attempt, snapshot=run.snapshot)
        claimed = f"assignee = :id AND state IN {HELD} AND stage IS NULL"
        for row in list(rows.select(self._store, claimed, id=run.id)):
            row.stage = "work"  # the worker took it by a claim of its own
            self._work_ended(row, self._attempts.add(row, run), interrupted=False)

    def _mind_charter(self, run: Run) -> bool:
        """Tell the run's charter how it ended. Returns whether it is to go on later."""
        if not (charter := self._charters.get(run.charter)):
            return False
        trouble = run.trouble
        if run.outcome == "completed":
            self._charters.succeeded(charter, run.plan.host)
            return False
        if trouble and trouble.kind == "usage_limit":
            self._charters.pause(charter, run.plan.host or "", trouble.resets_at)
            return True
        if trouble and trouble.kind == "login":
            self._charters.halt(charter, "login", run.plan.host)
            return True
        if run.interrupted or (run.outcome == "lost" and charter.halt in _LAPSED):
            return True
        if run.outcome != "stopped":
            self._charters.save(charter, failures=charter.failures + 1)
        if charter.failures >= FAILURES and self._schedule.tasks_of(charter.id):
            self._charters.halt(charter, "failures")
        return False

    def _work_ended(self, row: Row, work: Tried, interrupted: bool) -> None:
        from comms.workers import answers

        run = work.run
        move = Move(row, f"attempt {run.outcome}", run.id, unattended=True)
        self._take(work, run.snapshot)
        if interrupted:
            return self.advance(move, work, "interrupted")
        if run.outcome != "completed":
            problem = Problem(kind="failed", detail=run.detail)
            return self.advance(move, work, "objected", problem)
        work.subject = answers.subject(self._end_of_result(run)) or work.subject
        self.committed(move, work)

    def _take(self, work: Tried, snapshot: Snapshot | None) -> None:
        """A verdict is about a commit, so `changes` holds for as long as the commit is the same."""
        work.snapshot = snapshot
        if snapshot and work.verdict == "approve":  # it was given before there was this commit
            work.verdict = None
            work.verdict_note = ""
        if not (before := self._attempts.before(work)):
            return
        work.subject = before.subject
        unchanged = not snapshot or snapshot.commit == before.commit
        if work.run.worktree and unchanged and before.verdict == "changes":
            work.verdict = before.verdict
            work.verdict_note = before.verdict_note
            work.verdict_by = before.verdict_by
            work.verdict_by_card = before.verdict_by_card

    def committed(self, move: Move, work: Tried) -> None:
        if work.snapshot and work.snapshot.faults:
            problem = Problem(kind="fault", detail=" ".join(work.snapshot.faults))
            self.advance(move, work, "faulted", problem)
        elif work.verdict == "changes" and not work.verdict_by_card:
            problem = Problem(kind="changes", detail="Nothing has changed since it was sent back.")
            self.advance(move, work, "objected", problem)
        else:
            self.advance(move, work, "committed")

    def _review_ended(self, row: Row, review: Tried, interrupted: bool) -> None:
        from comms.workers import answers

        run = review.run
        move = Move(row, f"review {run.outcome}", run.id, unattended=review.by_card)
        work = self._attempts.work(row)
        if review.by_card:
            self._mail.withdraw_result(run)  # the task holds it
        said = self._mail.result_text(run)[:TEXT_CHARS]
        verdict = answers.verdict(said) if run.outcome == "completed" else None
        if work and work.seq > review.seq:  # it read an earlier attempt
            return self._board.record(move)
        if verdict and not review.by_card and row.state == "review":
            move.note = said
            move.unattended = True  # its result tells its parent
            self._board.judge(move, verdict)
        if not (work and review.by_card and row.stage == "review") or interrupted:
            return self._board.record(move)
        work.verdict_note = said
        work.verdict_by = run.id
        if not verdict:
            problem = Problem(kind="unclear", detail=f"Its reviewer, {run.id}, gave no verdict.")
            return self.advance(move, work, "objected", problem)
        work.verdict = verdict
        work.verdict_by_card = True
        move.action = f"verdict {verdict}"
        move.note = said
        if verdict == "approve":
            self.advance(move, work, "approved")
        else:
            problem = Problem(kind="changes", detail="Its reviewer asked for changes.")
            self.advance(move, work, "faulted", problem)

    def _end_of_result(self, run: Run) -> str:
        """A long result's message holds only its start."""
        if run.result_bytes > INLINE_BYTES:
            path = file_of(self._home, run.id, run.generation, "result")
            with contextlib.suppress(OSError), open(path, "rb") as file:
                file.seek(-INLINE_BYTES, os.SEEK_END)
                return file.read().decode(errors="replace")
        return self._mail.result_text(run)

    # Steps

    def checked(self, row: Row, work: Tried, facts: Facts) -> None:
        work.commands = facts.commands
        if facts.outcome == "done":
            work.check = "passed"
            self.advance(self.by_comms(row, work, "check passed"), work, "passed")
        elif facts.outcome == "failed":
            work.check = "failed"
            move = self.by_comms(row, work, "check failed")
            self.advance(move, work, "faulted", problem_of("check", facts))
        else:
            move = self.by_comms(row, work, "check not run")
            self.advance(move, work, "objected", problem_of("refused", facts))

    def recorded(
        self, row: Row, work: Tried, snapshot: Snapshot, made_by: Literal["person", "hook"]
    ) -> Tried | None:
        """Take in what its worktree holds. Gives the new attempt, if that is another commit."""
        run = work.run
        assert run.worktree
        known = work.commit
        worktree = run.worktree.but(head=snapshot.commit)
        if worktree != run.worktree:
            self._runs.save(run, worktree=worktree)
        if known in (None, snapshot.commit):  # with None, its supervisor died before it looked
            if known is None:
                self._take(work, snapshot)
            if known is None or not work.snapshot:
                self._attempts.save(work, snapshot=snapshot)
            return None
        return self._attempts.add(
            row, run, snapshot=snapshot, made_by=made_by, subject=work.subject
        )

    def row_of(self, attempt: Tried) -> Row:
        return rows.find(self._store, f"t-{attempt.task}")

    # What any change to a task brings with it

    def task_moved(self, move: Move) -> None:
        row = move.row
        errand = self._errands.of_task(row.id)
        if errand and errand.purpose == "check" and row.stage != "check":
            self._errands.save(errand, dropped=True)
        if row.state in FINISHED and move.state not in FINISHED:
            self.settle_results(row)

    def settle_results(self, row: Row) -> None:
        """A person reads them on the board, so as mail they would wait in a terminal for ever."""
        for attempt in self._attempts.of(row):
            if self._sessions[attempt.run.recipient].is_persons:
                self._mail.withdraw_result(attempt.run)


def problem_of(kind: ProblemKind, facts: Facts) -> Problem:
    return Problem(
        kind=kind,
        detail=facts.detail,
        code=facts.code or "TASK_STATE",
        hint=Hint("{}", facts.next_action) if facts.next_action else None,
        files=facts.files,
    )


def _remedy(row: Row, work: Tried) -> Hint:
    assert work.problem
    land = Do("task accept", row.id, merge=bool(work.run.worktree))
    if row.stage == "fix":
        return Hint("It goes back to its worker. To wait for that: {}", Do("task wait", row.id))
    if row.state in FINISHED and work.run.worktree:
        return Hint("Mend it in {}, then run {}.", work.run.worktree.path, land)
    if work.problem.kind in ("refused", "unclear"):
        return Hint("Look with {}, then run {}.", Do("task show", row.id), land)
    return Hint("To have its worker try again: {}", Do("task fix", row.id))
