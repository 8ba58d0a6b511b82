"""One session inside an MCP server: its tool calls, its turns, and its wakes."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping
from typing import Any

from comms.agent.tools import INBOX, Toolbox, ToolResult
from comms.client.session import Session, attach
from comms.hosts.hooks.door import Answer
from comms.hosts.hooks.events import Event
from comms.hosts.mcp import bell
from comms.hosts.mcp.claims import Claims
from comms.hosts.mcp.dialog import Job
from comms.hosts.steps import run_host
from comms.protocol.errors import CommsError
from comms.protocol.records import Card, SessionState
from comms.system.home import Home

# Codex cuts a result near 12 KB, and Claude Code moves one of 25,000 tokens to a file.
_BUDGETS = {"claude": 24_000}
_BUDGET = 10_000
_CARD_SECONDS = 600


class Seat:
    session: Session

    def __init__(self, host: str | None, receiver: bool) -> None:
        self._host, self._receiver = host, receiver
        self._stack = contextlib.AsyncExitStack()
        self._bell, self._claims = bell.Bell(), Claims()
        self._jobs: set[Job] = set()
        self._children: set[str] = set()  # the comms calls that a subagent has begun
        self._hooked = self._attended = False
        self._title = ""
        self._waiter: asyncio.Future[Answer] | None = None  # Claude Code's waking hook
        self._queueable = False  # whether Codex would start a queued turn now
        self._ringing = asyncio.Lock()

    async def open(self, hello: dict[str, Any], home: Home) -> None:
        approve = self._approve if self._receiver else None
        self.session = await self._stack.enter_async_context(attach(hello, home, approve))
        self._tools = Toolbox(self.session, True, _BUDGETS.get(self._host or "", _BUDGET))
        if self._host and self._receiver:
            self._stack.callback(asyncio.create_task(self._follow()).cancel)

    async def close(self) -> None:
        """Its cards are void and its claims return to the queue."""
        self._dismiss_waiter()
        await self._stack.aclose()
        for job in self._jobs:
            job.cancel()

    # Tool calls

    def begin(self, name: str, arguments: Mapping[str, Any], call: str, can_ask: bool) -> Job:
        self._jobs.add(job := Job(call, can_ask, self._work(name, arguments, call)))
        return job

    def park(self, job: Job) -> None:
        """Its card is with the client. One that is never answered must not hold up the next."""
        token = job.token

        def expire() -> None:
            if self.asking(token):
                self.abort(job)

        asyncio.get_running_loop().call_later(_CARD_SECONDS, expire)

    def asking(self, token: str) -> Job | None:
        return next((job for job in self._jobs if token and job.token == token), None)

    def finish(self, job: Job, result: ToolResult) -> None:
        self._jobs.discard(job)
        if self._hooked and job.call:
            self._claims.returned(job.call, result.claimed)
        else:  # a client without hooks says nothing more about a result
            self._tell("admit", result.claimed)

    def abort(self, job: Job) -> None:
        self._jobs.discard(job)
        self._tell("release", job.cancel(), unseen=True)
        if self._hooked and job.call not in self._claims.detached:
            self.session.pulse(False)  # Esc, of which Claude Code says nothing else

    async def _work(self, name: str, arguments: Mapping[str, Any], call: str) -> ToolResult:
        if name == INBOX.name and call in self._children:
            return ToolResult("No messages: this session's mail is for its main agent.")
        result = await self._tools.call(name, arguments)
        if name == INBOX.name:
            self._bell.reset()
        return result

    async def _approve(self, card: Card) -> bool:
        job = Job.current.get()
        yes = await job.ask(card)
        if yes is None and not (self._attended and job.can_ask):
            # Nobody said No. This voids the card, so the False below counts for nothing.
            with contextlib.suppress(CommsError):
                await self.session.link.call("decide", request=card.id, answer="later")
        return yes is True

    def _tell(self, op: str, ids: list[str], **args: Any) -> None:
        if ids and not self.session.link.calls.fatal:
            self.session.link.begin(op, {"ids": ids, **args})

    # Turns

    async def on_event(self, event: Event) -> Answer:
        self._hooked, self._attended = True, event.attended
        if event.child:
            if event.name == "PreToolUse" and event.tool.startswith("comms_"):
                self._children.add(event.call)
                self._claims.detached.add(event.call)
            return {}
        await self._name(event.title)
        match event.name:
            case "UserPromptSubmit":
                return await self._prompted(event.prompt)
            case "PreToolUse":
                self._model_acted()
                self.session.pulse(True, event.tool)
            case "PostToolUse" | "PostToolUseFailure":
                self._claims.recorded(event.call)
                if any(job.call == event.call for job in self._jobs):
                    self._claims.detached.add(event.call)  # Claude Code moved it to the background
                self.session.pulse(True)
                state = await self._state()
                return self._answer(event.name, state, self._bell.notice(state))
            case "Stop":
                return await self._stopped()
            case "Interrupt" | "StopFailure" | "Notification":
                self._end_turn()
                self.session.pulse(False)
        return {}

    async def _name(self, title: str) -> None:
        if title.strip() and title != self._title and self._receiver:
            self._title = title
            with contextlib.suppress(CommsError):  # a title need not be fit for a name
                await self.session.rename(title)

    async def _prompted(self, prompt: str) -> Answer:
        self._end_turn()
        self._queueable = False
        if bell.is_human(prompt) and self.session.approve:
            await self.session.human_input()
        if bell.is_human(prompt):
            self._bell.reset()
        state = await self._state()
        if bell.is_bell(prompt) and not state.ready:
            # Codex keeps a wake queued, while the mail may be taken, cancelled or paused.
            self._queueable = True
            return {"decision": "block", "reason": "comms: that mail no longer waits."}
        self.session.pulse(True)
        return self._answer("UserPromptSubmit", state, self._bell.notice(state))

    async def _stopped(self) -> Answer:
        self._model_acted()
        self._end_turn()
        # Claude Code shows a blocked stop as a problem, so there the waking hook goes on instead.
        blocks = self._receiver and not (self._host == "claude" and self._attended)
        self._queueable = self._host == "codex"
        state = await self._state()
        answer = self._answer("Stop", state, None)
        if blocks and (words := self._bell.wake(state)):
            self._queueable = False
            return {**answer, "decision": "block", "reason": words}
        self.session.pulse(False)
        return answer

    def _model_acted(self) -> None:
        for batch in self._claims.seen():
            self._tell("admit", batch)

    def _end_turn(self) -> None:
        for job in list(self._jobs):
            if job.token and job.call not in self._claims.detached:
                self.abort(job)  # its card went with the turn
        self._tell("release", self._claims.dropped())

    def _answer(self, event: str, state: SessionState, words: str | None) -> Answer:
        answer: Answer = {}
        if words:
            answer["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": words}
        if warning := self._bell.warning(state):
            answer["systemMessage"] = warning
        return answer

    async def _state(self) -> SessionState:
        state = (await self.session.status()).session
        assert state
        return state

    # Waking

    async def wait(self, event: Event) -> Answer:
        """Hold Claude Code's waking hook until there is mail, or a newer one takes its place.

        It is let go during a turn too, since Esc ends one with no hook; the host keeps the wake
        until the running tool has ended.
        """
        if not self._waiter and not self._hooked:
            self.session.pulse(False)
        self._dismiss_waiter()
        waiter = self._waiter = asyncio.Future[Answer]()
        try:
            if not self._hooked:  # SessionStart's other hook ran before this server was up
                await self._name(event.title)
            await self._ring()
            return await waiter
        finally:
            waiter.cancel()

    def _dismiss_waiter(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result({})

    async def _follow(self) -> None:
        with contextlib.suppress(CommsError):  # the next tool call gives the cause
            async for status in self.session.watch():
                assert status.session
                self._bell.follow(status.session)
                if status.session.ready:
                    await self._ring()

    async def _ring(self) -> None:
        async with self._ringing:
            try:
                state = await self._state()
                if self._waiter and not self._waiter.done():
                    if words := self._bell.wake(state):
                        self._waiter.set_result({"wake": words})
                elif self._queueable and (words := self._bell.wake(state)):
                    queue = "queue", "--thread", self.session.id, "--message", words
                    await asyncio.to_thread(run_host, "codex", *queue)
                    self._queueable = False
            except CommsError as error:
                logging.getLogger("comms").warning("No wake, so the mail waits: %s", error)
