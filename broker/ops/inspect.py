"""Choosing a view."""

from typing import Annotated

from pydantic import Field

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import View

from ..core import Core
from ..inspect.views import Views
from ..server.connection import Call
from .door import Arguments, Count, Word, op


class Inspect(Arguments):
    id: Word | None = None
    peer: Word | None = None
    requests: list[Word] = Field(default_factory=list, max_length=limits.ASKS)
    search: Annotated[str, Field(max_length=10_000)] | None = None
    waiting: bool = False
    held: bool = False  # of the waiting mail, only this
    page: Count | None = None


@op("inspect", Inspect)
def inspect(core: Core, call: Call, said: Inspect) -> object:
    waiting = said.waiting or said.held
    chosen = [said.id, said.peer, said.requests or None, said.search, waiting or None]
    if chosen.count(None) < len(chosen) - 1:
        cause = "An ID, a peer, requests, a search and waiting mail are separate views."
        raise CommsError("BAD_INPUT", cause, "Ask for one at a time.")
    views = Views(core, core.viewer(call), said.page)

    def view() -> View:
        if said.id is not None:
            return views.by_id(said.id)
        if said.peer is not None:
            return views.peer(said.peer)
        if said.search is not None:
            return views.search(said.search)
        if said.requests:
            return views.progress(said.requests)
        return views.waiting(said.held) if waiting else views.overview()

    return core.indexer.when_current(call, view)
