"""One conversation's tool calls: their cards, and the mail in their results."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from typing import Any

from comms.agent.tools import INBOX, Toolbox, ToolResult
from comms.client.session import Session
from comms.hosts.mcp.claims import Claims
from comms.hosts.mcp.dialog import Job
from comms.hosts.mcp.notices import Notices
from comms.hosts.mcp.shown import Shown
from comms.protocol.errors import CommsError
from comms.protocol.operations.consent import Decide
from comms.protocol.operations.mail import Admit, Release
from comms.protocol.records import Card

# A client may drop a card without a word. After this long, a card makes way for other calls.
CARD_SECONDS = 600.0
NOT_FOR_SUBAGENTS = "No messages: this session's mail is for its main agent."
_LATE_YES = "The user has since approved that request. Repeat what it held back."
_LATE_NO = "The user has since declined that request. Do not retry."


class Calls:
    session: Session
    toolbox: Toolbox

    def __init__(self, notices: Notices, shown: Shown) -> None:
        self.hooked = False  # hooks report on this conversation
        self.attended = False  # and say that a person is there
        self._notices, self._shown = notices, shown
        self._claims = Claims()
        self._jobs: set[Job] = set()
        self._of_subagents: set[str] = set()

    # From the client's requests

    def begin(
        self, name: str, arguments: Mapping[str, Any], call: str, subagent: bool, can_ask: bool
    ) -> Job:
        subagent = subagent or call in self._of_subagents
        self._of_subagents.discard(call)
        if subagent and call:
            self._claims.detached.add(call)
        job = Job(call, can_ask, self._work(name, arguments, subagent))
        self._jobs.add(job)
        self._make_way()
        return job

    def park(self, job: Job) -> None:
        """Its card is with the client, which repeats the request once it has an answer."""
        job.due = time.monotonic() + CARD_SECONDS
        asyncio.get_running_loop().call_later(CARD_SECONDS + 0.1, self._make_way)

    async def resume(self, token: str, yes: bool | None) -> Job:
        """Answer the card that `token` names. Returns its call, to go on with."""
        job = next((job for job in self._jobs if token and job.token == token), None)
        if not job:
            raise CommsError("CARD_VOID", "That card was withdrawn, so its answer did nothing.")
        if yes is None and self.attended:
            yes = False
        late, card = job.made_way, job.card
        job.answer(yes)
        if late and card and yes is not None:
            # It became a request for `comms approve`, and the person has now answered that.
            with contextlib.suppress(CommsError):
                answer = Decide(request=card.id, answer="yes" if yes else "no", human=True)
                await self.session.link.request(answer)
                job.afterword = _LATE_YES if yes else _LATE_NO
        return job

    def finish(self, job: Job, result: ToolResult) -> None:
        self._jobs.discard(job)
        if self.hooked and job.call:
            self._claims.returned(job.call, result.claimed)
        elif result.claimed:  # a client without hooks says nothing more about a result
            self.session.link.tell(Admit(ids=result.claimed))

    def abort(self, job: Job) -> None:
        self._jobs.discard(job)
        if self.hooked:
            self._shown.add_open_asks(self.session)
        if ids := job.cancel():
            self.session.link.tell(Release(ids=ids, unseen=True))

    def in_background(self, job: Job) -> bool:
        return job.call in self._claims.detached

    def cancel_all(self) -> None:
        for job in self._jobs:
            job.cancel()

    # From the host's hooks

    def subagent_calls(self, call: str) -> None:
        if call:
            self._of_subagents.add(call)

    def recorded(self, call: str) -> None:
        """The host has put this call's result into the conversation."""
        self._claims.recorded(call)
        if call and any(job.call == call for job in self._jobs):
            self._claims.detached.add(call)  # it still runs: the host moved it to the background

    @property
    def await_admission(self) -> bool:
        return self._claims.any_recorded

    def model_acted(self) -> None:
        for batch in self._claims.seen():
            self.session.link.tell(Admit(ids=batch))

    def abandoned(self) -> None:
        """The host waits for none of the calls that still run."""
        for job in list(self._jobs):
            self.abort(job)
        self._claims.detached.clear()

    def turn_over(self) -> None:
        for job in list(self._jobs):
            if job.token and not self.in_background(job):
                self.abort(job)  # its card went with the turn
        if ids := self._claims.dropped():
            self.session.link.tell(Release(ids=ids))

    # Inside a call

    async def approve(self, card: Card) -> bool:
        job = Job.current.get()
        yes = await job.ask(card)
        if yes is None and not (self.attended and job.can_ask):
            # Nobody said No. This voids the card, so the False below counts for nothing.
            with contextlib.suppress(CommsError):
                await self.session.link.request(Decide(request=card.id, answer="later"))
        return yes is True

    async def _work(self, name: str, arguments: Mapping[str, Any], subagent: bool) -> ToolResult:
        if name == INBOX.name and subagent:
            return ToolResult(NOT_FOR_SUBAGENTS)
        result = await self.toolbox.call(name, arguments)
        if name == INBOX.name:
            self._notices.reset()
        if self.hooked:
            self._shown.add(result)
        return result

    def _make_way(self) -> None:
        """Cards come one at a time, so an old one keeps its place only while it is alone."""
        for job in self._jobs:
            overdue = job.token and job.due and time.monotonic() >= job.due
            if overdue and any(other is not job and not other.made_way for other in self._jobs):
                job.make_way()
