"""A shell as the front end of a command that every front end has. Nothing here ever suspends."""

from __future__ import annotations

import os
import sys

from comms.protocol.operations.mail import Admit
from comms.system import folders, identity

from ..commands.person import Person
from ..render import cards
from .run import HOW, Invocation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Coroutine, Sequence
    from typing import Any, TypeVar

    from comms.client.calls import Call, Calls
    from comms.client.session import Session
    from comms.commands.front import Views
    from comms.protocol.hints import Hint
    from comms.protocol.operations import Operation
    from comms.protocol.operations.mail import Ask, Send
    from comms.protocol.records import AskResult, Receipt, Record, Who

    from ..commands.person import Draw
    from ..screens.browser import Browser

    T = TypeVar("T")
    R = TypeVar("R", bound=Record)


class ShellFront(Person):
    def __init__(self, run: Invocation) -> None:
        self.human = run.human
        self.piped = not run.on_screen
        self.json = run.json
        self.raw = not (run.json or os.isatty(1))
        self.has_keyboard = run.human
        self.width = run.width
        self.can_browse = run.full_screen
        self._run = run

    def drive(self, body: Coroutine[Any, Any, int | None]) -> int | None:
        """Run a body to its end, with no event loop."""
        try:
            body.send(None)
        except StopIteration as end:
            status: int | None = end.value
            return status
        finally:
            self._run.reminds &= self.reminds
            self._run.if_interrupted = self.if_interrupted or self._run.if_interrupted
        raise RuntimeError("A command awaited something outside `with_session`.")

    @property
    def views(self) -> Views:
        from ..commands.views import Drawn

        return Drawn(self)

    @property
    def calls(self) -> Calls:
        return self._run.connect().calls

    @property
    def cwd(self) -> str:
        return folders.current()

    @property
    def is_terminal(self) -> bool:
        return self._run.is_terminal

    def only_looks(self) -> None:
        self._run.only_looks = True

    async def request(self, operation: Operation[R]) -> R:
        return self._run.request(operation)

    async def with_session(self, work: Callable[[Session], Awaitable[T]], cards: bool = False) -> T:
        if not (cards and self.human):
            return self._run.with_session(work)
        from ..screens import terminal

        return self._run.with_session(work, terminal.confirm)

    def progress(self, said: Hint | str) -> None:
        if self.human:
            self._run.hint(self.words(said))

    async def done(self, value: object, said: Hint | str) -> None:
        self._run.done(value, self.words(said))

    async def show(self, value: object, draw: Draw) -> None:
        if self.json:
            self._run.emit(value)
        else:
            self._run.out(draw(self.width))

    async def aside(self, draw: Draw) -> None:
        self._run.err(draw(self._run.err_width))

    def write(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    async def browse(self, browser: Browser, hello: dict[str, Any] | None = None) -> None:
        from ..screens import terminal

        self._run.with_session(
            lambda session: terminal.browse(browser, session), browser.confirm, hello
        )

    async def open_hub(self) -> None:
        from ..screens.browser import Browser
        from ..screens.hub import tabs

        self._run.need_screen("hub", "In a script, use comms peers --json or comms inspect --json.")
        # It looks on, and is nobody's peer.
        await self.browse(Browser(tabs()), {**identity.surroundings(), "via": "hub"})

    async def take_over(self, name: str) -> Who:
        from .continuing import take_over

        return take_over(self._run, name)

    async def settle(self, requests: Sequence[Send | Ask]) -> list[Call]:
        from .waiting import wait_for

        for request in requests:
            request.human = not self.piped
        calls = [self.calls.start(request) for request in requests]
        wait_for(self._run, calls)
        if sent := [call.args["id"] for call in calls if call.op == "send" and not call.error]:
            self._run.effect = f"The message was sent ({', '.join(sent)}): do not send it again."
        return calls

    async def sent(self, text: str, receipt: Receipt) -> None:
        await self.show(receipt, lambda width: cards.receipt(receipt, width))
        self._run.hint(cards.outlook(receipt), "warn" if receipt.state == "held" else "dim")

    async def replied(self, results: list[AskResult]) -> None:
        run = self._run
        if any(result.state for result in results):
            run.effect = "The request was sent: do not ask again. Any reply waits in comms inbox."
        reply = results[0].reply
        if self.json or len(results) > 1 or (reply and not self.raw):
            await self.show({"results": results}, lambda width: cards.ask(results, width, HOW))
        elif reply:
            self.write(reply.text.removesuffix("\n").encode() + b"\n")
        else:
            await self.aside(lambda width: cards.ask(results, width))
        if replies := [result.reply.id for result in results if result.reply]:
            run.request(Admit(ids=replies))
        if any(result.outcome == "timeout" for result in results):
            run.mention_mail()
