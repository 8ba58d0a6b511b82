"""One of a host's conversations inside an MCP server, followed turn by turn.

MCP cannot hand a model a message. So the model is told that mail waits, in a hook's answer while
it works and by a wake while it is idle, and it takes the mail with comms_inbox. The hooks also
show when a result has reached the model, which is when its mail is admitted (calls.py).
"""

import asyncio
import contextlib
import os
import time
from typing import Any

from comms.agent import bearings, edits, wording
from comms.agent.tools import INBOX, Toolbox
from comms.client.session import Session, attach
from comms.hosts import events
from comms.hosts.description import Description
from comms.hosts.dialect import Dialect
from comms.hosts.due import Due
from comms.hosts.events import Event, HookAnswer
from comms.hosts.mcp import notices
from comms.hosts.mcp.any_client import ANY_CLIENT
from comms.hosts.mcp.calls import NOT_FOR_SUBAGENTS, Calls
from comms.hosts.mcp.dialog import Job
from comms.hosts.mcp.listing import Listing
from comms.hosts.mcp.shown import Draw, Shown
from comms.hosts.mcp.waker import Waker
from comms.protocol.errors import CommsError
from comms.protocol.operations.turns import EndTurn, StartTurn
from comms.protocol.records import SessionState
from comms.system import processes
from comms.system.home import Home


class Conversation:
    session: Session

    def __init__(
        self,
        host: Description,
        dialect: Dialect,
        native: str,
        receiver: bool,
        draw: Draw,
        listing: Listing,
        due: Due | None,
    ) -> None:
        """A worker's host is not the `receiver`: its supervisor is, and reports its turns."""
        self.in_turn = False
        self.spoken_to_at = 0.0  # by its person
        self.window = 0  # the process that shows it, if a host with many says which
        self._host, self._dialect, self._receiver = host, dialect, receiver
        self._stack = contextlib.AsyncExitStack()
        self._notices = notices.Notices()
        self._shown = Shown(draw if receiver else None)
        self.calls = Calls(self._notices, self._shown)
        self.wakes = receiver and host.wake != "none" and dialect.may_wake()
        self._by_request = self.wakes and host.wake == "request"
        self._waker = Waker(self._by_request, dialect, native, self._notices, listing)
        self._due = due
        self._compacted = False  # since the model was last told anything
        self._latest: SessionState | None = None
        self._title = self._turn_of = ""
        self._delegations = 0  # running tools whose subagent's events are not marked as such

    async def open(self, hello: dict[str, Any], home: Home) -> None:
        approve = self.calls.approve if self._receiver else None
        self.session = await self._stack.enter_async_context(attach(hello, home, approve))
        self.calls.session = self._waker.session = self.session
        self.calls.toolbox = Toolbox(self.session, True, self._host.budget)
        if self._receiver and self._host is not ANY_CLIENT:
            for helper in (self._follow(), self._waker.run()):
                self._stack.callback(asyncio.create_task(helper).cancel)

    async def close(self) -> None:
        """Its cards are void and its claims return to the queue."""
        self._waker.dismiss_hook()
        await self._stack.aclose()
        self.calls.cancel_all()
        if self._due:
            self._due.set(False)

    def cancelled(self, job: Job) -> None:
        """The client gave up on a call. In some hosts that is the only sign of Esc."""
        self.calls.abort(job)
        if self.calls.hooked and not self.calls.in_background(job):
            self._interrupted()

    async def wait(self, event: Event) -> HookAnswer:
        """Hold the waiting hook."""
        if not self._receiver:
            return HookAnswer()
        if not self.calls.hooked:  # the start's other hook ran before this server was up
            self.session.pulse(False)
            await self._take_name(event.title)
        return HookAnswer(wake=await self._waker.hold_hook())

    async def on_event(self, event: Event) -> HookAnswer:
        self.calls.hooked = True
        self.calls.attended = event.attended
        try:
            return await self._answer(event)
        finally:
            self._mark_due()

    async def _answer(self, event: Event) -> HookAnswer:
        if self._is_of_subagent(event):
            return await self._of_subagent(event)
        await self._take_name(event.title)
        if event.model:
            self.session.workers.model = event.model
        match event.name:
            case events.STARTED if event.compacted:
                return HookAnswer(context=await bearings.after_compaction(self.session))
            case events.COMPACTED:
                self._compacted = True
            case events.STARTED if self._host.listed_from_start and not self.in_turn:
                self._rest()
            case events.PROMPTED:
                return await self._prompted(event.prompt)
            case events.BEFORE_TOOL:
                self.calls.model_acted()
                self._working(event.tool)
                return await self._before_writing(event)
            case events.AFTER_TOOL | events.TOOL_FAILED:
                if not event.tool.startswith("comms_"):  # most have no hook before them
                    self.calls.model_acted()
                self.calls.recorded(event.call)
                self._working()
                return await self._in_passing(await self._state(), event.name)
            case events.STOPPING:
                return await self._stopping()
            case events.INTERRUPTED | events.TURN_FAILED | events.IDLE:
                self.calls.turn_over()
                self._interrupted()
                if event.name == events.IDLE:
                    self._rest()
        return HookAnswer()

    def _is_unseen(self) -> bool:
        """Its window has closed during this turn, which goes on. Then mail waits for a resume."""
        return bool(self.window) and not processes.current().read(self.window)

    def _mark_due(self) -> None:
        """Say whether the report after an ordinary tool would change anything."""
        if self._due:
            news = self._latest is not None and self._notices.is_news(self._latest)
            self._due.set(news or self.calls.await_admission)

    def _rest(self) -> None:
        """The host is idle. Mail that came a moment ago found it busy, so look again."""
        self.session.pulse(False)
        self._waker.idle = not self._is_unseen()
        self._waker.look()

    def _is_of_subagent(self, event: Event) -> bool:
        if event.name not in events.OF_TOOLS:
            self._delegations = 0  # Esc ends such a tool with no event
        elif event.delegates:
            step = 1 if event.name == events.BEFORE_TOOL else -1
            self._delegations = max(0, self._delegations + step)
            return False
        return event.child or self._delegations > 0

    async def _of_subagent(self, event: Event) -> HookAnswer:
        """It shares the session, but its steps are not the main agent's."""
        if event.name != events.BEFORE_TOOL:
            return HookAnswer()
        if event.tool == INBOX.name and self._dialect.calls_by_name:  # not told from the main one
            return HookAnswer(block=NOT_FOR_SUBAGENTS)
        if event.tool.startswith("comms_"):
            self.calls.subagent_calls(event.call)
        return await self._before_writing(event)

    async def _before_writing(self, event: Event) -> HookAnswer:
        return HookAnswer(block=await edits.warning(self.session, event.writes))

    async def _take_name(self, title: str) -> None:
        if title.strip() and title != self._title and self._receiver:
            self._title = title
            with contextlib.suppress(CommsError):  # a title need not be fit for a name
                await self.session.rename(title)

    async def _prompted(self, prompt: str) -> HookAnswer:
        """Wakes come as prompts too, and are no sign of a person."""
        if self._dialect.abandons_calls:
            self.calls.abandoned()
        self.calls.turn_over()
        self._waker.idle = False
        is_notice = notices.is_notice(prompt)
        is_ours = is_notice or wording.is_reminder(prompt)
        if not (is_ours or self._dialect.is_machine_prompt(prompt)):
            if self.session.approve:
                await self.session.human_input()
            self._notices.reset()
            self.spoken_to_at = time.monotonic()
            if self._is_unseen():
                self.window = 0  # another has taken it over
        state = await self._state()
        if is_notice and not state.waking:
            # A host keeps a wake queued, while the mail may be taken, cancelled or paused.
            self._waker.idle = True
            return HookAnswer(block="comms: that mail no longer waits.")
        self._working()
        return await self._in_passing(state, events.PROMPTED)

    async def _in_passing(self, state: SessionState, event: str) -> HookAnswer:
        """The answer in a turn that runs anyway."""
        if self._is_unseen():
            return HookAnswer()
        shown = await self._news(state) if self._dialect.shows(event) else ""
        words = [self._notices.notice(state)]
        if self._compacted:
            self._compacted = False
            words.append(await bearings.after_compaction(self.session))
        return HookAnswer(context="\n".join(filter(None, words)), shown=shown)

    async def _stopping(self) -> HookAnswer:
        """The model goes on if there is new mail, or else an ask that it has not answered."""
        self.calls.model_acted()
        self.calls.turn_over()
        state = await self._state()
        shown = await self._news(state)
        blocks = self._receiver and self._dialect.may_block_stop(self.calls.attended)
        blocks = blocks and not self._is_unseen()
        if blocks and (words := self._notices.wake(state)):
            return HookAnswer(block=words, shown=shown)
        # No hook waits in a run that has no person.
        wakes = self._by_request or (self._host.wake == "hook" and self.calls.attended)
        reminder = await self._end_turn(can_remind=blocks or wakes)
        if reminder and blocks:
            return HookAnswer(block=reminder, shown=shown)
        self.in_turn = False
        self._waker.reminder = reminder or ""
        self._rest()
        return HookAnswer(shown=shown)

    async def _end_turn(self, can_remind: bool) -> str | None:
        if not self._receiver:
            return None
        with contextlib.suppress(CommsError):  # an asker then waits for its timeout
            return await self.session.turn_ended(can_remind=can_remind)
        return None

    def _working(self, tool: str | None = None) -> None:
        # A Yes on the card after /clear makes it another session in the middle of a turn.
        if self._receiver and not (self.in_turn and self._turn_of == self.session.id):
            self.session.link.tell(StartTurn())
        self.in_turn, self._turn_of = True, self.session.id
        self.session.pulse(True, tool)

    def _interrupted(self) -> None:
        if self._receiver and self.in_turn:
            self.session.link.tell(EndTurn(key=os.urandom(8).hex(), interrupted=True))
        self.in_turn = False
        self.session.pulse(False)

    async def _news(self, state: SessionState) -> str:
        """For the person: the messages that have passed, and why others do not come in."""
        parts = await self._shown.take(self.session), self._notices.warning(state)
        return "\n".join(filter(None, parts))

    async def _state(self) -> SessionState:
        state = (await self.session.status()).session
        assert state
        return state

    async def _follow(self) -> None:
        with contextlib.suppress(CommsError):  # the next tool call gives the cause
            async for status in self.session.watch():
                assert status.session
                self._notices.follow(status.session)
                self._latest = status.session
                self._mark_due()
                if status.session.waking:
                    self._waker.look()
