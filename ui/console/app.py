"""`comms join`: mail appears live above a composer that it never disturbs."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Iterable
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session, in_terminal
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from comms.client.session import Session, attach
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Ping
from comms.protocol.operations.turns import ListAwaited
from comms.protocol.records import Card, Message, Status
from comms.system.home import Home

from ..render import cards, lists
from ..render.text import Line, clip, count, show
from ..screens import signals, terminal
from ..screens.browser import Browser
from ..slash.commands import HOW, PREFIX, Draw, Slash
from .completer import SlashCompleter, command_of
from .paste import Paste
from .target import Target, Targets

_KEYS = {
    "plain text": "goes where the prompt says",
    "/peers": f"is short for {PREFIX} peers, and so on",
    "//text": "sends text that starts with a slash",
    "Tab": "completes a command, or chooses whom plain text answers",
    "Alt-Enter": "starts a new line",
    "Up": "brings back an earlier line",
    "Ctrl-C": "clears the draft, or stops waiting, or leaves",
    "Ctrl-Z": "suspends the console until you type fg",
}
_SENDING = ("ask", "send", "reply")


class Console:
    def __init__(self) -> None:
        self._screen = asyncio.Lock()  # a card or the inspector holds it, and so holds the mail
        self._targets = Targets()
        self._paste = Paste()
        self._running: set[asyncio.Task[None]] = set()
        self._status: Status | None = None
        self._requests: list[Card] = []

    async def run(self, hello: dict[str, Any]) -> None:
        with terminal.keyboard() as tty, create_app_session(tty, terminal.output(sys.stdout)):
            async with attach(hello, Home(), self._confirm) as session:
                self._session, self._slash = session, Slash(session, self)
                self._slash.on_sent = self._targets.sent
                self._slash.on_reply = self._targets.received
                self._prompt = self._composer()
                self._print(self._welcome)
                try:
                    await self._converse()
                except* CommsError as failures:
                    raise failures.exceptions[0] from None
                self._print(lambda width: cards.note(_parting(session), width))

    async def show(self, draw: Draw) -> None:
        async with self._screen:
            self._print(draw)

    async def browse(self, browser: Browser) -> None:
        async with self._aside():
            await terminal.browse(browser, self._session)

    async def _confirm(self, card: Card) -> bool:
        async with self._aside():
            return await terminal.confirm(card)

    @contextlib.asynccontextmanager
    async def _aside(self) -> AsyncIterator[None]:
        """Give the keyboard to something else for a while. The draft comes back as it was."""
        async with self._screen, in_terminal():
            yield

    def _print(self, draw: Draw) -> None:
        """Above the composer. The terminal stays raw, so no key typed meanwhile is lost."""
        self._prompt.app.renderer.erase()
        self._prompt.app.invalidate()
        show(draw(self._prompt.output.get_size().columns), sys.stdout)

    async def _converse(self) -> None:
        async with asyncio.TaskGroup() as self._group:
            receiving = self._group.create_task(self._receive())
            with contextlib.suppress(EOFError):
                await self._prompt.prompt_async(handle_sigint=False, set_exception_handler=False)
            receiving.cancel()
            if self._running:  # a line entered just before leaving still gets stored
                await self._session.link.request(Ping())
            for task in self._running:
                task.cancel()

    async def _receive(self) -> None:
        async for status in self._session.watch():
            self._status, state = status, status.session
            if state and state.ready:
                async with self._screen:
                    messages = await self._session.take()
                    for message in messages:
                        self._arrived(message)
                if any(not message.quiet for message in messages):
                    self._prompt.output.bell()
                await self._session.admit(message.id for message in messages)
            if self._targets.has_unanswered:
                awaited = await self._session.link.request(ListAwaited())
                self._targets.awaited = set(awaited.handles)
            known = {card.id for card in self._requests}
            self._requests = await self._own_requests() if status.requests else []
            if any(card.id not in known for card in self._requests) and not self._screen.locked():
                self._prompt.output.bell()
            self._prompt.app.invalidate()

    async def _own_requests(self) -> list[Card]:
        own = []
        for card in await self._session.requests(human=True):
            if card.requester and card.requester.id == self._session.id:
                own.append(card)
        return own

    def _arrived(self, message: Message) -> None:
        self._slash.remember(message)
        self._targets.received(message)
        self._print(lambda width: cards.message(message, width, HOW))

    def _composer(self) -> PromptSession[str]:
        keys = KeyBindings()
        keys.add("enter")(self._enter)
        keys.add("c-j")(self._enter)
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-c")(self._interrupt)
        keys.add("c-z")(self._suspend)
        commanding = Condition(lambda: command_of(prompt.default_buffer.text) is not None)
        keys.add("tab", filter=~commanding)(self._tab)
        prompt: PromptSession[str] = PromptSession(
            self._prompt_text,
            key_bindings=keys,
            completer=SlashCompleter(self._slash),
            complete_while_typing=commanding,
            erase_when_done=True,
            reserve_space_for_menu=6,
        )
        terminal.tune(prompt.app)
        prompt.default_buffer.on_text_changed += lambda draft: self._targets.drafting(
            bool(draft.text)
        )
        return prompt

    def _tab(self, event: KeyPressEvent) -> None:
        if self._paste.holds_tab(event):
            event.current_buffer.insert_text("\t")
        else:
            self._targets.cycle()

    def _enter(self, event: KeyPressEvent) -> None:
        if self._paste.holds(event):
            event.current_buffer.insert_text("\n")
        else:
            self._submit(event)

    def _submit(self, event: KeyPressEvent) -> None:
        draft, target = event.current_buffer, self._targets.current
        if not (line := draft.text).strip():
            return
        if (command := command_of(line)) in ("quit", "exit"):
            return event.app.exit(result="")
        if command is None and not target:
            how = "Tab chooses one." if self._targets.choices else f"Put {PREFIX} send PEER first."
            nowhere = CommsError("USAGE", "This text has no recipient yet; it is kept.", how)
            self._group.create_task(self.show(lambda width: cards.error(nowhere, width)))
            return
        draft.reset(append_to_history=True)
        self._targets.drafting(False)
        task = self._group.create_task(self._execute(line, target))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _execute(self, line: str, target: Target | None) -> None:
        if (command := command_of(line)) is None:
            assert target
            command = f"{target.command} -- {line.removeprefix('/')}"
        name = "".join(command.split()[:1])
        if name not in _SENDING:  # a message shows as its own card
            await self.show(lambda width: [clip([("dim", f"› {line}")], width)])
        failure = await self._slash.attempt(command)
        if command.strip() in ("", "help"):
            await self.show(lambda width: [[], *lists.glossary(_KEYS, width)])
        # A No or a Ctrl-C at the card was the person's choice, not a failure.
        if failure and name in _SENDING and failure.code not in ("DECLINED", "INTERRUPTED"):
            await self._give_back(line, target)
        self._prompt.app.invalidate()

    async def _give_back(self, line: str, target: Target | None) -> None:
        draft = self._prompt.default_buffer
        if draft.text:
            return await self._slash.say("Up brings back the line that was not sent.", "dim", "→")
        draft.document = Document(line)
        self._targets.pin(target)

    async def _suspend(self, event: KeyPressEvent) -> None:
        async with self._aside():
            signals.suspend()

    def _interrupt(self, event: KeyPressEvent) -> None:
        if event.current_buffer.text:
            event.current_buffer.reset(append_to_history=True)
            self._targets.drafting(False)
        elif self._running:
            for task in self._running:
                task.cancel()
            self._group.create_task(
                self._slash.say("Stopped waiting. A late reply still arrives.", "warn", "!")
            )
        else:
            event.app.exit(result="")

    def _prompt_text(self) -> ANSI:
        width = self._prompt.output.get_size().columns
        notices: list[Line] = []
        for text in self._notices():
            notices += cards.note(text, width, "warn", "!")
        if self._slash.asking:
            notices += cards.note("Waiting for a reply. Ctrl-C stops waiting.", width)
        heading = self._targets.line(self._session.name, width - 1)
        return terminal.styled([*notices, heading, [("key", "› ")]])

    def _notices(self) -> Iterable[str]:
        if not (self._status and (state := self._status.session)):
            return
        if state.hold:
            waiting = f" ({lists.mail(state)})" if state.waiting else ""
            yield lists.hold_notice(state, PREFIX) + waiting
        if requests := self._requests:
            more = f" (and {len(requests) - 1} more)" if requests[1:] else ""
            yield f"{requests[0].title}{more} To answer: {PREFIX} approve"
        elif state.held:
            held = count(state.held, "message")
            yield f"{held} held: {PREFIX} inspect --held, {PREFIX} approve PEER"
        if self._status.config_error:
            yield self._status.config_error.message

    def _welcome(self, width: int) -> list[Line]:
        joined = f"Joined as {self._session.name} ({self._session.id}). Mail appears here."
        keys = f"{PREFIX} help lists the commands. Ctrl-D leaves."
        return cards.note(joined, width, "ok", "●") + cards.note(keys, width)


def _parting(session: Session) -> str:
    return f"Mail waits for you. To return from any terminal: comms join --resume {session.id}"
