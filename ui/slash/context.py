"""What a slash command is, and what it is given to work with."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.records import Draft, Message, Receipt

from ..render import cards
from ..render.text import Line
from ..screens.browser import Browser
from .words import Words

PREFIX = "/comms"
HOW = f"{PREFIX} reply {{}} TEXT"
Draw = Callable[[int], list[Line]]  # something to show, at any width
_HANDLES_KEPT = 50


class Surface(Protocol):
    """Where the commands show things. Cards go to the session's own `approve`."""

    async def show(self, draw: Draw) -> None: ...
    async def browse(self, browser: Browser) -> None: ...


class Context:
    def __init__(self, session: Session, surface: Surface) -> None:
        self.session, self.surface = session, surface
        self.human = session.approve is not None
        self.handles: dict[str, str] = {}  # of the mail that was shown here, each with its gist
        self.asking = 0  # how many asks wait for their replies
        self.on_sent: Callable[[Draft, Receipt], None] = lambda draft, receipt: None
        self.on_reply: Callable[[Message], None] = lambda message: None

    async def say(self, text: str, style: str = "ok", mark: str = "✓") -> None:
        await self.surface.show(lambda width: cards.note(text, width, style, mark))

    def remember(self, message: Message) -> None:
        """Offer this message's handle for completion."""
        self.handles[message.respond_to] = f"{message.sender.name}: {message.subject}"
        if len(self.handles) > _HANDLES_KEPT:
            del self.handles[next(iter(self.handles))]

    def worded(self, error: CommsError) -> CommsError:
        """For the person here, who types commands behind a slash."""
        return error.worded(_typed, self.human)


def _typed(do: Do) -> str:
    in_shell = do.command.split()[0] in ("setup", "doctor", "net", "broker", "stop", "followup")
    return do.line() if in_shell else do.line(PREFIX)


class Command(NamedTuple):
    """`run` raises its failure, or returns one that it has shown already.

    `usage` names the words, as in `PEER TEXT` or `[list|show] [TASK]`, and `options` are written
    like `--wait` and `--also PEER`. Tab completes by those names: see `candidates.py`.
    """

    run: Callable[[Context, Words], Awaitable[CommsError | None]]
    usage: str
    summary: str
    options: tuple[str, ...] = ()
