"""What a viewer is shown of the board. Anyone in the scope sees how each task stands."""

from comms.protocol.task_records import Attempt, Change, Task

from ..consent.projection import Viewer
from ..store.database import Store
from .board import Board
from .rows import Row

_HISTORY = 50


def summary(board: Board, viewer: Viewer, row: Row) -> Task:
    blocked_by, state = board.blocked_by(row), row.state
    if board.at_work(row):
        state = "running"
    elif state == "open" and blocked_by:
        state = "blocked"
    readable = viewer.human or board.trusts(viewer.me, row.authors)
    return Task(
        id=row.id,
        scope=row.scope,
        state=state,
        revision=row.revision,
        creator=viewer.who(row.creator) if row.creator else None,
        assignee=viewer.who(row.assignee) if row.assignee else None,
        depends_on=row.depends_on,
        blocked_by=blocked_by,
        updated_at=row.updated_at,
        withheld=not readable,
        title=row.title if readable else "",
    )


def whole(store: Store, board: Board, viewer: Viewer, row: Row) -> Task:
    task = summary(board, viewer, row)
    if not task.withheld:
        task.description, task.criteria = row.description, row.criteria
    attempts = store.read(
        "SELECT id, generation, state, outcome, queued_at, ended_at"
        " FROM attempts JOIN workers ON seq = run WHERE task = :task ORDER BY run",
        task=row.number,
    )
    task.attempts = [
        Attempt(
            worker=viewer.who(worker),
            generation=generation,
            state=state,
            outcome=outcome,
            queued_at=queued_at,
            ended_at=ended_at,
        )
        for worker, generation, state, outcome, queued_at, ended_at in attempts
    ]
    changes = store.read(
        "SELECT action, session, human, at, note FROM task_changes"
        f" WHERE task = :task ORDER BY seq DESC LIMIT {_HISTORY}",
        task=row.number,
    ).fetchall()
    task.history = [
        Change(
            action=action,
            by=viewer.who(by) if by else None,
            at=at,
            note=note
            if not note or viewer.human or human or board.trusts(viewer.me, [by])
            else None,
        )
        for action, by, human, at, note in reversed(changes)
    ]
    return task


def matches(task: Task, row: Row, search: str) -> bool:
    """Whether it holds every word. Withheld text matches nothing."""
    text = [] if task.withheld else [row.title, row.description, *row.criteria]
    hay = "\n".join([task.id, task.assignee.name if task.assignee else "", *text]).casefold()
    return all(word in hay for word in search.casefold().split())
