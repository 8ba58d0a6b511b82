"""Handing tasks to workers: one at a time, or under one card by `task run --ready`.

A run is an ordinary spawn or follow-up that names a task, and `TaskRuns` is what those ask of the
board. `scheduling.py` shows the one card and serves the runner, whose spawns are covered here.
"""

import os

from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import Assignment, GetAssignment
from comms.protocol.records import Card
from comms.protocol.task_records import authorship
from comms.system import project

from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers.runs import Run
from . import rows
from .assignments import Assignments, Part, joined
from .attempts import Attempts
from .board import Board
from .places import Place
from .rows import Row
from .rules import Rules
from .schedule import Runner, Schedule


class TaskRuns:
    def __init__(
        self,
        store: Store,
        rules: Rules,
        board: Board,
        attempts: Attempts,
        assignments: Assignments,
        schedule: Schedule,
    ) -> None:
        self._store, self._rules, self._board = store, rules, board
        self._attempts, self._assignments, self._schedule = attempts, assignments, schedule

    @handles(GetAssignment)
    def assignment(self, call: Call, request: GetAssignment) -> Assignment:
        me, row = call.session, self._find(call, request.task)
        if runner := self._schedule.runner_at(call.connection.process):
            text = self._pinned_text(call, runner, row)
            return Assignment(text=text, revision=row.revision, folder="", strangers=[])
        check_readable(self._rules, call, row)
        self._rules.check(call, row, "run", None)
        worker = self._attempts.runs.get(request.worker) if request.worker else None
        writes = worker.plan.write if worker else request.writes
        review = self._attempts.would_review(row, request.worker, writes)
        if not review:
            self._rules.check_takeover(call, row)
        parts = self._assignments.whole(me, call.human, row, review)
        return Assignment(
            text=joined(parts),
            revision=row.revision,
            folder=self._folder(call, request, row, review),
            strangers=self._assignments.strangers(me, parts),
        )

    # What a spawn or a follow-up asks

    def check_run(self, call: Call, task_id: str, revision: int | None) -> None:
        self._rules.check(call, self._find(call, task_id), "run", revision)

    def covers(self, call: Call, task_id: str, terms: str, text: str) -> bool:
        """Whether an earlier card showed this spawn. A runner has nobody to ask, so is refused."""
        runner = self._schedule.runner_at(call.connection.process)
        if not runner or runner.session != call.session.id:
            return False
        if text != self._pinned_text(call, runner, self._find(call, task_id)):
            raise CommsError("STALE", f"That is not the assignment of {task_id}.")
        if terms != runner.terms:
            raise CommsError("NOT_ALLOWED", "Its profile has changed since the card.")
        return True

    def annotate(self, call: Call, task_id: str, card: Card, text: str) -> None:
        """If a stranger wrote any of the text, the person must be able to read all of it."""
        me, row = call.session, self._find(call, task_id)
        parts = self._assignments.whole(me, True, row, review=False)
        strangers = self._assignments.strangers(me, [each for each in parts if _within(each, text)])
        card.facts = [*card.facts, ("Task", task_id), *authorship(strangers)]
        if strangers:
            card.preview, card.whole = text, True

    def assign(self, call: Call, task_id: str, run: Run) -> None:
        row = self._find(call, task_id)
        review = self._attempts.would_review(row, run.id, run.plan.write)
        if not review:
            self._rules.check_takeover(call, row)
        self._board.start(call, row, run, review)

    def _find(self, call: Call, task_id: str) -> Row:
        return rows.find(self._store, task_id, call.connection.scope)

    def _pinned_text(self, call: Call, runner: Runner, row: Row) -> str:
        pin = self._schedule.pin(row.number)
        if not pin or pin.runner != runner.id:
            raise CommsError("STALE", f"{row.id} is no longer scheduled.")
        results = self._assignments.foundations(call.session, runner.human, row, unseen=True)
        return joined([Part(pin.text), *results])

    def _folder(self, call: Call, request: GetAssignment, row: Row, review: bool) -> str:
        """The caller's own, unless the work to review, or the task's repository, is elsewhere."""
        place, work = Place(call, request.cwd), self._attempts.work(row)
        if self._attempts.parent_of(call.session.id):
            return place.folder  # a worker can spawn only inside its own folder
        if review and work and work.worktree and os.path.isdir(work.worktree.path):
            return work.worktree.path
        if row.project and not place.shows(row) and project.of(row.project).checkout:
            return row.project
        return place.folder


def check_readable(rules: Rules, call: Call, row: Row) -> None:
    if not call.human and not rules.trusts(call.session, row.authors):
        cause = f"This session may not read {row.id}, so cannot hand it to a worker."
        raise CommsError("HUMAN_REQUIRED", cause, "Have contact with its creator approved.")


def _within(part: Part, text: str) -> bool:
    """By its first line, since what follows that is a result, which not every caller gets."""
    return bool(part.text) and part.text.strip().partition("\n")[0] in text
