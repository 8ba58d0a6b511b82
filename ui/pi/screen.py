"""Pi's screen as a surface for cards, approvals and the inspector."""

import asyncio
from collections.abc import Callable

from comms.client.session import Session
from comms.hosts.extension.pipe import Pipe
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

from ..render import cards
from ..screens.browser import PASTE, Browser
from ..slash.commands import Draw
from . import drawing

NO, YES = "No", "Yes, approve"
_DIALOG_ROWS = 12  # Pi's frame, choices and footer around a card
_KEYS = {"space": " ", "ctrl+c": "c-c", "pageUp": "pageup", "pageDown": "pagedown"}
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"


class Screen:
    session: Session

    def __init__(self, pipe: Pipe, mode: str) -> None:
        self.on_card: Callable[[], None] = lambda: None
        self.card: Card | None = None  # the one on the screen
        self._pipe, self._mode = pipe, mode
        # A dialog under the inspector would be invisible and yet get the keys.
        self._front = asyncio.Lock()
        self._browser: Browser | None = None

    @property
    def width(self) -> int:
        return max(20, self._pipe.columns - 2)

    async def show(self, draw: Draw) -> None:
        """For the person only: this never enters the model's context."""
        self._pipe.tell("show", details=drawing.details(draw(self.width)))

    async def confirm(self, card: Card) -> bool:
        async with self._front:
            lines = drawing.approval(card, self.width, self._pipe.rows - _DIALOG_ROWS)
            if card.whole and len(whole := cards.approval(card, self.width)) > len(lines):
                await self.show(lambda width: whole)  # above the dialog, where it can be scrolled
            self.card = card
            self.on_card()
            try:
                return bool(await self._pipe.ask("choose", lines=lines, options=[NO, YES]) == YES)
            finally:
                self.card = None
                self.on_card()

    async def browse(self, browser: Browser) -> None:
        if self._mode != "tui":
            cause = "The inspector needs Pi's terminal screen."
            raise CommsError("USAGE", cause, "Run comms hub in a terminal.")
        overlay: asyncio.Task[object] | None = None

        def changed() -> None:
            nonlocal overlay  # it opens only once a page has loaded, so a bad ID is a plain error
            lines = browser.lines(self._pipe.columns, self._pipe.rows)
            self._pipe.tell("paint", lines=drawing.plain(lines))
            overlay = overlay or asyncio.create_task(self._pipe.ask("overlay"))

        async with self._front:
            self._browser, browser.changed = browser, changed
            try:
                await browser.run(self.session)
            finally:
                self._browser = None
                if overlay:
                    overlay.cancel()

    async def key(self, text: str, name: str = "") -> None:
        """`name` is Pi's name for the key, if it has one."""
        if not self._browser:
            return
        if text.startswith(_PASTE_START):
            self._browser.press(PASTE + text.removeprefix(_PASTE_START).removesuffix(_PASTE_END))
        else:
            self._browser.press(text if text.isprintable() else _KEYS.get(name, name))

    async def resized(self) -> None:
        if self._browser:
            self._browser.changed()
