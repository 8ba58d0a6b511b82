"""What a viewer is shown of the board. Anyone in the scope sees how each task stands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from comms.protocol.records import Who
from comms.protocol.task_records import Attempt, Change, Task
from comms.protocol.worker_records import Usage

from ..consent.projection import Projection, Viewer
from ..server.connection import Call
from ..store.database import Store
from ..workers.life import Workers
from ..workers.views import WorkerViews
from . import rows
from .attempts import Attempts, Tried
from .landing import objection
from .needs import Needs
from .places import Place
from .rows import Row
from .rules import Rules
from .schedule import Schedule
from .stages import DUE

if TYPE_CHECKING:
    from comms.protocol.task_records import Checked

_COMMS = Who(id="comms", name="comms")
_HISTORY = 50
_HISTORY_CHARS = 200_000  # of its notes together, so that any task fits in a frame
_DETAILED = 8  # the latest attempts, for the same reason
_CHANGES = (
    "edit",
    "comment",
    "claim",
    "assign",
    "release",
    "review",
    "verdict",
    "accept",
    "cancel",
)
_COUNTS = """
    SELECT CASE
        WHEN state IN ('accepted', 'cancelled') THEN state
        WHEN state != 'open' AND EXISTS (
            SELECT 1 FROM attempts JOIN workers ON workers.seq = run
            WHERE task = tasks.id AND outcome IS NULL
        ) THEN 'running'
        WHEN stage IN ('check', 'review', 'land', 'fix') AND EXISTS (
            SELECT 1 FROM charters WHERE charters.id = charter AND halt IS NULL
        ) THEN 'running'
        WHEN state != 'review' AND EXISTS (
            SELECT 1 FROM dependencies JOIN tasks AS earlier ON earlier.id = needed
            WHERE task = tasks.id AND earlier.state != 'accepted'
        ) THEN 'blocked'
        ELSE state END, project, count(*)
    FROM tasks WHERE scope = coalesce(:scope, scope) GROUP BY 1, 2"""


class TaskViews:
    def __init__(
        self,
        store: Store,
        projection: Projection,
        workers: Workers,
        worker_views: WorkerViews,
        rules: Rules,
        attempts: Attempts,
        schedule: Schedule,
        needs: Needs,
    ) -> None:
        self._store = store
        self._projection = projection
        self._charters = workers.charters
        self._worker_views = worker_views
        self._rules = rules
        self._attempts = attempts
        self._schedule = schedule
        self._needs = needs

    def outline(self, viewer: Viewer, row: Row) -> Task:
        """Enough to tell whether it belongs in a list."""
        task = Task(
            id=row.id,
            scope=row.scope,
            state=row.state,
            revision=row.revision,
            creator=viewer.who(row.creator) if row.creator else None,
            assignee=viewer.who(row.assignee) if row.assignee else None,
            depends_on=row.depends_on,
            blocked_by=list(rows.unmet(self._store, row)),
            updated_at=row.updated_at,
            withheld=not (viewer.human or self._rules.trusts(viewer.me, row.authors)),
            assignee_gone=self._needs.is_abandoned(row),
            verdict=row.verdict,
            stage=row.stage,
            round=row.round,
            unmerged=row.unmerged,
        )
        moving = self._needs.is_moving(row)
        if row.stage in DUE and not moving:
            task.stage = "paused"  # its run has halted, and the stored stage is where it goes on
        if task.stage != "paused" and moving:
            task.state = "running"
        elif task.blocked_by and row.state in ("open", "claimed"):
            task.state = "blocked"
        return task

    def counts(self, scope: str | None, place: Place | None) -> dict[str, int]:
        """Of the whole board, by the state that each task is shown in."""
        counts: dict[str, int] = {}
        for state, project, count in self._store.read(_COUNTS, scope=scope):
            if not place or place.shows_project(project):
                counts[state] = counts.get(state, 0) + count
        return counts

    def of(self, call: Call, viewer: Viewer, row: Row, brief: bool = False) -> Task:
        task = self.outline(viewer, row)
        tried = self._attempts.of(row)
        work = next((each for each in reversed(tried) if not each.review), None)
        task.scheduled = self._schedule.has(row.number)
        task.dependents = rows.dependent_ids(self._store, row)
        task.need = self._needs.of(viewer, row)
        task.offers = self._offers(call, task, row, work)
        if work:
            _add_work(task, work, tried)
        if not task.withheld:
            self._add_readable(task, row, work)
        if brief:
            return task
        if not task.withheld:
            task.description = row.description
            task.criteria = row.criteria
        if work and not task.withheld:
            # A person who may read the task may also pipe its report, as into a pull request.
            worker = self._worker_views.whole(self._projection.of(call), work.run)
            task.report = worker.result or worker.partial
        detailed = [] if task.withheld else [*tried[-_DETAILED:], work]
        task.attempts = [
            self._attempt(viewer, task, each, each is work, each in detailed) for each in tried
        ]
        task.history = self._history(viewer, row)
        return task

    def _add_readable(self, task: Task, row: Row, work: Tried | None) -> None:
        task.title = row.title
        task.project = row.project
        pin = self._schedule.pin(row.number)
        if charter := self._charters.get(pin.charter if pin else row.charter):
            task.charter = charter.public()
            task.terms = charter.terms
        if work and not pin:
            task.terms = work.run.terms
        if work:
            task.branch = work.run.worktree.branch if work.run.worktree else None
            task.commit = work.commit
            task.landed = work.merged.commit if work.merged else None

    def _offers(self, call: Call, task: Task, row: Row, work: Tried | None) -> list[str]:
        offers = [action for action in _CHANGES if self._rules.allows(call, row, action)]
        if task.scheduled:
            offers.append("unschedule")
        if task.need and task.need.reason == "unscheduled" and self._needs.stalled(row):
            offers.append("resume")
        if not self._rules.may_read(call, row):
            return offers
        if self._rules.allows(call, row, "run"):
            offers.append("run")
        if not work:
            return offers
        if self._rules.allows(call, row, "fix") and not self._attempts.moved_on(work):
            offers.append("fix")
        if work.run.worktree:
            offers.append("diff")
        to_land = work.commit and not work.merged and (row.state != "accepted" or row.unmerged)
        if to_land and not objection(work) and self._rules.allows(call, row, "merge"):
            offers.append("merge")
        return offers

    def _attempt(
        self, viewer: Viewer, task: Task, tried: Tried, stands: bool, detailed: bool
    ) -> Attempt:
        run = tried.run
        attempt = Attempt(
            worker=viewer.who(run.id),
            generation=run.generation,
            state=run.state,
            outcome=run.outcome,
            queued_at=run.queued_at,
            ended_at=run.ended_at,
            review=tried.review,
            stands=stands,
            made_by=tried.made_by,
            usage=run.usage if tried.made_by == "worker" else None,
            trouble=run.trouble if tried.made_by == "worker" else None,
            check=_check_of(tried),
            verdict=tried.verdict,
        )
        if run.worktree and not task.withheld:
            attempt.worktree = run.worktree
            attempt.moved_on = self._attempts.moved_on(tried)
            attempt.snapshot = tried.snapshot
            attempt.merged = tried.merged
        if detailed:
            attempt.commands = tried.commands
            attempt.problem = tried.problem
            authors = [tried.verdict_by] if tried.verdict_by else []
            if viewer.human or self._rules.trusts(viewer.me, authors):
                attempt.verdict_note = tried.verdict_note
        return attempt

    def _history(self, viewer: Viewer, row: Row) -> list[Change]:
        history = []
        room = _HISTORY_CHARS
        for action, by, human, at, note in self._store.read(
            "SELECT action, session, human, at, note FROM task_changes"
            f" WHERE task = :task ORDER BY seq DESC LIMIT {_HISTORY}",
            task=row.number,
        ):
            if (room := room - len(note)) < 0:
                break
            if note and not (viewer.human or human or self._rules.trusts(viewer.me, [by])):
                note = None
            who = viewer.who(by) if by else None
            if not (who or human):
                who = _COMMS
            history.append(Change(action=action, by=who, at=at, note=note))
        return history[::-1]


def _add_work(task: Task, work: Tried, tried: Sequence[Tried]) -> None:
    """What anyone in the scope may know of it."""
    runs = list({each.run.seq: each.run for each in tried}.values())
    task.check = _check_of(work)
    usages = [run.usage for run in runs if run.usage]
    task.usage = _total(usages)
    task.unpriced_tokens = sum(usage.unpriced_tokens for usage in usages)
    task.started_at = runs[0].started_at
    task.ended_at = None if task.state == "running" else runs[-1].ended_at
    if work.problem and task.state != "cancelled":
        task.problem = work.problem.kind
    if task.stage == "work" and work.run.preparing:
        task.stage = "prepare"


def _check_of(tried: Tried) -> Checked | None:
    """One that passed alone may still have failed on the target."""
    if tried.problem and tried.problem.kind == "check":
        return "failed"
    return tried.check or ("unchecked" if tried.commit and not tried.review else None)


def _total(usages: Sequence[Usage]) -> Usage | None:
    if not usages:
        return None
    total = {}
    for name in Usage._fields:
        if known := [amount for each in usages if (amount := getattr(each, name)) is not None]:
            total[name] = sum(known)
    return Usage.load(total)


def matches(task: Task, row: Row, words: set[str]) -> bool:
    """Whether it holds every one of these case-folded words. Withheld text matches nothing."""
    if not words:
        return True
    texts = [task.id]
    if task.assignee:
        texts.append(task.assignee.name)
    if not task.withheld:
        texts += [row.title, row.description, *row.criteria]
    whole = "\n".join(texts).casefold()
    return all(word in whole for word in words)
