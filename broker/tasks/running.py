"""Handing one task to a worker, and sending its work back by hand.

A run is an ordinary spawn or follow-up that names a task, and `TaskRuns` is what those ask of the
board. `scheduling.py` has the card that covers many.
"""

import os

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.tasks import Assignment, Fixing, FixTask, GetAssignment
from comms.protocol.records import Card
from comms.protocol.task_records import authorship
from comms.system import project

from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers.followups import FollowUps
from ..workers.runs import Run
from ..workers.starting import TaskText
from . import rows
from .assignments import Assignments, Part, joined
from .attempts import Attempts
from .board import Move, actor
from .flow import Flow
from .places import Place
from .rows import Row
from .rules import Rules


class TaskRuns:
    def __init__(
        self, store: Store, rules: Rules, flow: Flow, attempts: Attempts, assignments: Assignments
    ) -> None:
        self._store = store
        self._rules = rules
        self._flow = flow
        self._attempts = attempts
        self._assignments = assignments

    @handles(GetAssignment)
    def assignment(self, call: Call, request: GetAssignment) -> Assignment:
        row = self._find(call, request.task)
        self._rules.check_readable(call, row)
        self._rules.check(call, row, "run", None)
        worker = self._attempts.runs.get(request.worker) if request.worker else None
        writes = worker.plan.write if worker else request.writes
        review = self._is_review(call, row, request.worker, writes)
        parts = self._assignments.whole(call.session, call.human, row, review)
        return Assignment(
            text=joined(parts),
            revision=row.revision,
            folder=self._folder(call, request, row, review),
            strangers=self._assignments.strangers(call.session, parts),
        )

    # What a spawn or a follow-up asks

    def check_run(self, call: Call, task_id: str, revision: int | None) -> None:
        self._rules.check(call, self._find(call, task_id), "run", revision)

    def text(self, call: Call, task_id: str, run: Run, given: str) -> TaskText:
        me = call.session
        row = self._find(call, task_id)
        review = self._is_review(call, row, run.id, run.plan.write)
        if review and run.generation == 1 and (run.terms.reviewer or run.terms.land):
            cause = f"{run.plan.profile} cannot write, so it would only review {row.id}."
            raise CommsError("BAD_INPUT", cause, "Give a profile that writes, or release the task.")
        if given:
            whole = self._assignments.whole(me, True, row, review=False)
            parts = [part for part in whole if _within(part, given)]
        else:
            self._rules.check_readable(call, row)
            parts = self._assignments.whole(me, call.human, row, review)
        return TaskText(given or joined(parts), self._assignments.strangers(me, parts))

    def annotate(self, card: Card, task_id: str, run: Run, told: TaskText) -> None:
        """If a stranger wrote any of the text, the person must be able to read all of it."""
        self._assignments.note_landed_elsewhere(card, [rows.find(self._store, task_id)], run)
        card.facts = [*card.facts, ("Task", task_id), *authorship(told.strangers)]
        if told.strangers:
            card.preview = told.text
            card.whole = True
            card.gist = ()
        elif card.gist:
            card.gist = [f"{task_id} {card.gist[0]}", *card.gist[1:]]

    def assign(self, call: Call, task_id: str, run: Run) -> None:
        row = self._find(call, task_id)
        if self._is_review(call, row, run.id, run.plan.write):
            self._flow.review(Move(row, "run review", actor(call), call.human), run, by_card=False)
            return
        if run.generation > 1 and not self._attempts.roles(row, run.id):
            # Its card let another task land by itself, and not this one.
            run.terms = run.terms.but(land=False)
        self._flow.start(Move(row, "run", actor(call), call.human), run)

    def _is_review(self, call: Call, row: Row, worker_id: str | None, writes: bool) -> bool:
        """If it is none, the worker takes the task over, which has to be allowed."""
        if self._attempts.would_review(row, worker_id, writes):
            return True
        self._rules.check_takeover(call, row)
        return False

    def _find(self, call: Call, task_id: str) -> Row:
        return rows.find(self._store, task_id, call.connection.scope)

    def _folder(self, call: Call, request: GetAssignment, row: Row, review: bool) -> str:
        """The caller's own, unless the work to review, or the task's repository, is elsewhere."""
        place = Place(call, request.cwd)
        work = self._attempts.work(row)
        if self._attempts.parent_of(call.session.id):
            return place.folder  # a worker can spawn only inside its own folder
        if review and work and work.run.worktree and os.path.isdir(work.run.worktree.path):
            return work.run.worktree.path
        if row.project and not place.shows(row) and project.of(row.project).checkout:
            return row.project
        return place.folder


class FixHandlers:
    def __init__(
        self,
        store: Store,
        rules: Rules,
        flow: Flow,
        attempts: Attempts,
        assignments: Assignments,
        follow_ups: FollowUps,
    ) -> None:
        self._store = store
        self._rules = rules
        self._flow = flow
        self._attempts = attempts
        self._assignments = assignments
        self._follow_ups = follow_ups

    @handles(FixTask)
    def fix(self, call: Call, request: FixTask) -> Fixing:
        run = self._follow_ups.earlier(request.id) or self._queue(call, request)
        launch = self._follow_ups.queued(call).launch
        return Fixing(worker=run.id, generation=run.generation, launch=launch)

    def _queue(self, call: Call, request: FixTask) -> Run:
        row = rows.find(self._store, request.task, None if call.human else call.connection.scope)
        work = self._attempts.work(row)
        if not work or self._attempts.moved_on(work):
            cause = f"{row.id} has no worker to go back to."
            anew = Hint("To start one: {}", Do("task run", row.id, "PROFILE", worktree=True))
            raise CommsError("TASK_STATE", cause, anew)
        self._rules.check(call, row, "fix", None)
        last = work.run
        given = request.text.strip() and request.text
        if not (given or work.problem or row.state == "open" or row.stage == "paused"):
            cause = f"Nothing is known against {row.id}, so its worker would not know what to do."
            raise CommsError("BAD_INPUT", cause, Hint("Say it: {}", Do("task fix", row.id, "TEXT")))
        parts = [Part(given)]
        if last.outcome != "completed" and work.made_by == "worker":
            parts.append(Part(self._assignments.again(last)))
        elif work.problem or row.state == "open":
            parts.append(Part(self._assignments.evidence(row, work)))
        run = self._follow_ups.next(last, self._follow_ups.asker(call, last), request.id)
        run.subject = self._attempts.first(work).subject
        run.schema = last.schema
        run.merge = work.failed_on_the_target
        self._flow.attempt(Move(row, "fix", actor(call), call.human, given), run)
        self._follow_ups.enqueue(call, run, joined(parts))
        return run


def _within(part: Part, text: str) -> bool:
    """By its first line, since what follows that is a result, which not every caller gets."""
    return bool(part.text) and part.text.strip().partition("\n")[0] in text
