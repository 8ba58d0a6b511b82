"""A front end that a person reads: a shell, or the line behind a slash."""

from __future__ import annotations

from comms.commands.front import Front
from comms.protocol.hints import Do, Hint

from ..render import cards

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from comms.client.calls import Call
    from comms.protocol.fields import Approval
    from comms.protocol.operations.mail import Ask, Send
    from comms.protocol.records import AskResult, Receipt, Who

    from ..render.text import Line
    from ..screens.browser import Browser

    Draw = Callable[[int], list[Line]]  # something to show, at any width


class Person(Front):
    prefix = "comms"  # what a command is typed behind
    rows: int | None = None  # the most of a list that is shown, where nothing can scroll
    can_browse = True
    reminds = True  # afterwards, it mentions any mail that waits

    @property
    def is_terminal(self) -> bool:
        """Whether it acts as its terminal's session."""
        return False

    def wording(self, do: Do) -> str:
        return do.line(self.prefix)

    def words(self, said: Hint | str) -> str:
        return said if isinstance(said, str) else said.worded(self.wording, self.human)

    def approval(self, wait: bool) -> Approval:
        if self.human:
            return "card"
        return "wait" if wait else "none"

    async def done(self, value: object, said: Hint | str) -> None:
        await self.show(value, lambda width: cards.note(self.words(said), width, "ok", "✓"))

    async def hint(self, said: Hint | str, warn: bool = False) -> None:
        style, mark = ("warn", "!") if warn else ("dim", "")
        if said:
            await self.aside(lambda width: cards.note(self.words(said), width, style, mark))

    # What each front end does in its own way

    async def show(self, value: object, draw: Draw) -> None:
        """The result: `value` for `--json`, and else what `draw` gives."""
        raise NotImplementedError

    async def aside(self, draw: Draw) -> None:
        """What is no part of the result."""
        raise NotImplementedError

    def write(self, data: bytes) -> None:
        """For a program to read, so exactly as it is. Only where the front end is `raw`."""
        raise NotImplementedError

    async def browse(self, browser: Browser) -> None:
        raise NotImplementedError

    async def open_hub(self) -> None:
        raise NotImplementedError

    async def take_over(self, name: str) -> Who:
        """Show the card for continuing an offline session."""
        raise NotImplementedError

    async def settle(self, requests: Sequence[Send | Ask]) -> list[Call]:
        """Start them all, show their cards, and return once each has its outcome."""
        raise NotImplementedError

    async def sent(self, text: str, receipt: Receipt) -> None:
        raise NotImplementedError

    async def replied(self, results: list[AskResult]) -> None:
        """Show the outcome of each ask, and only then admit the replies."""
        raise NotImplementedError
