"""Makes the board's parts, hands each what it needs, and says who hears of what."""

from collections.abc import Callable

from comms.protocol.operations.workers import Order
from comms.protocol.records import Card
from comms.system.home import Home

from ..consent.projection import Projection
from ..consent.requests import Requests
from ..inspect.history import History
from ..mail.post import Post
from ..server.changes import Changes
from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.watches import Watches
from ..store.database import Store
from ..workers.life import Workers
from ..workers.spawn_kind import SpawnKind
from .board import Board
from .handlers import TaskHandlers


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
        preview: Callable[[Call, Order], tuple[str, Card]],
    ) -> None:
        self.board = self.runs = board = Board(store, changes, projection, workers)
        self.handlers = [TaskHandlers(store, projection, board)]
        workers.queued.in_transaction(board.queued)
        workers.ended.in_transaction(board.attempt_ended)
        history.needed_sessions.append(board.sessions)
