"""The Pi extension's child. Pi reports what happens, and every decision is taken here."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Sequence
from typing import Any

from comms.agent import wording
from comms.agent.tools import Toolbox, ToolResult
from comms.client.session import Session, attach
from comms.hosts import registry
from comms.hosts.description import Description
from comms.hosts.events import WORKER
from comms.hosts.extension.intake import Facts, Intake, Packed
from comms.hosts.extension.pipe import PROTOCOL, Handler, Pipe
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.records import Message, SessionState
from comms.system import identity
from comms.system.home import Home

from ..render import cards
from ..slash.commands import Slash
from . import drawing
from .screen import Screen

_SPEAKING = ("send", "ask", "reply")  # only looking must not restart a ring that the guard stopped


async def serve(name: str) -> None:
    """`name` is the host's, unless the extension gives another as it starts."""
    pipe = await Pipe.open()
    if not (start := await pipe.read()):
        return
    said, worker = start["args"], os.environ.get(WORKER)
    host = registry.host(said.get("host", name))
    screen = Screen(pipe, said["mode"])
    # `marked` stays as inherited: a Pi that another agent started has no person at it.
    hello = {**identity.surroundings(), "via": host.name, "host": said["pid"]}
    if worker:  # its supervisor is the receiver, and writes its prompts
        hello |= {"session": worker, "marked": True}
    else:
        hello |= {"session": said["session"], "kind": host.name, "agent": True, "receiver": True}
    async with contextlib.AsyncExitStack() as stack:
        try:
            if said["protocol"] != PROTOCOL:
                cause = f"{host.title} has the extension of another version of comms."
                raise CommsError(
                    "PROTOCOL", cause, f"Run comms setup {host.name} --apply, then restart it."
                )
            approve = screen.confirm if said["mode"] in ("tui", "rpc") else None
            screen.session = await stack.enter_async_context(attach(hello, Home(), approve))
        except CommsError as error:
            return pipe.answer(start, {"error": one_line(str(error))})
        child = Child(host, screen.session, pipe, screen, said["mode"], receiver=not worker)
        await child.named(said.get("name"))
        pipe.answer(start, {"tools": child.toolbox.definitions()})
        await child.run()


class Child:
    def __init__(
        self,
        host: Description,
        session: Session,
        pipe: Pipe,
        screen: Screen,
        mode: str,
        receiver: bool,
    ) -> None:
        self.toolbox = Toolbox(session, budget=host.budget)
        self._session, self._pipe, self._screen, self._receiver = session, pipe, screen, receiver
        self._one_shot = mode not in ("tui", "rpc")
        self._slash = Slash(session, screen)
        self._intake = Intake(session, pipe, host.budget, self._draw_batch)
        self._intake.on_change = screen.on_card = self._show_status
        self._state: SessionState | None = None
        self._requests = 0
        self._busy = False
        self._tools: dict[str, str] = {}  # those running now, by call

    async def run(self) -> None:
        handlers: dict[str, Handler] = {
            "preview": self._preview,
            "tool": self._tool,
            "boundary": self._boundary,
            "sending": self._intake.sending,
            "read": self._intake.read,
            "input": self._input,
            "working": self._working,
            "settled": self._settled,
            "named": self.named,
            "command": self._command,
            "complete": self._complete,
            "key": self._screen.key,
            "resized": self._screen.resized,
        }
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._follow())]
            if self._receiver and not self._one_shot:
                helpers.append(group.create_task(self._intake.wake_when_idle()))
            await self._pipe.serve(handlers)
            for helper in helpers:
                helper.cancel()

    async def named(self, name: str | None = None) -> None:
        if name and self._receiver:
            try:
                await self._session.rename(name)
            except CommsError as error:
                await self._fail(error)

    # The model's side

    async def _preview(self, arguments: dict[str, Any]) -> Packed:
        return drawing.call(arguments, None, self._screen.width)

    async def _tool(self, name: str, arguments: dict[str, Any], nested: bool) -> Packed:
        try:
            result = await self.toolbox.call(name, arguments)
        except asyncio.CancelledError:  # Esc. Pi waits for a result even so.
            stopped = CommsError("INTERRUPTED", "The person stopped this call.")
            result = ToolResult(wording.error(stopped), stopped)
        details = drawing.call(arguments, result, self._screen.width)
        if mail := [*result.messages, *(item.reply for item in result.asks if item.reply)]:
            self._remember(mail)
            details |= self._intake.wrap(mail)
            if nested:  # another tool called this one, and no request will hold the result
                await self._intake.read([details["parcel"]])
        content = [{"type": "text", "text": result.text}]
        return {"content": content, "details": details, "isError": result.error is not None}

    async def _boundary(self, facts: Facts, last: bool) -> Packed | None:
        # `pi -p` prints the last thing that the model says, and that belongs to the person.
        if not self._receiver or (last and self._one_shot):
            return None
        return await self._intake.at_boundary(facts)

    def _draw_batch(self, messages: Sequence[Message]) -> Packed:
        self._remember(messages)
        return drawing.batch(messages, self._screen.width)

    def _remember(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self._slash.remember(message)

    async def _working(self, call: str = "", tool: str | None = None) -> None:
        """A run has begun, or one of its tool calls has begun (with `tool`) or ended."""
        self._busy = True
        self._tools.pop(call, None)
        self._tools |= {call: tool} if tool else {}
        self._pulse()

    async def _settled(self, aborted: bool) -> None:
        self._busy, self._tools = False, {}
        self._pulse()
        self._intake.settled(aborted)

    def _pulse(self) -> None:
        self._session.pulse(self._busy, next(reversed(self._tools.values()), None))

    # The person's side

    async def _input(self, source: str) -> None:
        if source != "extension" and self._receiver:
            self._intake.person_spoke()
            with contextlib.suppress(CommsError):  # refused where there is no person
                await self._session.human_input()

    async def _command(self, line: str) -> None:
        if "".join(line.split()[:1]) in _SPEAKING:
            await self._input("command")
        before = self._session.name
        await self._slash.run(line)
        if self._session.name != before:  # or else Pi's old name would return on resume
            self._pipe.tell("rename", name=self._session.name)

    async def _complete(self, line: str) -> list[dict[str, str]]:
        """Pi replaces the whole line, and its Enter picks from an open list before it submits."""
        word = line.rpartition(" ")[2]
        try:
            found = await self._slash.complete(line)
        except CommsError:
            return []
        if any(candidate == word for candidate, _ in found):
            return []
        start = line.removesuffix(word)
        return [
            {"value": f"{start}{each} ", "label": each, "description": one_line(about)[:80]}
            for each, about in found
        ]

    async def _follow(self) -> None:
        complaint = None
        try:
            async for status in self._session.watch():
                before, state = self._state, status.session
                assert state
                self._state, self._session.name = state, state.name
                self._intake.update(state)
                self._pulse()  # a new broker knows nothing of the last one
                self._requests = await self._own_requests() if status.requests else 0
                self._show_status()
                if state.hold == "loop_guard" and not (before and before.hold == state.hold):
                    await self._screen.show(functools.partial(drawing.stopped, state))
                if (error := status.config_error) and str(error) != complaint:
                    await self._fail(error)
                complaint = str(error)
        except CommsError as error:
            await self._fail(error)
            self._pipe.tell("status", line=[("bad", "comms is off: /reload")])

    async def _own_requests(self) -> int:
        with contextlib.suppress(CommsError):
            waiting = await self._session.requests()
            return sum(bool(c.requester and c.requester.id == self._session.id) for c in waiting)
        return 0

    def _show_status(self) -> None:
        if self._state:
            requests = 0 if self._screen.card else self._requests
            line = drawing.status(self._state, requests, self._intake.obstacle)
            self._pipe.tell("status", line=line)

    async def _fail(self, error: CommsError) -> None:
        await self._screen.show(functools.partial(cards.error, error))
