"""One of a host's conversations inside an MCP server: its tool calls, its turns, and its wakes.

MCP cannot hand a model a message. So the model is told that mail waits, in a hook's answer while
it works and by a wake while it is idle, and it takes the mail with comms_inbox. The hooks also
show when a result has reached the model, which is when its mail is admitted.
"""

import asyncio
import contextlib
import logging
from collections.abc import Mapping
from typing import Any

from comms.agent.tools import INBOX, Toolbox, ToolResult
from comms.client.session import Session, attach
from comms.hosts import events
from comms.hosts.description import Description
from comms.hosts.dialect import Dialect
from comms.hosts.events import Answer, Event
from comms.hosts.mcp import notices
from comms.hosts.mcp.claims import Claims
from comms.hosts.mcp.dialog import Job
from comms.protocol.errors import CommsError
from comms.protocol.records import Card, SessionState
from comms.system.home import Home

_CARD_SECONDS = 600

Json = Mapping[str, Any]


class Conversation:
    session: Session

    def __init__(self, host: Description, dialect: Dialect, receiver: bool) -> None:
        self._host, self._dialect, self._receiver = host, dialect, receiver
        self._stack = contextlib.AsyncExitStack()
        self._notices, self._claims = notices.Notices(), Claims()
        self._jobs: set[Job] = set()
        self._children: set[str] = set()  # the comms calls that a subagent has begun
        self._hooked = self._attended = False
        self._title = ""
        self._waiter: asyncio.Future[Answer] | None = None  # the hook that waits for a wake
        self._queueable = False  # whether a request would start a turn now
        self._waking = asyncio.Lock()

    async def open(self, hello: dict[str, Any], home: Home) -> None:
        approve = self._approve if self._receiver else None
        self.session = await self._stack.enter_async_context(attach(hello, home, approve))
        self._tools = Toolbox(self.session, True, self._host.budget)
        if self._receiver:
            self._stack.callback(asyncio.create_task(self._follow()).cancel)

    async def close(self) -> None:
        """Its cards are void and its claims return to the queue."""
        self._dismiss_waiter()
        await self._stack.aclose()
        for job in self._jobs:
            job.cancel()

    # Tool calls

    def begin(self, name: str, arguments: Mapping[str, Any], meta: Json, can_ask: bool) -> Job:
        call = self._dialect.call_of(meta)
        subagent = self._dialect.is_subagent(meta) or call in self._children
        if subagent and call:
            self._claims.detached.add(call)
        job = Job(call, can_ask, self._work(name, arguments, subagent))
        self._jobs.add(job)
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
            self.session.pulse(False)  # Esc, for which some hosts have no hook

    async def _work(self, name: str, arguments: Mapping[str, Any], subagent: bool) -> ToolResult:
        if name == INBOX.name and subagent:
            return ToolResult("No messages: this session's mail is for its main agent.")
        result = await self._tools.call(name, arguments)
        if name == INBOX.name:
            self._notices.reset()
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
            if event.name == events.BEFORE_TOOL and event.tool.startswith("comms_") and event.call:
                self._children.add(event.call)
            return Answer()
        await self._name(event.title)
        match event.name:
            case events.PROMPTED:
                return await self._prompted(event.prompt)
            case events.BEFORE_TOOL:
                self._model_acted()
                self.session.pulse(True, event.tool)
            case events.AFTER_TOOL | events.TOOL_FAILED:
                self._claims.recorded(event.call)
                if any(job.call == event.call for job in self._jobs):
                    self._claims.detached.add(event.call)  # the host moved it to the background
                self.session.pulse(True)
                state = await self._state()
                return self._answer(state, self._notices.notice(state))
            case events.STOPPING:
                return await self._stopped()
            case events.INTERRUPTED | events.TURN_FAILED | events.IDLE:
                self._end_turn()
                self.session.pulse(False)
        return Answer()

    async def _name(self, title: str) -> None:
        if title.strip() and title != self._title and self._receiver:
            self._title = title
            with contextlib.suppress(CommsError):  # a title need not be fit for a name
                await self.session.rename(title)

    async def _prompted(self, prompt: str) -> Answer:
        self._end_turn()
        self._queueable = False
        # Wakes come through the prompt hook too.
        if not (notices.is_notice(prompt) or self._dialect.is_machine_prompt(prompt)):
            if self.session.approve:
                await self.session.human_input()
            self._notices.reset()
        state = await self._state()
        if notices.is_notice(prompt) and not state.ready:
            # A host keeps a wake queued, while the mail may be taken, cancelled or paused.
            self._queueable = self._host.wake == "request"
            return Answer(block="comms: that mail no longer waits.")
        self.session.pulse(True)
        return self._answer(state, self._notices.notice(state))

    async def _stopped(self) -> Answer:
        self._model_acted()
        self._end_turn()
        blocks = self._receiver and self._dialect.may_block_stop(self._attended)
        self._queueable = self._host.wake == "request"
        state = await self._state()
        answer = self._answer(state, None)
        if blocks and (words := self._notices.wake(state)):
            self._queueable = False
            return Answer(block=words, shown=answer.shown)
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

    def _answer(self, state: SessionState, words: str | None) -> Answer:
        return Answer(context=words or "", shown=self._notices.warning(state) or "")

    async def _state(self) -> SessionState:
        state = (await self.session.status()).session
        assert state
        return state

    # Waking

    async def wait(self, event: Event) -> Answer:
        """Hold the waiting hook until there is mail, or a newer one takes its place.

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
            await self._wake()
            return await waiter
        finally:
            waiter.cancel()

    def _dismiss_waiter(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(Answer())

    async def _follow(self) -> None:
        with contextlib.suppress(CommsError):  # the next tool call gives the cause
            async for status in self.session.watch():
                assert status.session
                self._notices.follow(status.session)
                if status.session.ready:
                    await self._wake()

    async def _wake(self) -> None:
        async with self._waking:
            try:
                state = await self._state()
                if self._waiter and not self._waiter.done():
                    if words := self._notices.wake(state):
                        self._waiter.set_result(Answer(wake=words))
                elif self._queueable and (words := self._notices.wake(state)):
                    await asyncio.to_thread(self._dialect.start_turn, self.session.id, words)
                    self._queueable = False
            except CommsError as error:
                logging.getLogger("comms").warning("No wake, so the mail waits: %s", error)
