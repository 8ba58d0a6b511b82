"""Choosing a view, reading the log, and pruning."""

import time

from comms.protocol.errors import CommsError
from comms.protocol.operations.inspection import Inspect, LogPage, Prune, ReadLog
from comms.system.home import Home

from ..consent.projection import Projection
from ..mail.mailbox import Mailbox
from ..server.connection import Call
from ..server.router import handles
from ..server.watches import Watches
from ..store.database import Store
from . import log
from .history import History
from .indexer import Indexer
from .search import Search
from .views import END, LINE_CHARS, PAGE, InspectViews


class InspectHandlers:
    def __init__(
        self,
        home: Home,
        store: Store,
        watches: Watches,
        projection: Projection,
        mailbox: Mailbox,
        indexer: Indexer,
        history: History,
    ) -> None:
        self._home, self._store, self._watches, self._projection = home, store, watches, projection
        self._mailbox, self._indexer, self._history = mailbox, indexer, history

    @handles(Inspect)
    def inspect(self, call: Call, request: Inspect) -> None:
        named = [value is not None for value in (request.id, request.peer, request.search)]
        if sum([*named, bool(request.requests), request.waiting or request.held]) > 1:
            cause = "An ID, a peer, requests, a search and waiting mail are separate views."
            raise CommsError("BAD_INPUT", cause, "Ask for one at a time.")
        self._indexer.when_current(call, lambda: self._view(call, request))

    def _view(self, call: Call, request: Inspect) -> object:
        viewer, directory = self._projection.of(call), self._projection.directory
        views = InspectViews(
            self._home, self._store, directory, self._mailbox, viewer, request.page
        )
        if request.id is not None:
            return views.by_id(request.id)
        if request.peer is not None:
            return views.peer(request.peer)
        if request.search is not None:
            search = Search(
                self._store, self._watches, viewer, request.search, LINE_CHARS, PAGE + 1
            )
            return search.start(call, request.page or END, views.hits)
        if request.requests:
            return views.progress(list(request.requests))
        if request.waiting or request.held:
            return views.waiting(request.held)
        return views.overview()

    @handles(ReadLog)
    def read_log(self, call: Call, request: ReadLog) -> LogPage:
        return log.page(self._store, self._projection.of(call), request, self._mailbox.last_seq)

    @handles(Prune)
    def prune(self, call: Call, request: Prune) -> None:
        if call.connection.marked:
            call.require_human("prune the history")

        # Everything means everything, even what the clock now puts in the future.
        before = time.time() - request.older_than if request.older_than else float("inf")
        if request.dry_run:
            return self._history.count(call, before)
        self._indexer.when_current(call, lambda: self._history.prune(call, before))
