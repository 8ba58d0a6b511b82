"""Makes the board's parts, hands each what it needs, and says who hears of what."""

from comms.system.home import Home

from ..consent.projection import Projection
from ..consent.requests import Requests
from ..inspect.history import History
from ..mail.post import Post
from ..server.changes import Changes
from ..server.cycle import Cycle
from ..server.watches import Watches
from ..store.database import Store
from ..workers.life import Workers
from ..workers.spawn_kind import SpawnKind
from .assignments import Assignments
from .attempts import NEEDED_RESULTS, Attempts
from .board import Board
from .handlers import TaskHandlers
from .needs import Needs
from .notices import Notices
from .rules import Rules
from .running import TaskRuns
from .schedule import Schedule
from .scheduling import Preview, ScheduleHandlers
from .views import TaskViews
from .waits import BoardWaits


class TaskParts:
    def __init__(
        self,
        *,
        home: Home,
        store: Store,
        cycle: Cycle,
        changes: Changes,
        watches: Watches,
        projection: Projection,
        requests: Requests,
        post: Post,
        history: History,
        workers: Workers,
        permits: SpawnKind,
        preview: Preview,
    ) -> None:
        attempts = Attempts(store, workers.runs)
        rules = Rules(store, projection, attempts)
        schedule, waits = Schedule(store, cycle, changes, watches), BoardWaits(cycle)
        assignments = Assignments(home, store, projection, rules, attempts)
        needs = Needs(store, projection.directory, rules, attempts, schedule)
        views = TaskViews(store, rules, attempts, schedule, needs)
        notices = Notices(store, projection, post, rules, attempts, schedule)
        self.board = board = Board(store, cycle, changes, workers, attempts)
        self.runs = TaskRuns(store, rules, board, attempts, assignments, schedule)
        self.handlers = [
            self.runs,
            TaskHandlers(store, projection, rules, board, views, needs, waits),
            ScheduleHandlers(
                store, requests, permits, preview, rules, assignments, schedule, waits
            ),
        ]

        workers.queued.in_transaction(board.run_queued)
        workers.ended.in_transaction(board.run_ended)
        # The schedule first: a task that an edit takes off it is then news to its creator.
        board.moved.in_transaction(schedule.task_moved)
        board.moved.in_transaction(notices.task_moved)
        board.moved.in_transaction(waits.something_changed)
        schedule.changed.in_transaction(waits.something_changed)
        projection.directory.went_offline.in_transaction(waits.something_changed)
        history.needed_sessions.append(board.sessions)
        history.needed_messages.append(NEEDED_RESULTS)
