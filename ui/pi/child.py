"""The Pi extension's child. Pi reports what happens, and every decision is taken here."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Sequence
from typing import Any

from comms.agent import bearings, edits, wording
from comms.agent.tools import Toolbox, ToolResult
from comms.client.session import Session, attach
from comms.hosts import registry
from comms.hosts.description import Description
from comms.hosts.extension.intake import Facts, Intake, Packed
from comms.hosts.extension.pipe import PROTOCOL, Handler, Pipe
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.operations.turns import EndTurn, StartTurn
from comms.protocol.records import Message, SessionState
from comms.system import identity
from comms.system.home import Home

from ..render import cards
from ..slash.commands import Slash
from . import drawing, team
from .screen import Screen

# Only these count as input: looking must not restart a ring that the loop guard stopped.
_SPEAKING = ("send", "ask", "reply", "spawn", "task")
_LOOK_SECONDS = 0.25


async def serve(name: str) -> None:
    """`name` is the host's, unless the extension gives another as it starts."""
    pipe = await Pipe.open()
    if not (start := await pipe.read()):
        return
    said, worker = start["args"], identity.worker()
    host = registry.host(said.get("host", name))
    async with contextlib.AsyncExitStack() as stack:
        try:
            if said["protocol"] != PROTOCOL:
                cause = f"{host.title} has the extension of another version of comms."
                fix = f"Run comms setup {host.name} --apply, then restart it."
                raise CommsError("PROTOCOL", cause, fix)
            screen = Screen(pipe, said["mode"])
            approve = screen.confirm if said["mode"] in ("tui", "rpc") else None
            joining = attach(_hello(host, said, worker), Home(), approve)
            screen.session = await stack.enter_async_context(joining)
        except CommsError as error:
            return pipe.answer(start, {"error": one_line(str(error))})
        child = Child(host, screen.session, pipe, screen, said["mode"], receiver=not worker)
        await child.named(said.get("name"))
        pipe.answer(start, {"tools": child.toolbox.definitions()})
        await child.run(widget=said["mode"] == "tui")


def _hello(host: Description, said: dict[str, Any], worker: str | None) -> dict[str, Any]:
    # `marked` stays as inherited: a host that another agent started has no person at it.
    hello = {**identity.surroundings(), "via": host.name, "host": said["pid"]}
    if worker:  # its supervisor is the receiver, and writes its prompts
        return {**hello, "session": worker, "marked": True}
    hello["native"] = said["session"]
    if follows := said.get("follows"):
        hello |= {"follows": follows, "proved": True}
    return {**hello, "kind": host.name, "agent": True, "receiver": True}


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
        self._earlier_mail = asyncio.Event()  # some waits with the session from before /new
        self._busy, self._run_of = False, ""
        self._tools: dict[str, str] = {}  # those running now, by call

    async def run(self, widget: bool) -> None:
        handlers: dict[str, Handler] = {
            "preview": self._preview,
            "tool": self._tool,
            "prompted": self._prompted,
            "compacted": self._compacted,
            "boundary": self._boundary,
            "sending": self._intake.sending,
            "read": self._intake.read,
            "writing": self._writing,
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
                helpers.append(group.create_task(self._offer_continue()))
            if self._receiver and widget:
                helpers.append(group.create_task(team.keep_widget(self._session, self._pipe)))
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
        """What to add after a step. `last` says that the model has stopped."""
        if not self._receiver:
            return None
        # `pi -p` prints the last thing that the model says, and that belongs to the person.
        may_go_on = not (last and self._one_shot)
        if may_go_on and (batch := await self._intake.at_boundary(facts, last)):
            return batch
        if not last or facts["human_input"]:  # a prompt of theirs is queued, so the run goes on
            return None
        if reminder := await self._intake.end_turn(can_remind=may_go_on):
            shown = drawing.note(
                "A peer's ask is unanswered, so the model is reminded once.", self._screen.width
            )
            return {"content": reminder, "details": shown}
        return None

    async def _prompted(self) -> Packed | None:
        return await self._intake.with_prompt() if self._receiver else None

    async def _compacted(self) -> Packed | None:
        if not (words := await bearings.after_compaction(self._session)):
            return None
        shown = drawing.note("The model is reminded of its open work.", self._screen.width)
        return {"content": words, "details": shown}

    async def _writing(self, paths: list[str]) -> str:
        return await edits.warning(self._session, paths)

    def _draw_batch(self, messages: Sequence[Message]) -> Packed:
        self._remember(messages)
        return drawing.batch(messages, self._screen.width)

    def _remember(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self._slash.remember(message)

    async def _working(self, call: str = "", tool: str | None = None, model: str = "") -> None:
        """A run has begun, or one of its tool calls has begun (with `tool`) or ended."""
        # A Yes on the card after /new makes it another session in the middle of a run.
        if self._receiver and not (self._busy and self._run_of == self._session.id):
            self._run_of = self._session.id
            self._session.link.tell(StartTurn())
        if model:
            self._session.workers.model = model
        self._busy = True
        self._tools.pop(call, None)
        if tool:
            self._tools[call] = tool
        self._pulse()

    async def _settled(self, aborted: bool) -> None:
        self._busy, self._tools = False, {}
        self._pulse()
        self._intake.settled(aborted)
        if self._receiver:  # it does nothing if the last boundary has ended the turn
            self._session.link.tell(EndTurn(key=os.urandom(8).hex(), interrupted=True))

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

    async def _offer_continue(self) -> None:
        """The first mail for the session from before /new brings up its card."""
        await self._earlier_mail.wait()
        # The person did nothing to expect a dialog, so it must not take a draft's keys.
        while any((await self._pipe.ask("look")).values()):
            await asyncio.sleep(_LOOK_SECONDS)
        with contextlib.suppress(CommsError):
            if self._state and self._state.continuing:
                await self._session.offer_continue(again=True)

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
                if state.continuing_mail:
                    self._earlier_mail.set()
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
