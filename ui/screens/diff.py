"""The hub's page for a change that a worker made in its worktree."""

import time
from collections.abc import Awaitable, Callable

from comms.client.session import Session

from ..render import cards
from ..render.text import Line
from .browser import Action, Page, Row

LIMIT_BYTES = 256 << 10
_FRESH_SECONDS = 2.0  # pages reload at every change in the home, which is too often for Git


class DiffPage(Page):
    title = "diff"

    def __init__(
        self,
        read: Callable[[Session], Awaitable[bytes]],
        whole: str,
        actions: dict[str, Action] | None = None,
    ) -> None:
        """`read` gives up to LIMIT_BYTES of it, and `whole` is the command that shows all."""
        self._read, self._whole, self._actions = read, whole, actions or {}
        self._patch = b""
        self._read_at: float | None = None
        self._drawn: dict[int, list[Line]] = {}

    async def load(self, session: Session) -> None:
        if self._read_at is not None and time.monotonic() - self._read_at < _FRESH_SECONDS:
            return
        patch = await self._read(session)
        self._read_at = time.monotonic()
        if patch != self._patch:
            self._patch, self._drawn = patch, {}

    def rows(self, width: int) -> list[Row]:
        if width not in self._drawn:
            self._drawn = {width: self._draw(width)}
        return [Row(None, self._drawn[width])]

    def actions(self) -> dict[str, Action]:
        return self._actions

    def _draw(self, width: int) -> list[Line]:
        from ..render import code

        if not self._patch:
            return cards.note("It changes nothing.", width)
        lines = list(code.diff(self._patch.decode(errors="replace"), width))
        if len(self._patch) < LIMIT_BYTES:
            return lines
        notice = f"Only the start is here. For all of it: {self._whole}"
        cut = cards.note(notice, width, "warn", "!")
        return [*cut, *lines, *cut]
