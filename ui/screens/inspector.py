"""The inspector's pages: one for each of the broker's views."""

from typing import Any

from comms.client.session import Session
from comms.protocol.records import View

from ..render import cards, views
from ..render.text import Line
from .browser import Action, Browser, Page, Row, opens


class ViewPage(Page):
    """`query` holds the arguments of `Session.inspect`."""

    def __init__(self, prefix: str, **query: Any) -> None:
        self._prefix, self._query = prefix, query
        self._view: View | None = None
        self._rows: dict[int, list[Row]] = {}
        self.title = _title(query)

    async def load(self, session: Session) -> None:
        self._view = await session.inspect(**self._query, human=session.approve is not None)
        self._rows.clear()
        if self._view.peer and not self._query.get("page"):
            self.title = self._view.peer.name

    def rows(self, width: int) -> list[Row]:
        if not self._view:
            return []
        # Wrapping a megabyte for every key would be felt. Lists are cheap, and their times move.
        if width not in self._rows or self._view.kind != "message":
            rows = self.listed(self._view, width)
            if page := self._view.next_page:
                more = opens(
                    "more", lambda: type(self)(self._prefix, **{**self._query, "page": page})
                )
                rows.append(Row("more", cards.note("More…", width), {"enter": more}))
            self._rows = {width: rows}
        return self._rows[width]

    def listed(self, view: View, width: int) -> list[Row]:
        return [row(self._prefix, *item) for item in views.items(view, width, self._prefix)]

    def actions(self) -> dict[str, Action]:
        actions = {"/": search(self._prefix)}
        if self._view and self._view.kind == "message":
            exchange = self._view.messages[0].exchange
            actions["e"] = opens("exchange", lambda: ViewPage(self._prefix, id=exchange))
        return actions


def _title(query: dict[str, Any]) -> str:
    if query.get("page"):
        return "more"
    for key in ("search", "id", "peer"):
        if query.get(key):
            return str(query[key])
    for key in ("held", "waiting", "requests"):
        if query.get(key):
            return key.capitalize()
    return "Inspect"


def row(prefix: str, target: str | None, lines: list[Line]) -> Row:
    """A row that opens the view of its ID."""
    if target is None:
        return Row(None, lines)
    query: dict[str, Any] = {"waiting": True} if target == "waiting" else {"id": target}

    def page() -> Page:
        return ViewPage(prefix, **query)

    return Row(target, lines, {"enter": opens("open", page)}, page)


def search(prefix: str) -> Action:
    async def ask_for_words(browser: Browser) -> Page | None:
        words = await browser.read("Search:")
        return ViewPage(prefix, search=words) if words else None

    return "search", ask_for_words
