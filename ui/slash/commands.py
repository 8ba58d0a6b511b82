"""Running a line against the table of commands, in a session that is already open."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from comms.client.calls import Call
from comms.client.session import Session, attach
from comms.commands import parsing
from comms.commands.declaring import Group
from comms.commands.front import SessionFront
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.operations.mail import Ask, Send
from comms.protocol.records import AskResult, Draft, Message, Receipt, Who

from ..commands import candidates, completing, table
from ..commands.person import Person
from ..commands.views import Drawn
from ..render import cards
from ..render.text import Line
from ..screens import hub
from ..screens.browser import Browser
from . import words

PREFIX = "/comms"
HOW = f"{PREFIX} reply {{}} TEXT"
Draw = Callable[[int], list[Line]]  # something to show, at any width
_HANDLES_KEPT = 50


class Surface(Protocol):
    """Where the commands show things. Cards go to the session's own `approve`."""

    async def show(self, draw: Draw) -> None: ...
    async def browse(self, browser: Browser) -> None: ...


class Slash:
    def __init__(self, session: Session, surface: Surface) -> None:
        self.session = session
        self.surface = surface
        self.handles: dict[str, str] = {}  # of the mail that was shown here, each with its gist
        self.asking = 0  # how many asks wait for their replies
        self.on_sent: Callable[[Draft, Receipt], None] = lambda draft, receipt: None
        self.on_reply: Callable[[Message], None] = lambda message: None

    async def run(self, line: str) -> bool:
        """Run what was typed after `/comms`. A failure is shown, and gives False."""
        return await self.attempt(line) is None

    async def attempt(self, line: str) -> CommsError | None:
        """As `run`, giving the failure."""
        front = _Front(self)
        try:
            await front.perform(line)
        except CommsError as error:
            failure = error.worded(front.wording, front.human)
            await self.surface.show(lambda width: cards.error(failure, width))
            return failure
        return front.unsent

    async def complete(self, line: str) -> list[tuple[str, str]]:
        """Candidates for the last word of what follows `/comms`, each with a description."""
        *before, word = line.lstrip().split(" ")
        found = completing.expected(before, word, in_shell=False)
        if isinstance(found, str):
            found = await self._of_kind(found)
        return [(candidate, about) for candidate, about in found if candidate.startswith(word)]

    async def _of_kind(self, kind: str) -> list[candidates.Candidate]:
        found = dict(candidates.local(kind))
        if kind in ("handle", "id"):
            found.update(reversed(self.handles.items()))
        for operation, read in candidates.queries(kind, self.session.approve is not None):
            found.update(read(await self.session.link.request(operation)))
        return list(found.items())

    async def say(self, text: str, style: str = "ok", mark: str = "✓") -> None:
        await self.surface.show(lambda width: cards.note(text, width, style, mark))

    def remember(self, message: Message) -> None:
        """Offer this message's handle for completion."""
        self.handles[message.respond_to] = f"{message.sender.name}: {message.subject}"
        if len(self.handles) > _HANDLES_KEPT:
            del self.handles[next(iter(self.handles))]


class _Front(Person, SessionFront):
    """One line's run. Several may be under way at once."""

    prefix = PREFIX
    rows = 30
    budget = 64 << 10

    def __init__(self, slash: Slash) -> None:
        super().__init__(slash.session, slash.session.approve is not None)
        self.unsent: CommsError | None = None  # why none of an ask was stored, once it is shown
        self._slash = slash
        self._draft = Draft(text="")

    @property
    def views(self) -> Drawn:
        return Drawn(self)

    async def perform(self, line: str) -> None:
        name, rest = words.first(line)
        if name and rest.strip().endswith("--help") and len(rest.split()) < 3:
            name, rest = "help", line.strip().removesuffix("--help")
        command = table.load(name or "help")
        if table.only_in_shell(command.name):
            raise CommsError("USAGE", f"{name} works only in a shell.", f"There, run {Do(name)}.")
        if isinstance(command, Group):
            action, after = words.first(rest)
            if action and not action.startswith("-"):
                rest = after
            else:
                action = command.default
            command = command.action(action)
        args = parsing.parse(command, words.split(command, rest))
        parsing.read_files(command, args, stdin=False)
        await command.body(self, args)

    def wording(self, do: Do) -> str:
        if table.only_in_shell(do.command.split()[0]):
            return do.line()
        return do.line(PREFIX)

    async def show(self, value: object, draw: Draw) -> None:
        await self.aside(draw)

    async def aside(self, draw: Draw) -> None:
        if draw(self.width):
            await self._slash.surface.show(draw)

    async def browse(self, browser: Browser) -> None:
        await self._slash.surface.browse(browser)

    async def open_hub(self) -> None:
        if not self.human:
            raise CommsError("HUMAN_REQUIRED", "The hub is for a person.")
        actor = {**_onlooker(self.session), "session": self.session.id}
        await self.browse(_Hub(hub.tabs(actor)))

    async def take_over(self, name: str) -> Who:
        if not await self.session.continue_as(name):
            raise CommsError("DECLINED", "You said No.", "Nothing has changed.")
        return Who(id=self.session.id, name=self.session.name)

    async def settle(self, requests: Sequence[Send | Ask]) -> list[Call]:
        """An ask is shown as soon as it is stored, since its reply may take long."""
        calls = [self.session.link.start(request) for request in requests]
        self._draft = Draft.load(calls[0].args)
        echoes: dict[Call, asyncio.Task[None]] = {}

        def echo(call: Call) -> None:
            if call.receipt and call not in echoes:
                echoes[call] = asyncio.create_task(self.sent(self._draft.text, call.receipt))

        is_ask = isinstance(requests[0], Ask)
        self._slash.asking += is_ask
        try:
            await self.session._wait_all(calls, echo if is_ask else None)
        finally:
            self._slash.asking -= is_ask
            await asyncio.gather(*echoes.values())
        for call in calls:
            call.error = call.error and call.error.worded(self.wording, self.human)
        return calls

    async def sent(self, text: str, receipt: Receipt) -> None:
        self._slash.on_sent(self._draft, receipt)
        await self.aside(lambda width: cards.sent(text, receipt, width))

    async def replied(self, results: list[AskResult]) -> None:
        replies = [result.reply for result in results if result.reply]
        for reply in replies:
            self._slash.remember(reply)
            self._slash.on_reply(reply)
        try:
            await self.aside(lambda width: cards.ask(results, width, HOW))
        except asyncio.CancelledError:
            await self.session.release(reply.id for reply in replies)
            raise
        await self.session.admit(reply.id for reply in replies)
        if not any(result.state for result in results):
            self.unsent = results[0].error


class _Hub(Browser):
    """It has a connection of its own, which sees the whole home and shows cards on its pages."""

    async def run(self, session: Session) -> None:
        async with attach(_onlooker(session), session.link.calls.home, self.confirm) as own:
            await super().run(own)


def _onlooker(session: Session) -> dict[str, Any]:
    return {**session.link.calls.surroundings(), "via": "hub"}
