"""A stack of live pages under the keyboard, with no terminal of its own.

The inspector and the hub are this with different pages. Whoever owns the screen sends it keys and
asks it for lines: prompt-toolkit in a terminal, or an agent host's own UI.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from comms.errors import CommsError
from comms.records import Card
from comms.session import Session

from . import cards
from .text import Line, clip, measure, spread

# A key's label in the help line, and what it does. It may return a page to open or words to show.
Action = tuple[str, Callable[["Browser"], Awaitable["Page | str | None"]]]
PASTE = "paste:"  # pasted text comes as one key behind this, so that it is never taken for commands
_SETTLE_SECONDS = 0.1  # under heavy traffic, reload no more often than this
_CLOCK_SECONDS = 30.0  # relative times move on even when nothing else does


@dataclass
class Row:
    id: str | None  # a row with an ID can be selected, and the selection follows that ID
    lines: list[Line]
    actions: dict[str, Action] = field(default_factory=dict)


class Page:
    title = ""
    follows = False  # stays at its end as it grows, until the person scrolls
    # Where the person is on it:
    selected: str | None = None
    top = 0
    scrolled = False

    async def load(self, session: Session) -> None:
        """Fetch what it shows. Runs when it opens, and after each change in the home."""
        raise NotImplementedError

    def rows(self, width: int) -> list[Row]:
        raise NotImplementedError

    def actions(self) -> dict[str, Action]:
        """Keys that work whatever is selected."""
        return {}


def opens(label: str, page: Callable[[], Page]) -> Action:
    async def open_page(browser: "Browser") -> Page:
        return page()

    return label, open_page


class Browser:
    """Keys are single characters, pasted text, or: enter, escape, tab, backspace, up, down, left,
    right, pageup, pagedown, home, end, c-c."""

    session: Session

    def __init__(self, tabs: Sequence[Page]) -> None:
        self.changed: Callable[[], None] = lambda: None  # the screen's owner redraws on this
        self._tabs = tabs
        self._stack = [tabs[0]]
        self._keys: asyncio.Queue[str] = asyncio.Queue()
        self._notice: Line = []
        self._typing: Line | None = None
        self._card: Card | None = None
        self._card_drawn = False
        self._width, self._height = 80, 20

    async def run(self, session: Session) -> None:
        """Until the person leaves. If the first page cannot load, this raises at once."""
        self.session = session
        await self._stack[-1].load(session)
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._follow()), group.create_task(self._tick())]
            while self._stack:
                self.changed()
                key = await self._keys.get()
                self._notice = []
                await self._guarded(self._handle(key))
            for helper in helpers:
                helper.cancel()

    def press(self, key: str) -> None:
        if self._card_drawn or not self._card:  # keys from before a card was drawn are dropped
            self._keys.put_nowait(key)

    async def confirm(self, card: Card) -> bool:
        while not self._keys.empty():
            self._keys.get_nowait()
        self._card, self._card_drawn = card, False
        self.changed()
        try:
            while (key := await self._keys.get()) not in (
                "y",
                "Y",
                "n",
                "N",
                "enter",
                "escape",
                "c-c",
            ):
                pass
            return key in ("y", "Y")
        finally:
            self._card = None

    async def read(self, prompt: str) -> str | None:
        """One line of typing in the footer; None if the person gives up or types nothing."""
        text = ""
        try:
            while True:
                tail = text[-max(1, self._width - len(prompt) - 3) :]
                self._typing = [("key", f"{prompt} "), ("", tail), ("dim", "▏")]
                self.changed()
                key = await self._keys.get()
                if key in ("enter", "escape", "c-c"):
                    return text if key == "enter" and text.strip() else None
                if key == "backspace":
                    text = text[:-1]
                elif len(key) == 1 or key.startswith(PASTE):
                    text += key.removeprefix(PASTE)
        finally:
            self._typing = None

    def lines(self, width: int, height: int) -> list[Line]:
        """Exactly `height` lines, none wider than `width`."""
        self._width, self._height = width, max(1, height - 3)
        if not self._stack:
            return [[] for _ in range(height)]
        if self._card:
            self._card_drawn = True
            body = [*cards.approval(self._card, width), cards.PROMPT][-self._height :]
            footer: Line = [("dim", "y approves · Enter, n or Esc refuses")]
        else:
            body, actions = self._body()
            footer = self._typing or self._notice or self._help(actions)
        blank: list[Line] = [[] for _ in range(self._height - len(body))]
        lines = [self._header(), [("dim", "─" * width)], *body, *blank, footer]
        return [clip(line, width) for line in lines[-height:]]

    async def _guarded(self, step: Awaitable[None]) -> None:
        try:
            await step
        except CommsError as error:
            self._notice = [("bad", "✗ "), ("", str(error))]

    async def _follow(self) -> None:
        async def reload_on_change() -> None:
            async for _ in self.session.watch(everything=True):
                for page in self._stack[-1:]:
                    await self._guarded(page.load(self.session))
                self.changed()
                await asyncio.sleep(_SETTLE_SECONDS)

        await self._guarded(reload_on_change())
        self.changed()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_CLOCK_SECONDS)
            self.changed()

    async def _handle(self, key: str) -> None:
        page, actions = self._stack[-1], self._body()[1]
        key = {"j": "down", "k": "up", "right": "enter", " ": "pagedown"}.get(key, key)
        if key in actions:
            result = await actions[key][1](self)
            if isinstance(result, str):
                self._notice = [("", result)]
            await self._show([*self._stack, result] if isinstance(result, Page) else self._stack)
        elif key in ("q", "c-c") or (key == "escape" and len(self._stack) == 1):
            self._stack = []
        elif key in ("escape", "left", "backspace"):
            await self._show(self._stack[:-1] or self._stack)
        elif key == "tab":
            following = (self._tabs.index(self._stack[0]) + 1) % len(self._tabs)
            await self._show([self._tabs[following]])
        else:
            self._move(page, key)

    async def _show(self, stack: list[Page]) -> None:
        await stack[-1].load(self.session)
        self._stack = stack

    def _layout(self) -> tuple[list[Line], dict[str, tuple[int, Row]]]:
        """The page's lines, and where each selectable row starts."""
        page = self._stack[-1]
        lines: list[Line] = []
        rows = page.rows(self._width - 2)
        if page.selected is None:
            page.selected = next((row.id for row in rows if row.id), None)
        places = {}
        for row in rows:
            if row.id:
                places[row.id] = len(lines), row
            mark = ("key", "▌ ") if row.id and row.id == page.selected else ("", "  ")
            lines += [[mark, *line] for line in row.lines]
        return lines, places

    def _body(self) -> tuple[list[Line], dict[str, Action]]:
        page, (lines, places) = self._stack[-1], self._layout()
        # If the selected row has gone, nothing is selected: a key must not hit its neighbour.
        start, row = places.get(page.selected or "", (0, None))
        if page.follows and not page.scrolled:
            page.top = len(lines)
        elif row and not page.scrolled:
            page.top = min(start, max(page.top, start + len(row.lines) - self._height))
        page.top = max(0, min(page.top, len(lines) - self._height))
        actions = {**(row.actions if row else {}), **page.actions()}
        return lines[page.top : page.top + self._height], actions

    def _move(self, page: Page, key: str) -> None:
        lines, places = self._layout()
        ids, bottom = list(places), max(0, len(lines) - self._height)
        step = {"up": -1, "down": 1}.get(key)
        if step and ids:
            index = ids.index(page.selected) + step if page.selected in places else 0
            if 0 <= index < len(ids):
                start, row = places[ids[index]]
                # A long row is scrolled through before the selection leaves it.
                near = (
                    page.top - 3 <= start + len(row.lines) and start <= page.top + self._height + 3
                )
                if near or page.selected not in places:
                    page.selected, page.scrolled = ids[index], False
                    return
        jumps = {
            "pageup": -self._height,
            "pagedown": self._height,
            "home": -len(lines),
            "end": len(lines),
        }
        if distance := step or jumps.get(key):
            page.top = max(0, min(bottom, page.top + distance))
            page.scrolled = not (page.follows and page.top == bottom)
            visible = [i for i in ids if page.top <= places[i][0] < page.top + self._height]
            if visible and not step:
                page.selected = visible[-1 if key == "end" else 0]

    def _header(self) -> Line:
        line: Line = [("dim", "comms")]
        for tab in self._tabs:
            current = tab is self._stack[0]
            title = f"[{tab.title}]" if current and len(self._tabs) > 1 else tab.title
            line.append(("bold" if current else "dim", f"  {title}"))
        line += [("bold", f" › {page.title}") for page in self._stack[1:]]
        return spread(line, [("name", self.session.name)], self._width)

    def _help(self, actions: dict[str, Action]) -> Line:
        leave = ("esc", "back") if len(self._stack) > 1 else ("q", "quit")
        hints = [(key, action[0]) for key, action in actions.items()]
        hints += [("tab", "next")] * (len(self._tabs) > 1) + [("↑↓", "move")]
        while True:
            line = [
                s for key, label in [*hints, leave] for s in (("key", key), ("dim", f" {label}  "))
            ]
            if measure(line) - 2 <= self._width or not hints:
                return [*line[:-1], ("dim", f" {leave[1]}")]
            hints.pop()
