"""A stack of live pages under the keyboard, with no terminal of its own.

The inspector and the hub are this with different pages. Whoever owns the screen sends it keys and
asks it for lines: prompt-toolkit in a terminal, or an agent host's own UI.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

from ..render import cards
from ..render.text import UNLIMITED, Line, clip, flow, measure, pad, spread
from .viewport import MARGIN, Position, Viewport

# A key's label in the help line, and what it does. It may return a page to open or words to show.
Action = tuple[str, Callable[["Browser"], Awaitable["Page | str | None"]]]
PASTE = "paste:"  # pasted text comes as one key behind this, so that it is never taken for commands
CLICK = "click:"  # followed by COLUMN,LINE, both counted from 0
_WHEEL = {"wheelup": -3, "wheeldown": 3}
_HEADER_LINES = 2
_SETTLE_SECONDS = 0.1  # under heavy traffic, reload no more often than this
_ALIASES = {"j": "down", "k": "up", "right": "enter", " ": "pagedown"}
_ANSWERS = ("y", "Y", "n", "N", "enter", "escape", "c-c")


@dataclass
class Row:
    id: str | None  # a row with an ID can be selected, and the selection follows that ID
    lines: list[Line]
    actions: dict[str, Action] = field(default_factory=dict)


class Page(Position):
    title = ""
    tick = 30.0  # seconds between redraws: times move on even when nothing else does
    alert = ""  # stays in the header, wherever the person has scrolled to

    async def load(self, session: Session) -> None:
        """Fetch what it shows. Runs when it opens, and after each change in the home."""
        raise NotImplementedError

    def rows(self, width: int) -> list[Row]:
        raise NotImplementedError

    def actions(self) -> dict[str, Action]:
        """Keys that work whatever is selected, unless its row has a use for the same key."""
        return {}


def opens(label: str, page: Callable[[], Page]) -> Action:
    async def open_page(browser: "Browser") -> Page:
        return page()

    return label, open_page


class Browser:
    """Keys are single characters, pasted text, or: enter, escape, tab, backspace, up, down, left,
    right, pageup, pagedown, home, end, c-c. The mouse sends wheelup, wheeldown and clicks."""

    session: Session

    def __init__(self, tabs: Sequence[Page]) -> None:
        self.changed: Callable[[], None] = lambda: None  # the screen's owner redraws on this
        self._tabs = tabs
        self._stack: list[Page] = []  # blank until the first page has loaded
        self._keys: asyncio.Queue[str] = asyncio.Queue()
        self._notice: Line = []
        self._typing: Line | None = None
        self._card: Card | None = None
        self._card_drawn = False
        self._card_top = 0
        self._question = ""
        self._loading = asyncio.Lock()  # so that a change during a load is followed by another
        self._width, self._height = 80, 20

    async def run(self, session: Session) -> None:
        """Until the person leaves. If the first page cannot load, this raises at once."""
        self.session = session
        await self._show([self._tabs[0]])
        async with asyncio.TaskGroup() as group:
            following = group.create_task(self._follow())
            while self._stack:
                self.changed()
                try:
                    async with asyncio.timeout(self._stack[-1].tick):
                        key = await self._keys.get()
                except TimeoutError:
                    continue
                self._notice = []
                await self._guarded(self._handle(key))
            following.cancel()

    @property
    def alert(self) -> str:
        """What needs the person, as the open page says."""
        return self._stack[-1].alert if self._stack else ""

    def press(self, key: str) -> None:
        if self._card_drawn or not self._card:  # keys from before a card was drawn are dropped
            self._keys.put_nowait(key)

    async def confirm(self, card: Card, question: str = cards.QUESTION) -> bool:
        """Whether the person says Yes. Ctrl-C is no answer, and raises INTERRUPTED."""
        while not self._keys.empty():
            self._keys.get_nowait()
        self._card, self._card_drawn, self._card_top, self._question = card, False, 0, question
        self.changed()
        try:
            while (key := await self._keys.get()) not in _ANSWERS:
                self._card_top += {"up": -1, "down": 1, **_WHEEL}.get(_ALIASES.get(key, key), 0)
                self.changed()
        finally:
            self._card = None
            self.changed()
        if key == "c-c":
            raise cards.cancelled()
        return key in ("y", "Y")

    async def read(self, prompt: str) -> str | None:
        """One line of typing in the footer; None if the person gives up or types nothing."""
        text = ""
        try:
            while True:
                tail = text[-self._width :]
                while tail and measure([("", f"{prompt} {tail}▏")]) > self._width:
                    tail = tail[1:]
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
            body, footer = self._card_lines(self._card)
        else:
            view = self._view()
            body, footer = view.visible(), self._typing or self._help(self._actions(view), width)
        notice = flow(self._notice, width)[: self._height // 2] if self._notice else []
        body = [*body, *([] for _ in range(self._height))][: self._height - len(notice)]
        lines = [self._header(), [("dim", "─" * width)], *body, *notice, footer]
        return [clip(line, width) for line in lines[-height:]]

    def _card_lines(self, card: Card) -> tuple[list[Line], Line]:
        """A card too tall for the screen scrolls, from its start: who asks comes first."""
        self._card_drawn = True
        lines, room = cards.approval(card, self._width), self._height - 1
        self._card_top = max(0, min(self._card_top, len(lines) - room))
        shown = lines[self._card_top : self._card_top + room]
        footer = [("dim", "y yes · Enter, n or Esc no")]
        if self._card_top + room < len(lines):
            footer.insert(0, ("warn", "↓ more of the card · "))
        return [*shown, cards.prompt(self._question)], footer

    async def _guarded(self, step: Awaitable[None]) -> None:
        try:
            await step
        except CommsError as error:
            self._notice = [("bad", "✗ "), ("", str(error.worded(person=True)))]

    async def _follow(self) -> None:
        async def reload_on_change() -> None:
            async for _ in self.session.watch(everything=True):
                async with self._loading:
                    for page in self._stack[-1:]:
                        await self._guarded(page.load(self.session))
                self.changed()
                await asyncio.sleep(_SETTLE_SECONDS)

        await self._guarded(reload_on_change())
        self.changed()

    async def _handle(self, key: str) -> None:
        view, key = self._view(), _ALIASES.get(key, key)
        if action := self._actions(view).get(key):
            result = await action[1](self)
            if isinstance(result, Page):
                await self._show([*self._stack, result])
            else:
                self._notice = [("bold", result)] if result else []
                await self._show(self._stack)
            self._view().recover()  # the person knows why that row went
        elif key in ("q", "c-c") or (key == "escape" and len(self._stack) == 1):
            self._stack = []
        elif key in ("escape", "left", "backspace"):
            await self._show(self._stack[:-1] or self._stack)
        elif key == "?":
            self._notice = self._help(self._actions(view), UNLIMITED)
        elif key == "tab":
            await self._next_tab()
        elif key in _WHEEL:
            view.scroll(_WHEEL[key])
        elif key.startswith(CLICK):
            column, line = map(int, key.removeprefix(CLICK).split(","))
            await self._click(view, column, line)
        else:
            view.move(key)

    async def _click(self, view: Viewport[Row], column: int, line: int) -> None:
        """A click selects a row or a tab, and one on the selected row is Enter."""
        if line == 0:
            start = len("comms")
            for tab in self._tabs:
                end = start + measure([self._tab_label(tab)])
                if start <= column < end:
                    return await self._show([tab])
                start = end
        elif clicked := view.id_at(line - _HEADER_LINES):
            if clicked == self._stack[-1].selected:
                await self._handle("enter")
            else:
                self._stack[-1].selected = clicked

    async def _next_tab(self) -> None:
        """One that cannot load says why, and is passed over so that the rest stay in reach."""
        after = self._tabs.index(self._stack[0]) + 1
        for tab in (*self._tabs[after:], *self._tabs[:after]):
            await self._guarded(self._show([tab]))
            if self._stack == [tab]:
                return

    async def _show(self, stack: list[Page]) -> None:
        async with self._loading:
            await stack[-1].load(self.session)
            self._stack = stack

    def _view(self) -> Viewport[Row]:
        page = self._stack[-1]
        return Viewport(page, page.rows(self._width - MARGIN), self._height)

    def _actions(self, view: Viewport[Row]) -> dict[str, Action]:
        own = view.row.actions if view.row else {}
        return {**own, **self._stack[-1].actions(), **own}

    def _tab_label(self, tab: Page) -> tuple[str, str]:
        if tab is not self._stack[0]:
            return "dim", f"  {tab.title}"
        if len(self._tabs) == 1:
            return "bold", f"  {tab.title}"
        return "bold", f"  [{tab.title}]"

    def _header(self) -> Line:
        opened = self._stack[1:]
        line: Line = [("dim", "comms"), *map(self._tab_label, self._tabs)]
        trail: Line = [("bold", f" › {page.title}") for page in opened]
        if opened and measure([*line, *trail]) > self._width:
            line, trail = [("dim", "…")], trail[-1:]
        if alert := self.alert:
            return [*pad([*line, *trail], self._width - len(alert) - 1), ("warn", f" {alert}")]
        return spread([*line, *trail], [("name", self.session.name)], self._width)

    def _help(self, actions: dict[str, Action], width: int) -> Line:
        """As many keys as fit. `?` shows them all."""
        leave = ("esc", "back") if len(self._stack) > 1 else ("q", "quit")
        hints = [(key, action[0]) for key, action in actions.items()]
        if len(self._tabs) > 1:
            hints.append(("tab", "next"))
        hints.append(("↑↓", "move"))
        last = [leave]
        while True:
            line: Line = []
            for key, label in hints + last:
                line += [("key", key), ("dim", f" {label}"), ("", "  ")]
            line.pop()
            if measure(line) <= width or not hints:
                return line
            hints, last = hints[:-1], [("?", "keys"), leave]
