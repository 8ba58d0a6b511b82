"""Makes the board's parts, hands each what it needs, and says who hears of what."""

from comms.system.config import ConfigFile
from comms.system.home import Home

from ..consent.projection import Projection
from ..inspect.history import History
from ..mail.post import Post
from ..server.changes import Changes
from ..server.cycle import Cycle
from ..store.database import Store
from ..workers.followups import FollowUps
from ..workers.history import WorkerHistory
from ..workers.parts import WorkerParts
from ..workers.starting import StartingHandlers
from .assignments import Assignments
from .attempts import Attempts
from .board import Board
from .flow import Flow
from .handlers import TaskHandlers
from .landing import Landings
from .needs import Needs
from .notices import Notices
from .removal import Removals
from .rules import Rules
from .runner import Runners
from .running import FixHandlers, TaskRuns
from .schedule import Schedule
from .scheduling import ScheduleHandlers
from .steps import StepHandlers
from .views import TaskViews
from .waits import BoardWaits


class TaskParts:
    def __init__(
        self,
        *,
        home: Home,
        store: Store,
        config: ConfigFile,
        cycle: Cycle,
        changes: Changes,
        projection: Projection,
        post: Post,
        history: History,
        attempts: Attempts,
        team: WorkerParts,
    ) -> None:
        directory = projection.directory
        contacts = projection.contacts
        workers = team.workers
        permits = team.permits
        finder = team.finder

        waits = BoardWaits(cycle)
        schedule = Schedule(store, cycle, changes)
        rules = Rules(store, projection, attempts, workers.errands)
        assignments = Assignments(home, store, projection, rules, attempts)
        needs = Needs(store, directory, workers, team.silences, rules, attempts, schedule)
        views = TaskViews(store, projection, workers, team.views, rules, attempts, schedule, needs)
        notices = Notices(store, projection, post, rules, attempts, schedule, waits)
        board = Board(store, cycle, changes, workers, attempts)
        flow = Flow(home, store, directory, workers, team.mail, attempts, board, schedule)
        # A spawn or a follow-up can name a task, so their handlers are made here.
        runs = TaskRuns(store, rules, flow, attempts, assignments)
        starting = StartingHandlers(home, config, directory, contacts, permits, workers, runs)
        follow_ups = FollowUps(
            store, config, directory, contacts, permits, workers, finder, team.revivals, runs
        )
        removals = Removals(store, permits, workers, finder, attempts, board)
        landings = Landings(store, permits, workers, attempts, rules, board, flow, removals, waits)
        runners = Runners(
            store=store,
            config=config,
            cycle=cycle,
            directory=directory,
            workers=workers,
            mail=team.mail,
            starting=starting,
            follow_ups=follow_ups,
            attempts=attempts,
            rules=rules,
            assignments=assignments,
            schedule=schedule,
            flow=flow,
            landings=landings,
            waits=waits,
        )
        steps = StepHandlers(
            store, workers, finder, attempts, rules, flow, landings, removals, runners, waits
        )
        self.board = board
        self.needs = needs
        self.follow_ups = follow_ups
        self.handlers = [
            *(runs, starting, follow_ups, removals, landings, runners, steps),
            FixHandlers(store, rules, flow, attempts, assignments, follow_ups),
            TaskHandlers(store, projection, rules, changes, board, flow, views, needs, waits),
            ScheduleHandlers(store, config, permits, workers, rules, assignments, schedule),
        ]

        workers.queued.in_transaction(flow.run_queued)
        workers.ended.in_transaction(flow.run_ended)
        workers.ended.in_transaction(runners.run_ended)
        team.reported.in_transaction(runners.summon)
        workers.charters.runner_lost.in_transaction(runners.mind)
        workers.errands.abandoned.in_transaction(steps.abandoned)
        # The schedule first: a task that an edit takes off it is then news to its creator.
        board.moved.in_transaction(schedule.task_moved)
        board.moved.in_transaction(flow.task_moved)
        board.moved.in_transaction(notices.task_moved)
        board.moved.in_transaction(waits.something_changed)
        schedule.changed.in_transaction(waits.something_changed)
        workers.ended.in_transaction(waits.something_changed)
        workers.confirmed.in_transaction(waits.something_changed)
        workers.waits.asked.in_transaction(waits.something_changed)
        workers.charters.changed.in_transaction(waits.something_changed)
        workers.errands.ended.in_transaction(waits.something_changed)
        directory.went_offline.in_transaction(waits.something_changed)
        self.reconfigure = waits.something_changed
        history.needed_sessions.append(board.sessions)
        old_workers = WorkerHistory(home, store, workers.runs, attempts.needed_workers)
        history.swept.in_transaction(old_workers.prune)
        history.prunable_workers = old_workers.prunable
