"""Whether a task needs a person, and for what. `task wait` and `todo` both go by this."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from comms.protocol.hints import Do, Hint
from comms.protocol.task_records import Merged, Need
from comms.protocol.todo_records import Item

from ..consent.projection import Viewer
from ..mail import projection
from ..mail import rows as messages
from ..sessions.directory import Directory
from ..store.database import Store
from ..workers.charters import StoredCharter
from ..workers.life import Workers
from ..workers.runs import Run
from ..workers.silences import SILENT_SECONDS, Silences
from . import rows, shown
from .attempts import Attempts, Tried
from .rows import Row
from .rules import Rules
from .schedule import UNSCHEDULED, Pin, Schedule
from .stages import DUE

if TYPE_CHECKING:
    from comms.protocol.task_records import ProblemKind, Reason

_PROBLEMS: dict[ProblemKind, tuple[Reason, str]] = {
    "failed": ("failed", "is open again: its attempt ended as {outcome}."),
    "check": ("failed", "failed a check, and goes no further by itself."),
    "fault": ("failed", "holds something that cannot land."),
    "conflict": ("conflict", "conflicts with its target."),
    "changes": ("sent_back", "was sent back, and is open again."),
    "unclear": ("failed", "got no verdict from its reviewer."),
    "refused": ("failed", "has a step that only a person can get past."),
}
# The only tasks that can need anybody. The rest of the board is never read for the list.
_CANDIDATES = """id IN (
    SELECT id FROM tasks WHERE state IN ('claimed', 'review')
    UNION SELECT id FROM tasks WHERE state = 'open' AND stage IS NOT NULL
    UNION SELECT task FROM pins WHERE charter IS NULL
    UNION SELECT task FROM dependencies JOIN tasks ON id = needed
        WHERE unmerged OR state = 'cancelled'
    UNION SELECT task FROM pins CROSS JOIN dependencies USING (task) CROSS JOIN tasks ON id = needed
        WHERE state = 'open' AND needed NOT IN (SELECT task FROM pins)
) AND state NOT IN ('accepted', 'cancelled') ORDER BY id"""
_UNREAD_QUESTIONS = (
    f"{messages.select(4_000)} INDEXED BY waiting WHERE recipient = :asked"
    f" AND state IN ('stored', 'offered') AND {messages.WAITING}"
    " AND ask AND sender = :worker AND stored_at >= :since ORDER BY seq"
)


class Needs:
    def __init__(
        self,
        store: Store,
        directory: Directory,
        workers: Workers,
        silences: Silences,
        rules: Rules,
        attempts: Attempts,
        schedule: Schedule,
    ) -> None:
        self._store = store
        self._sessions = directory.sessions
        self._workers = workers
        self._silences = silences
        self._rules = rules
        self._attempts = attempts
        self._schedule = schedule

    def is_abandoned(self, row: Row) -> bool:
        """Whether it is claimed by a session that has gone. A worker's end moves the task on."""
        if row.state != "claimed" or not row.assignee:
            return False
        assignee = self._sessions[row.assignee]
        return assignee.presence == "offline" and assignee.kind != "worker"

    def is_moving(self, row: Row) -> bool:
        """Whether it will go further with nobody there."""
        if row.stage in DUE and not self.stalled(row):
            return True
        errand = self._workers.errands.of_task(row.id)
        return bool(self._attempts.live(row) or (errand and errand.purpose in ("check", "land")))

    def stalled(self, row: Row) -> StoredCharter | None:
        """The halted charter that it waits for."""
        charter_id = row.charter if row.stage in DUE else None
        if row.state == "open" and (pin := self._schedule.pin(row.number)):
            charter_id = pin.charter
        charter = self._workers.charters.get(charter_id) if charter_id else None
        if not charter or not charter.halt or (row.stage == "check" and charter.runner):
            return None
        return charter

    def of(self, viewer: Viewer, row: Row, questions: bool = True) -> Need | None:
        if row.state == "accepted" and (work := self._attempts.work(row)) and work.merged:
            return _need(row, "accepted", _landed(work.merged, self._may_read(viewer, row)))
        if row.state == "accepted" or row.state == "cancelled":
            return _need(row, row.state, f"is {row.state}.")
        if self.is_moving(row) or row.stage == "attached":
            return self._question(viewer, row) if questions else None
        if charter := self.stalled(row):
            detail = f"goes no further. {charter.stopped}"
            return _need(row, "unscheduled", detail, charter.resuming)
        work = self._attempts.work(row)
        if row.state == "review" and row.stage != "stuck":
            return _in_review(row, work)
        for other, state in rows.unmet(self._store, row).items():
            if state == "cancelled":
                fix = Hint("Give it other dependencies: {}", Do("task edit", row.id, depends_on=""))
                return _need(row, "blocked", f"depends on {other}, which is cancelled.", fix)
        if self.is_abandoned(row):
            detail = f"is claimed by {row.assignee}, which is gone."
            fix = Hint("To free it: {}", Do("task release", row.id))
            return _need(row, "assignee_gone", detail, fix)
        if row.state == "open" and (pin := self._schedule.pin(row.number)):
            return self._unstarted(viewer, row, pin)
        if work and row.state != "claimed":
            return _unanswered(row) if self._left_asking(work) else _stuck(row, work)
        return None  # someone has it, or may yet take it

    def _may_read(self, viewer: Viewer, row: Row) -> bool:
        return viewer.human or self._rules.trusts(viewer.me, row.authors)

    def _question(self, viewer: Viewer, row: Row) -> Need | None:
        for attempt in self._attempts.live(row):
            for asked in self._workers.waits.questions(attempt.run.recipient):
                if asked.sender != attempt.run.id:
                    continue
                answer = Hint("To see it and answer it: {}", Do("todo"))
                need = _need(row, "question", f"is held up: {asked.sender} has a question.", answer)
                if projection.exists_for(viewer, asked):
                    need.question = projection.entry(self._store, viewer, asked).message
                return need
        return None

    def _left_asking(self, work: Tried) -> messages.Row | None:
        """The question that nobody had read when its worker's time ran out, as at night."""
        run = work.run
        if run.outcome != "timeout":
            return None
        values = {"asked": run.recipient, "worker": run.id, "since": run.queued_at}
        return next(iter(messages.read(self._store, _UNREAD_QUESTIONS, **values)), None)

    def _unstarted(self, viewer: Viewer, row: Row, pin: Pin) -> Need | None:
        if not pin.charter:
            failure = pin.failure
            if pin.reporter and not (viewer.human or self._rules.trusts(viewer.me, [pin.reporter])):
                failure = "Its spawn failed."  # the cause may quote that session
            fix = Hint("To schedule it again: {}", Do("task run", "PROFILE", row.id, ready=True))
            return _need(row, "unscheduled", f"will not start. {failure}", fix)
        if unmerged := rows.unmerged(self._store, row):
            detail = f"waits for {unmerged}, which is accepted but not merged."
            fix = Hint("To merge it: {}", Do("task accept", unmerged, merge=True))
            return _need(row, "unmerged", detail, fix)
        for other in rows.unmet(self._store, row):
            if self._is_untouched(rows.find(self._store, other)):
                fix = Hint("To start that one: {}", Do("task run", other, "PROFILE"))
                return _need(row, "blocked", f"waits for {other}, which nobody has.", fix)
        return None

    def _is_untouched(self, row: Row) -> bool:
        """Whether it is open with nothing of its own on the list, and will not start by itself."""
        return row.state == "open" and not (row.stage or self._schedule.pin(row.number))

    def _words_asked(self, viewer: Viewer, row: Row) -> str:
        work = self._attempts.work(row)
        asked = self._left_asking(work) if work else None
        if (
            asked
            and projection.exists_for(viewer, asked)
            and not projection.withheld(viewer, asked)
        ):
            return asked.text
        return ""

    def items(self, viewer: Viewer) -> Iterator[Item]:
        """For `todo`. A halted run is one item for all its tasks."""
        for row in list(rows.select(self._store, _CANDIDATES)):
            if not (viewer.human or row.scope == viewer.scope) or self.stalled(row):
                continue
            pin = self._schedule.pin(row.number)
            need = self.of(viewer, row, questions=False)
            if need and need.hint and not (pin and pin.failure == UNSCHEDULED):
                yield Item(
                    kind=need.reason,
                    id=row.id,
                    summary=need.detail + _held_up(rows.dependents(self._store, row)),
                    text=self._words_asked(viewer, row),
                    hint=need.hint,
                    since=row.moved_at,
                    seen=shown.by_a_person_since(self._store, row),
                    title=row.title if self._may_read(viewer, row) else "",
                    task=row.id,
                )
        for charter in self._schedule.halted(self._workers.charters):
            if viewer.sees(charter.session):
                yield _halted(charter)
        for run in self._workers.runs.unparked.values():
            if run.state == "unconfirmed" and viewer.sees(run.id):
                yield _unconfirmed(run)
        for run, since in self._silences.silent():
            if viewer.sees(run.id):
                yield Item(
                    kind="silent",
                    id=run.id,
                    summary=f"{run.id} has said nothing for {SILENT_SECONDS / 60:g} minutes.",
                    hint=Hint("To see where it is: {}", Do("workers", run.id, transcript=True)),
                    since=since,
                    task=run.task,
                    worker=run.id,
                )


def _halted(charter: StoredCharter) -> Item:
    kind = "limit"
    if charter.halt in ("login", "failures"):
        kind = charter.halt
    elif charter.halt in ("runner", "reboot", "restore"):
        kind = "interrupted"
    since = charter.halted_at or charter.approved_at
    return Item(
        kind=kind, id=charter.id, summary=charter.stopped, hint=charter.resuming, since=since
    )


def _unconfirmed(run: Run) -> Item:
    return Item(
        kind="unconfirmed",
        id=run.id,
        summary=f"{run.id} has left processes that comms could not end, and its work waits.",
        hint=Hint("To see which: {}", Do("workers", run.id)),
        since=run.ended_at or run.queued_at,
        task=run.task,
        worker=run.id,
    )


def _held_up(dependents: list[Row]) -> str:
    if len(dependents) > 1:
        return f" {len(dependents)} tasks wait for it."
    return f" {dependents[0].id} waits for it." if dependents else ""


def _unanswered(row: Row) -> Need:
    fix = Hint("To answer it and go on: {}", Do("task fix", row.id, "TEXT"))
    return _need(row, "failed", "is open again: its time ran out with a question unanswered.", fix)


def _landed(merged: Merged, readable: bool) -> str:
    if not readable:  # a branch's name is somebody's words
        return "is accepted, and has landed."
    return f"is accepted, and has landed on {merged.into} ({merged.commit[:10]})."


def _in_review(row: Row, work: Tried | None) -> Need:
    in_a_worktree = bool(work and work.run.worktree)
    look = Do("task show", row.id)
    fix = Hint("Next: {}, then {}", look, Do("task accept", row.id, merge=in_a_worktree))
    if work and work.snapshot and not work.has_change:
        return _need(row, "review", "is in review. Its worker changed nothing.", fix)
    return _need(row, "review", "is in review.", fix)


def _stuck(row: Row, work: Tried) -> Need:
    """A problem's own words may name files, so they are left to `task show`."""
    kind: ProblemKind = "changes" if work.run.outcome == "completed" else "failed"
    if work.problem and row.stage:
        kind = work.problem.kind
    reason, detail = _PROBLEMS[kind]
    then = Do("task fix", row.id)
    if kind in ("unclear", "refused"):
        then = Do("task accept", row.id, merge=bool(work.run.worktree))
    fix = Hint("To see why: {}. To go on: {}", Do("task show", row.id), then)
    return _need(row, reason, detail.format(outcome=work.run.outcome), fix)


def _need(row: Row, reason: Reason, detail: str, hint: Hint | None = None) -> Need:
    said = f"{row.id} {detail}"
    return Need(task=row.id, reason=reason, detail=said, next_action=str(hint or ""), hint=hint)
