"""A stack of live pages under the keyboard, with no terminal of its own.

The inspector and the hub are this with different pages. Whoever owns the screen sends it keys and
asks it for lines: prompt-toolkit in a terminal, or an agent host's own UI.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

from ..render import cards
from ..render.text import UNLIMITED, Line, clip, flow, measure
from . import frame
from .viewport import MARGIN, Position, Viewport

T = TypeVar("T")
# A key's label in the help line, and what it does. It may return a page to open or words to show.
Action = tuple[str, Callable[["Browser"], Awaitable["Page | str | None"]]]
PASTE = "paste:"  # pasted text comes as one key behind this, so that it is never taken for commands
CLICK = "click:"  # followed by COLUMN,LINE, both counted from 0
_WAKE = ""  # in place of a key: the size or the page has changed
_WHEEL = {"wheelup": -3, "wheeldown": 3}
_HEADER_LINES = 2
_SETTLE_SECONDS = 0.1  # under heavy traffic, reload no more often than this,
_REST = 3  # and rest so many times as long as that took
_ALIASES = {"j": "down", "k": "up", "right": "enter", " ": "pagedown"}
_YES = ("y", "Y")
_NO = ("n", "N", "enter", "escape")


@dataclass
class Row:
    id: str | None  # a row with an ID can be selected, and the selection follows that ID
    lines: list[Line]
    actions: dict[str, Action] = field(default_factory=dict)
    preview: "Callable[[], Page] | None" = None  # what a wide screen shows beside it


class Page(Position):
    title = ""
    status = ""  # stays in the header, wherever the person has scrolled to
    previews = False  # on a wide screen, the selected row's preview stands at its right
    over = False  # it has nothing more to show, and so closes
    # Of the first tab, and shown on every page:
    alert = ""
    news: frozenset[str] = frozenset()  # the terminal's bell rings for each new one

    async def load(self, session: Session) -> None:
        """Fetch what it shows. Runs when it opens, and after each change in the home."""

    async def glance(self, session: Session) -> None:
        """Fetch only its `alert` and `news`, while another page is open."""

    async def attended(self, session: Session) -> None:
        """A key was pressed, so a person is looking at it."""

    def counts_seconds(self) -> bool:
        """Whether it has to be drawn every second, though nothing happens."""
        return False

    def rows(self, width: int) -> list[Row]:
        raise NotImplementedError

    def contents(self, width: int, height: int) -> list[Line]:
        """What a wide screen shows at its left, if anything."""
        return []

    def actions(self) -> dict[str, Action]:
        """Keys that work whatever is selected, unless its row has a use for the same key."""
        return {}


class Still(Page):
    """A page that has nothing to load."""

    def __init__(self, title: str, draw: Callable[[int], list[Line]]) -> None:
        self.title = title
        self._draw = draw

    def rows(self, width: int) -> list[Row]:
        return [Row(None, self._draw(width))]


def opens(label: str, page: Callable[[], Page]) -> Action:
    async def open_page(browser: "Browser") -> Page:
        return page()

    return label, open_page


@dataclass
class _Question:
    """A card on the screen. One that is too tall scrolls, from its start."""

    card: Card
    prompt: str
    top: int = 0
    drawn: bool = False
    read: bool = False  # its end has been on the screen


class Browser:
    """Keys are single characters, pasted text, or: enter, escape, tab, s-tab, backspace, up, down,
    left, right, pageup, pagedown, home, end, c-c. The mouse sends wheelup, wheeldown and clicks."""

    session: Session

    def __init__(self, tabs: Sequence[Page]) -> None:
        self.changed: Callable[[], None] = lambda: None  # the screen's owner redraws on this
        self._tabs = tabs
        self._stack: list[Page] = []  # blank until the first page has loaded
        self._preview: Page | None = None
        self._previewed: tuple[Page, str | None] | None = None  # the page and row that it is of
        self._keys: asyncio.Queue[str] = asyncio.Queue()
        self._notice: Line = []
        self._typing: Line | None = None
        self._question: _Question | None = None
        self._work: asyncio.Task[Any] | None = None
        self._loading = asyncio.Lock()  # so that a change during a load is followed by another
        self._width = 80
        self._height = 20

    async def run(self, session: Session) -> None:
        """Until the person leaves. If the first page cannot load, this raises at once."""
        self.session = session
        await self._show([self._tabs[0]])
        async with asyncio.TaskGroup() as group:
            following = group.create_task(self._follow())
            while self._stack:
                self.changed()
                try:
                    async with asyncio.timeout(self._tick()):
                        key = await self._keys.get()
                except TimeoutError:
                    continue
                if key != _WAKE:
                    self._notice = []
                    await self._guarded(self._stack[-1].attended(session))
                    await self._guarded(self._handle(key))
                if self._stack and self._keys.empty():
                    async with self._loading:
                        await self._load_preview(again=False)
            following.cancel()

    @property
    def news(self) -> frozenset[str]:
        return self._tabs[0].news

    def press(self, key: str) -> None:
        if self._question:
            if self._question.drawn:  # keys from before a card was drawn are dropped
                self._keys.put_nowait(key)
        elif not self._work:
            self._keys.put_nowait(key)
        elif key == "c-c":
            self._work.cancel()

    # For actions

    async def confirm(self, card: Card, question: str = cards.QUESTION) -> bool:
        """Whether the person says Yes. Ctrl-C is no answer, and raises INTERRUPTED."""
        while not self._keys.empty():
            self._keys.get_nowait()
        asked = self._question = _Question(card, question)
        page = max(1, self._height - 2)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, **_WHEEL}
        steps |= dict.fromkeys(_YES, page)  # until all of the card has been shown
        try:
            while True:
                self.changed()
                key = await self._keys.get()
                if key == "c-c":
                    raise cards.cancelled()
                if key in _NO or (key in _YES and asked.read):
                    return key in _YES
                asked.top += steps.get(_ALIASES.get(key, key), 0)
        finally:
            self._question = None
            self.changed()

    async def read(self, prompt: str, may_be_empty: bool = False) -> str | None:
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
                    return text if key == "enter" and (may_be_empty or text.strip()) else None
                if key == "backspace":
                    text = text[:-1]
                elif key == "c-w":
                    text = text.rstrip().rpartition(" ")[0]
                elif key == "c-u":
                    text = ""
                elif len(key) == 1 or key.startswith(PASTE):
                    text += key.removeprefix(PASTE)
        finally:
            self._typing = None

    async def during(self, doing: str, work: Coroutine[Any, Any, T]) -> T:
        """For work that may take minutes. Ctrl-C ends it, and other keys are dropped meanwhile."""
        self._notice = [("key", "◐ "), ("", doing), ("dim", " · Ctrl-C stops it")]
        self.changed()
        task = asyncio.create_task(work)
        self._work = task
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            self._work = None
            self._notice = []
        if task.cancelled():
            raise CommsError("INTERRUPTED", "You stopped it.", "Repeat it to finish it.")
        return task.result()

    # Drawing

    def lines(self, width: int, height: int) -> list[Line]:
        """Exactly `height` lines, none wider than `width`."""
        if self._width < frame.WIDE <= width:
            self._keys.put_nowait(_WAKE)
        self._width = width
        self._height = max(1, height - 3)
        if not self._stack:
            return [[] for _ in range(height)]
        notice: list[Line] = []
        if self._question:
            body, footer = self._card_lines(self._question)
        else:
            view = self._view()
            body = self._panes(view)
            footer = self._typing or self._help(view, width)
            if self._notice:
                notice = flow(self._notice, width)[: max(1, self._height // 2)]
        body = [*body, *([] for _ in range(self._height))][: self._height - len(notice)]
        lines = [self._header(), [("dim", "─" * width)], *body, *notice, footer]
        return [clip(line, width) for line in lines[-height:]]

    def _card_lines(self, asked: _Question) -> tuple[list[Line], Line]:
        lines = cards.approval(asked.card, self._width)
        room = self._height - 1
        if room < 1:
            return [], [("warn", "Too small for a card. Esc says no.")]
        asked.drawn = True
        asked.top = max(0, min(asked.top, len(lines) - room))
        asked.read |= asked.top + room >= len(lines)
        footer = [("dim", "y yes · Enter, n or Esc no")]
        if not asked.read:
            footer = [("warn", "↓ more of the card"), ("dim", " · y reads on · Esc no")]
        return [*lines[asked.top : asked.top + room], cards.prompt(asked.prompt)], footer

    def _widths(self) -> tuple[int, int, int]:
        """Of the contents at the left, the page itself, and the preview at the right."""
        page = self._stack[-1]
        room = self._width - measure([frame.BAR])
        if self._width >= frame.WIDE and page.previews:
            return 0, room // 2, room - room // 2
        if self._width >= frame.WIDE and page.contents(room // 4, 1):
            return room // 4, room - room // 4, 0
        return 0, self._width, 0

    def _panes(self, view: Viewport[Row]) -> list[Line]:
        left, own, right = self._widths()
        if left:
            contents = self._stack[-1].contents(left, self._height)
            return frame.beside(contents, view.visible(), left, self._height)
        if not right:
            return view.visible()
        shown: list[Line] = []
        if self._preview and view.row and self._previewed == (self._stack[-1], view.row.id):
            lines = [line for row in self._preview.rows(right) for line in row.lines]
            shown = frame.excerpt(lines, right, self._height, self._preview.follows)
        return frame.beside(view.visible(), shown, own, self._height)

    def _header(self) -> Line:
        ends = [("dim", self._stack[-1].status), ("warn", self._tabs[0].alert)]
        end = [(style, f"  {text}") for style, text in ends if text]
        if not end and self._width >= 60:
            end = clip([("name", self.session.name)], 20)
        trail = [page.title for page in self._stack[1:]]
        return frame.header(self._titles(), self._tab(), trail, end, self._width)

    def _help(self, view: Viewport[Row], width: int) -> Line:
        hints = [(key, action[0]) for key, action in self._actions(view).items()]
        if len(self._tabs) > 1:
            hints.append(("tab", "next"))
        hints.append(("↑↓", "move"))
        leave = ("esc", "back") if len(self._stack) > 1 else ("q", "quit")
        return frame.keys(hints, leave, width)

    def _titles(self) -> list[str]:
        return [tab.title for tab in self._tabs]

    def _tab(self) -> int:
        return self._tabs.index(self._stack[0])

    def _tick(self) -> float:
        """The seconds until the next redraw: times move on even when nothing else does."""
        visible = filter(None, [self._stack[-1], self._preview])
        return 1.0 if any(page.counts_seconds() for page in visible) else 30.0

    def _view(self) -> Viewport[Row]:
        page = self._stack[-1]
        return Viewport(page, page.rows(max(1, self._widths()[1] - MARGIN)), self._height)

    def _actions(self, view: Viewport[Row]) -> dict[str, Action]:
        own = view.row.actions if view.row else {}
        return {**own, **self._stack[-1].actions(), **own}

    # Loading

    async def _guarded(self, step: Awaitable[None]) -> None:
        try:
            await step
        except CommsError as error:
            self._notice = [("bad", "✗ "), ("", str(error.worded(person=True)))]

    async def _follow(self) -> None:
        async def reload_on_change() -> None:
            async for _ in self.session.watch(everything=True):
                started = time.monotonic()
                async with self._loading:
                    if self._stack:
                        await self._guarded(self._load(self._stack[-1]))
                    if self._stack:
                        await self._load_preview(again=True)
                self.changed()
                if self._keys.empty():
                    self._keys.put_nowait(_WAKE)  # the page may have begun to count seconds
                await asyncio.sleep(max(_SETTLE_SECONDS, _REST * (time.monotonic() - started)))

        await self._guarded(reload_on_change())
        self.changed()

    async def _show(self, stack: list[Page]) -> None:
        async with self._loading:
            await self._load(stack[-1])
            self._stack = stack

    async def _load(self, page: Page) -> None:
        await page.load(self.session)
        if page is not self._tabs[0]:
            await self._tabs[0].glance(self.session)

    async def _load_preview(self, again: bool) -> None:
        row = self._view().row if self._widths()[2] else None
        if not (row and row.preview):
            self._preview = self._previewed = None
            return
        wanted = (self._stack[-1], row.id)
        kept = self._preview if wanted == self._previewed else None
        if kept and not again:
            return
        page = row.preview() if kept is None or isinstance(kept, Still) else kept
        try:
            await page.load(self.session)
        except CommsError as error:
            failure = error.worded(person=True)
            page = Still("", lambda width: cards.error(failure, width))
        self._preview = page
        self._previewed = wanted

    # Keys

    async def _handle(self, key: str) -> None:
        view = self._view()
        key = _ALIASES.get(key, key)
        if action := self._actions(view).get(key):
            await self._act(action)
        elif key in ("q", "c-c") or (key == "escape" and len(self._stack) == 1):
            self._stack = []
        elif key in ("escape", "left", "backspace"):
            await self._show(self._stack[:-1] or self._stack)
        elif key == "?":
            self._notice = self._help(view, UNLIMITED)
        elif key in ("tab", "s-tab"):
            await self._next_tab(1 if key == "tab" else -1)
        elif key in map(str, range(1, len(self._tabs) + 1)):
            await self._show([self._tabs[int(key) - 1]])
        elif key in _WHEEL:
            view.scroll(_WHEEL[key])
        elif key.startswith(CLICK):
            column, line = map(int, key.removeprefix(CLICK).split(","))
            await self._click(view, column, line)
        else:
            view.move(key)

    async def _act(self, action: Action) -> None:
        result = await action[1](self)
        if isinstance(result, Page):
            await self._show([*self._stack, result])
        else:
            self._notice = [("bold", result)] if result else []
            await self._show([page for page in self._stack if not page.over])
        self._view().recover()  # the person knows why that row went

    async def _click(self, view: Viewport[Row], column: int, line: int) -> None:
        """A click selects a row or a tab, and one on the selected row is Enter."""
        if line == 0:
            if (index := frame.tab_at(self._titles(), self._tab(), column)) is not None:
                await self._show([self._tabs[index]])
        elif column < self._widths()[1] and (clicked := view.id_at(line - _HEADER_LINES)):
            if clicked == self._stack[-1].selected:
                await self._handle("enter")
            else:
                self._stack[-1].selected = clicked

    async def _next_tab(self, step: int) -> None:
        """One that cannot load says why, and is passed over so that the rest stay in reach."""
        start = self._tab()
        for steps in range(1, len(self._tabs) + 1):
            tab = self._tabs[(start + step * steps) % len(self._tabs)]
            await self._guarded(self._show([tab]))
            if self._stack == [tab]:
                return
