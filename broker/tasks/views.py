"""What a viewer is shown of the board. Anyone in the scope sees how each task stands."""

from comms.protocol.task_records import Attempt, Change, Task

from ..consent.projection import Viewer
from ..store.database import Store
from . import rows
from .attempts import Attempts
from .needs import Needs
from .rows import Row
from .rules import Rules
from .schedule import Schedule

_HISTORY = 50
_HISTORY_CHARS = 200_000  # of its notes together, so that any task fits in a frame


class TaskViews:
    def __init__(
        self, store: Store, rules: Rules, attempts: Attempts, schedule: Schedule, needs: Needs
    ) -> None:
        self._store, self._rules, self._attempts = store, rules, attempts
        self._schedule, self._needs = schedule, needs

    def may_read(self, viewer: Viewer, row: Row) -> bool:
        return viewer.human or self._rules.trusts(viewer.me, row.authors)

    def brief(self, viewer: Viewer, row: Row) -> Task:
        readable, blocked_by = self.may_read(viewer, row), list(rows.unmet(self._store, row))
        task = Task(
            id=row.id,
            scope=row.scope,
            state=row.state,
            revision=row.revision,
            creator=viewer.who(row.creator) if row.creator else None,
            assignee=viewer.who(row.assignee) if row.assignee else None,
            depends_on=row.depends_on,
            blocked_by=blocked_by,
            updated_at=row.updated_at,
            withheld=not readable,
            assignee_gone=self._needs.is_abandoned(row),
            scheduled=self._schedule.has(row.number),
            verdict=row.verdict,
        )
        if self._attempts.live(row):
            task.state = "running"
        elif blocked_by and row.state in ("open", "claimed"):
            task.state = "blocked"
        if readable:
            work = self._attempts.work(row)
            task.title, task.project = row.title, row.project
            task.branch = work.worktree.branch if work and work.worktree else None
        return task

    def whole(self, viewer: Viewer, row: Row) -> Task:
        task = self.brief(viewer, row)
        if not task.withheld:
            task.description, task.criteria = row.description, row.criteria
        task.attempts = self._tried(viewer, row, task.withheld)
        task.history = self._history(viewer, row)
        return task

    def _tried(self, viewer: Viewer, row: Row, withheld: bool) -> list[Attempt]:
        attempts, work = [], self._attempts.work(row)
        for run, review in self._attempts.of(row):
            attempt = Attempt(
                worker=viewer.who(run.id),
                generation=run.generation,
                state=run.state,
                outcome=run.outcome,
                queued_at=run.queued_at,
                ended_at=run.ended_at,
                review=review,
                stands=work is not None and work.seq == run.seq,
            )
            if run.worktree and not withheld:
                attempt.worktree = run.worktree
                attempt.moved_on = self._attempts.runs.get(run.id, run.generation + 1) is not None
            attempts.append(attempt)
        return attempts

    def _history(self, viewer: Viewer, row: Row) -> list[Change]:
        history, room = [], _HISTORY_CHARS
        for action, by, human, at, note in self._store.read(
            "SELECT action, session, human, at, note FROM task_changes"
            f" WHERE task = :task ORDER BY seq DESC LIMIT {_HISTORY}",
            task=row.number,
        ):
            if (room := room - len(note)) < 0:
                break
            if note and not (viewer.human or human or self._rules.trusts(viewer.me, [by])):
                note = None
            history.append(Change(action=action, by=by and viewer.who(by), at=at, note=note))
        return history[::-1]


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
