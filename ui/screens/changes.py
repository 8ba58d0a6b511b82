"""A page that shows a summary, and then a change one file at a time."""

from comms.client.session import Session
from comms.protocol.inert import tail

from ..render import cards, patches
from ..render.text import Line, clip, spread
from .browser import Action, Browser, Page, Row

LIMIT_BYTES = 2 << 20


class ChangePage(Page):
    """`part` is 0 for the summary, and otherwise the number of a file."""

    has_change = False
    version: object = None  # Git is asked again only when this has changed
    whole = ""  # the command that shows a change which is too long for this page

    def __init__(self, part: int) -> None:
        self.part = part
        self._files: list[patches.File] = []
        self._is_cut = False
        self._read: tuple[object] | None = None  # the version of `_files`
        self._drawn: dict[tuple[int, int], list[Line]] = {}

    async def patch(self, session: Session) -> bytes:
        """Up to LIMIT_BYTES of it."""
        raise NotImplementedError

    def headline(self, width: int) -> list[Line]:
        raise NotImplementedError

    def summary(self, width: int) -> list[Line]:
        raise NotImplementedError

    async def load_change(self, session: Session) -> None:
        """A summary alone costs no Git, since a preview shows no more than that."""
        if self._read != (self.version,):
            self._files = []
            self._drawn = {}
            if self.part and self.has_change:
                patch = await self.patch(session)
                self._files = patches.files(patch)
                self._is_cut = len(patch) == LIMIT_BYTES
                self._read = (self.version,)
        self.part = min(self.part, len(self._files))
        self.status = f"file {self.part} of {len(self._files)}" if self.part else ""

    def turn_to(self, part: int) -> None:
        self.part = part
        self.top = 0

    def rows(self, width: int) -> list[Row]:
        if not 0 < self.part <= len(self._files):
            return [Row(None, self.summary(width))]
        if (self.part, width) not in self._drawn:
            lines = patches.lines(self._files[self.part - 1], width)
            if self._is_cut and self.part == len(self._files):
                rest = f"The rest is too long for this page: {self.whole}"
                lines += cards.note(rest, width, "warn", "!")
            self._drawn = {(self.part, width): lines}
        return [Row(None, [*self.headline(width), [], *self._drawn[self.part, width]])]

    def contents(self, width: int, height: int) -> list[Line]:
        if not self._files:
            return []
        lines: list[Line] = []
        for part, file in enumerate([None, *self._files]):
            mark = ("key", "▌ " if part == self.part else "  ")
            style = "bold" if part == self.part else ""
            if not file:
                lines.append([mark, (style, "Summary")])
                continue
            size = patches.size(file.added, file.removed)
            name = clip([(style, tail(file.name, width - 14))], width - 14)
            lines.append(spread([mark, *name], size, width))
        return lines[max(0, min(self.part - height // 2, len(lines) - height)) :]

    def actions(self) -> dict[str, Action]:
        async def forward(browser: Browser) -> None:
            self.turn_to(self.part + 1)

        async def back(browser: Browser) -> None:
            self.turn_to(self.part - 1)

        actions: dict[str, Action] = {}
        if self.has_change and not self.part:
            actions["enter"] = "diff", forward
        elif self.part < len(self._files):
            actions["enter"] = "next file", forward
        if self.part:
            actions["p"] = "previous", back
        return actions
