"""`comms join`: mail appears live above a composer that it never disturbs."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session, in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from comms.errors import CommsError
from comms.home import Home
from comms.inert import one_line
from comms.records import Card, Message, Status
from comms.session import Session, attach

from . import cards, lists, terminal
from .browser import Browser
from .slash import HOW, PREFIX, Draw, Slash
from .target import Targets
from .text import Line, clip, count, paint, wants_colour


def _command(line: str) -> str | None:
    """What follows `/comms` or its short form `/`. None for plain text; `//` escapes a slash."""
    if not line.startswith("/") or line.startswith("//"):
        return None
    word, _, rest = line.partition(" ")
    return rest if word == PREFIX else line[1:]


class _Completer(Completer):
    def __init__(self, slash: Slash) -> None:
        self._slash = slash

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        line = document.text_before_cursor
        if " " not in line and PREFIX.startswith(line):
            yield Completion(f"{PREFIX} ", -len(line))
        if (command := _command(line)) is not None and line != PREFIX:
            with contextlib.suppress(CommsError):
                for word, about in await self._slash.complete(command):
                    start = -len(command.rpartition(" ")[2])
                    yield Completion(f"{word} ", start, word, one_line(about)[:40])


class Console:
    def __init__(self) -> None:
        self._screen = asyncio.Lock()  # a card or the inspector holds it, and so holds the mail
        self._targets = Targets()
        self._running: set[asyncio.Task[None]] = set()
        self._status: Status | None = None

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
        async with self._aside():
            self._print(draw)

    async def browse(self, browser: Browser) -> None:
        async with self._aside():
            await terminal.browse(browser, self._session)

    async def _confirm(self, card: Card) -> bool:
        async with self._aside():
            return await terminal.confirm(card)

    @contextlib.asynccontextmanager
    async def _aside(self) -> AsyncIterator[None]:
        """Take the composer off the screen for a moment. Its draft comes back as it was."""
        async with self._screen, in_terminal():
            yield

    def _print(self, draw: Draw) -> None:
        print(paint(draw(self._prompt.output.get_size().columns), wants_colour()), flush=True)

    async def _converse(self) -> None:
        async with asyncio.TaskGroup() as self._group:
            receiving = self._group.create_task(self._receive())
            with contextlib.suppress(EOFError):
                await self._prompt.prompt_async(handle_sigint=False, set_exception_handler=False)
            for task in (receiving, *self._running):
                task.cancel()

    async def _receive(self) -> None:
        async for status in self._session.watch():
            self._status, state = status, status.session
            if state and state.ready:
                async with self._aside():
                    messages = await self._session.take()
                    for message in messages:
                        self._arrived(message)
                await self._session.admit(message.id for message in messages)
            self._prompt.app.invalidate()

    def _arrived(self, message: Message) -> None:
        self._slash.remember(message)
        self._targets.received(message)
        self._print(lambda width: cards.message(message, width, HOW))

    def _composer(self) -> PromptSession[str]:
        keys = KeyBindings()
        keys.add("enter")(self._submit)
        keys.add("c-j")(self._submit)
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-c")(self._interrupt)
        commanding = Condition(lambda: _command(prompt.default_buffer.text) is not None)
        keys.add("tab", filter=~commanding)(lambda event: self._targets.cycle())
        prompt: PromptSession[str] = PromptSession(
            self._prompt_text,
            key_bindings=keys,
            completer=_Completer(self._slash),
            complete_while_typing=commanding,
            erase_when_done=True,
            reserve_space_for_menu=6,
        )
        terminal.tune(prompt.app)
        prompt.default_buffer.on_text_changed += lambda draft: self._targets.drafting(
            bool(draft.text)
        )
        return prompt

    def _submit(self, event: KeyPressEvent) -> None:
        draft, target = event.current_buffer, self._targets.current
        if not (line := draft.text).strip():
            return
        if (command := _command(line)) in ("quit", "exit"):
            return event.app.exit(result="")
        if command is None and not target:
            how = (
                "Tab chooses which ask to answer."
                if self._targets.pending
                else f"Type {PREFIX} send PEER TEXT."
            )
            nowhere = CommsError("USAGE", "This text has no recipient yet; it is kept.", how)
            self._group.create_task(self.show(lambda width: cards.error(nowhere, width)))
            return
        if command is None and target:
            command = f"{target.command} -- {line.removeprefix('/')}"
        draft.reset(append_to_history=True)
        self._targets.drafting(False)
        task = self._group.create_task(self._execute(command or ""))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _execute(self, command: str) -> None:
        await self._slash.run(command)
        self._prompt.app.invalidate()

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
        line: Line = [("dim", "── "), ("name", self._session.name)]
        if target := self._targets.current:
            line += [("dim", " → "), ("name", target.name)]
            line += [("dim", f" · re: {target.subject}")] if target.subject else []
        elif pending := self._targets.pending:
            line.append(("warn", f" · {len(pending)} asks wait: Tab chooses"))
        else:
            line.append(("dim", f" · no recipient: {PREFIX} ask PEER TEXT"))
        notices = [cards.note(notice, width, "warn", "!") for notice in self._notices()]
        return terminal.styled(
            [
                *(each for notice in notices for each in notice),
                clip(line, width - 1),
                [("key", "› ")],
            ]
        )

    def _notices(self) -> Iterable[str]:
        if not (self._status and (state := self._status.session)):
            return
        if state.hold:
            yield f"{lists.hold_notice(state, PREFIX)} ({lists.mail(state)})"
        if state.held:
            yield f"{count(state.held, 'message')} held: {PREFIX} inspect, {PREFIX} approve PEER"
        if self._status.config_error:
            yield self._status.config_error.message

    def _welcome(self, width: int) -> list[Line]:
        joined = f"Joined as {self._session.name} ({self._session.id}). Mail appears here."
        keys = f"{PREFIX} help lists the commands. Ctrl-D leaves."
        return cards.note(joined, width, "ok", "●") + cards.note(keys, width)


def _parting(session: Session) -> str:
    return f"Mail waits for you. To return from any terminal: comms join --resume {session.id}"
