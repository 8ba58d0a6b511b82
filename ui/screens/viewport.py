"""Which of a page's lines are on the screen, and which of its rows is selected. Pure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..render.text import Line

if TYPE_CHECKING:
    from .browser import Page, Row

_REACH = 3  # a row this many lines off the screen is near enough to jump to


class Viewport:
    """A page laid out at one size. Where the person is stays on the page, so outlives this."""

    def __init__(self, page: Page, width: int, height: int) -> None:
        self._page, self._height = page, height
        self._rows: dict[str, Row] = {}
        self._starts: dict[str, int] = {}
        self._lines: list[tuple[str | None, Line]] = []
        for row in page.rows(width - 2):
            if row.id:
                self._rows[row.id], self._starts[row.id] = row, len(self._lines)
            self._lines += [(row.id, line) for line in row.lines]
        self._ids = list(self._rows)
        self._bottom = max(0, len(self._lines) - height)
        if page.selected is None:
            page.selected = next(iter(self._ids), None)
        if page.selected in self._rows:
            page.place = self._ids.index(page.selected)
        self._scroll()

    @property
    def row(self) -> Row | None:
        """If the selected row has gone, there is none: a key must not hit its neighbour."""
        return self._rows.get(self._page.selected or "")

    def visible(self) -> list[Line]:
        top, selected = self._page.top, self._page.selected
        return [
            [("key", "▌ ") if owner and owner == selected else ("", "  "), *line]
            for owner, line in self._lines[top : top + self._height]
        ]

    def recover(self) -> None:
        """If the selected row has gone, select the one that took its place."""
        if self._ids and not self.row:
            self._select(min(self._page.place, len(self._ids) - 1))

    def move(self, key: str) -> None:
        page, step = self._page, {"up": -1, "down": 1}.get(key)
        if step and self._ids and not self.row:
            return self.recover()
        if step and self.row and self._near(page.place + step):
            return self._select(page.place + step)
        jumps = {"pageup": -self._height, "pagedown": self._height}
        jumps |= {"home": -len(self._lines), "end": len(self._lines)}
        if distance := step or jumps.get(key):
            page.top = max(0, min(self._bottom, page.top + distance))
            page.scrolled = not (page.follows and page.top == self._bottom)
            shown = [i for i in self._ids if 0 <= self._starts[i] - page.top < self._height]
            if shown and not step:
                page.selected = shown[-1 if distance > 0 and page.top == self._bottom else 0]

    def _near(self, index: int) -> bool:
        """A long row is scrolled through before the selection leaves it."""
        if not 0 <= index < len(self._ids):
            return False
        start = self._starts[self._ids[index]] - self._page.top
        end = start + len(self._rows[self._ids[index]].lines)
        return end >= -_REACH and start <= self._height + _REACH

    def _select(self, index: int) -> None:
        self._page.selected, self._page.scrolled = self._ids[index], False

    def _scroll(self) -> None:
        page = self._page
        if page.follows and not page.scrolled:
            page.top = self._bottom
        elif (row := self.row) and not page.scrolled:
            start = self._starts[row.id or ""]
            end = start + len(row.lines)
            # The first row brings what stands above it, such as its heading.
            page.top = min(start, max(page.top if page.place else 0, end - self._height))
        page.top = max(0, min(page.top, self._bottom))
