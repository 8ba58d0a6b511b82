"""Which of a page's lines are on the screen, and which of its rows is selected. Pure."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

from ..render.text import Line

MARGIN = 2  # the cells before each line, where the selection is marked
_REACH = 3  # a row this many lines off the screen is near enough to jump to


class Selectable(Protocol):
    id: str | None
    lines: list[Line]


R = TypeVar("R", bound=Selectable)


class Position:
    """Where the person is on a page."""

    follows = False  # stays at its end as it grows, until the person scrolls
    selected: str | None = None
    place = 0  # of the selected row among those that can be
    top = 0
    scrolled = False


class Viewport(Generic[R]):
    """Rows laid out at one size. It moves the position that it is given, which outlives it."""

    def __init__(self, page: Position, rows: Sequence[R], height: int) -> None:
        self._page, self._height = page, height
        self._rows: dict[str, R] = {}
        self._starts: dict[str, int] = {}
        self._lines: list[tuple[str | None, Line]] = []
        for row in rows:
            if row.id:
                self._rows[row.id], self._starts[row.id] = row, len(self._lines)
            self._lines += [(row.id, line) for line in row.lines]
        self._ids = list(self._rows)
        self._bottom = max(0, len(self._lines) - height)
        if page.selected is None:
            page.selected = next(iter(self._ids), None)
        if page.selected in self._rows:
            page.place = self._ids.index(page.selected)
        self._keep_in_sight()

    @property
    def row(self) -> R | None:
        """If the selected row has gone, there is none: a key must not hit its neighbour."""
        return self._rows.get(self._page.selected or "")

    def visible(self) -> list[Line]:
        lines = []
        for owner, line in self._lines[self._page.top : self._page.top + self._height]:
            mark = "▌" if owner and owner == self._page.selected else ""
            lines.append([("key", mark.ljust(MARGIN)), *line])
        return lines

    def id_at(self, line: int) -> str | None:
        """The ID of the row on that line of the screen."""
        index = self._page.top + line
        if 0 <= line < self._height and index < len(self._lines):
            return self._lines[index][0]
        return None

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
        if not (distance := step or jumps.get(key)):
            return
        self.scroll(distance)
        shown = [each for each in self._ids if 0 <= self._starts[each] - page.top < self._height]
        if shown and not step:
            at_the_end = distance > 0 and page.top == self._bottom
            page.selected = shown[-1] if at_the_end else shown[0]

    def scroll(self, distance: int) -> None:
        page = self._page
        page.top = max(0, min(self._bottom, page.top + distance))
        page.scrolled = not (page.follows and page.top == self._bottom)

    def _near(self, index: int) -> bool:
        """A long row is scrolled through before the selection leaves it."""
        if not 0 <= index < len(self._ids):
            return False
        start = self._starts[self._ids[index]] - self._page.top
        end = start + len(self._rows[self._ids[index]].lines)
        return end >= -_REACH and start <= self._height + _REACH

    def _select(self, index: int) -> None:
        self._page.selected, self._page.scrolled = self._ids[index], False

    def _keep_in_sight(self) -> None:
        page = self._page
        if page.follows and not page.scrolled:
            page.top = self._bottom
        elif (row := self.row) and not page.scrolled:
            start = self._starts[row.id or ""]
            end = start + len(row.lines)
            # The first row brings what stands above it, such as its heading.
            page.top = min(start, max(page.top if page.place else 0, end - self._height))
        page.top = max(0, min(page.top, self._bottom))
