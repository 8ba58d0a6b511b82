"""How mail gets into Pi's model, and when it counts as admitted.

Mail travels in a parcel: a batch or a tool result in Pi's history, under a key of its own. Being in
the history proves nothing, since Esc, an error or a kill can come before the model's request. So a
parcel's mail stays claimed until a provider has accepted a request that held it. If the run ends
first, the mail goes back to the queue, and the extension hides that parcel from the model for good.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from comms.agent import wording
from comms.agent.tools import take_batch
from comms.client.session import Session
from comms.hosts.extension.pipe import Pipe
from comms.protocol import intake
from comms.protocol.errors import CommsError
from comms.protocol.operations.mail import Admit, Release
from comms.protocol.records import Message, SessionState
from comms.protocol.reminders import NOT_THE_USER

WITHDRAWN = (
    "[comms: this was interrupted before you read it. Do not resend; the mail comes separately.]"
)
_LOOK_SECONDS = 0.25  # Pi has no event for an emptied draft, so look again while mail is held
_GRACE_SECONDS = 2.0  # after a start or Esc, the person gets a moment to speak first
_BROKER_SECONDS = 2.0  # a silent broker may delay a turn by this much

Facts = dict[str, bool]  # what only Pi can see, as the arguments of `intake.hold`
Packed = dict[str, Any]  # for Pi: a message's `content` and `details`, or a part of the latter


@dataclass
class _Parcel:
    messages: Sequence[Message]
    backlog: int  # of a batch: how much mail waited when it was taken
    sent: bool = False  # it was in a request, so the provider may have seen it

    @property
    def ids(self) -> list[str]:
        return [message.id for message in self.messages]


class Intake:
    """`draw` gives the `details` that Pi shows for a batch."""

    def __init__(
        self, session: Session, pipe: Pipe, budget: int, draw: Callable[[Sequence[Message]], Packed]
    ) -> None:
        self.on_change: Callable[[], None] = lambda: None
        # What keeps ready mail out: of REASONS, "bounced" or "quiet".
        self.obstacle: str | None = None
        self._session, self._pipe, self._draw = session, pipe, draw
        self._budget = budget
        self._parcels: dict[str, _Parcel] = {}
        self._state: SessionState | None = None
        self._changed = asyncio.Event()
        self._quiet_until = time.monotonic() + _GRACE_SECONDS
        # Mail whose run was stopped or failed. Waking for it again would undo the Esc, or spin.
        self._bounced = 0

    def update(self, state: SessionState) -> None:
        self._state = state
        self._bounced = min(self._bounced, state.waiting - state.held)
        self._changed.set()

    def person_spoke(self) -> None:
        self._bounced = 0
        self._changed.set()

    def wrap(self, messages: Sequence[Message], backlog: int = 0) -> Packed:
        """Keep these claimed as one parcel. Returns what marks it in Pi's history."""
        key = os.urandom(8).hex()
        self._parcels[key] = _Parcel(messages, backlog)
        return {"parcel": key, "withdrawn": WITHDRAWN}

    async def wake_when_idle(self) -> None:
        while True:
            self._changed.clear()
            with contextlib.suppress(CommsError):
                obstacle = await self._wake()
                if obstacle != self.obstacle:
                    self.obstacle = obstacle
                    self.on_change()
            with contextlib.suppress(TimeoutError):
                looking = self.obstacle in intake.REASONS
                async with asyncio.timeout(_LOOK_SECONDS if looking else None):
                    await self._changed.wait()

    async def at_boundary(self, facts: Facts, last: bool) -> Packed | None:
        """The batch to add after a step, if there is one. After the `last`, it prolongs the run."""
        if intake.hold(**{**facts, "busy": False}):
            return None
        try:
            async with asyncio.timeout(_BROKER_SECONDS):
                state = (await self._session.status()).session
            if last and not (state and state.waking):
                return None
            return await self._take()
        except (CommsError, TimeoutError):
            return None

    async def with_prompt(self) -> Packed | None:
        """Quiet mail, for a run that the person starts. That may have no step after its first."""
        if not (self._state and self._state.ready) or self._state.waking:
            return None
        try:
            async with asyncio.timeout(_BROKER_SECONDS):
                return await self._take()
        except (CommsError, TimeoutError):
            return None

    async def end_turn(self, can_remind: bool) -> str | None:
        """The model has stopped. Gives the words to go on with, if it left an ask unanswered."""
        try:
            async with asyncio.timeout(_BROKER_SECONDS):
                return await self._session.turn_ended(can_remind=can_remind)
        except (CommsError, TimeoutError):
            return None

    async def sending(self, keys: list[str]) -> list[str]:
        """Which of these unread parcels may be in the request that Pi is about to send."""
        if not any(key in self._parcels for key in keys):
            return []
        # A reply can lie in the history for as long as a sibling tool runs.
        revoked = set()
        with contextlib.suppress(CommsError, TimeoutError):
            async with asyncio.timeout(_BROKER_SECONDS):
                revoked = {peer.id for peer in await self._session.peers() if peer.revoked}
        paused = self._state and self._state.paused
        for key in filter(self._parcels.__contains__, keys):
            if paused or any(m.sender.id in revoked for m in self._parcels[key].messages):
                self._release(key)
            else:
                self._parcels[key].sent = True
        return [key for key in keys if key in self._parcels]

    async def read(self, keys: list[str]) -> None:
        """A provider accepted a request with these parcels. Together they count as one batch."""
        parcels = [self._parcels.pop(key) for key in keys if key in self._parcels]
        self._session.link.tell(Admit(ids=[each for parcel in parcels for each in parcel.ids]))

    def settled(self, aborted: bool) -> None:
        """The run is over, so what its model has not read goes back."""
        for key, parcel in list(self._parcels.items()):
            self._bounced += parcel.backlog
            self._release(key)
        if aborted:
            self._quiet_until = time.monotonic() + _GRACE_SECONDS
        self._changed.set()

    async def _wake(self) -> str | None:
        """Start a run with the waiting mail, or say what is in the way."""
        if not (self._state and self._state.ready):
            return None
        if not self._state.waking:
            return "quiet"
        facts = await self._pipe.ask("look")
        # Only now, because Pi may be idle through a run that failed while it was being asked.
        if self._bounced and self._state.ready <= self._bounced:
            return "bounced"
        facts["human_input"] |= time.monotonic() < self._quiet_until
        if reason := intake.hold(**facts):
            return reason
        # Pi looks once more as it starts the run, in case the person has just begun to type.
        if (batch := await self._take()) and not await self._pipe.ask("wake", **batch):
            self._release(batch["details"]["parcel"])
            return "human_input"
        return None

    async def _take(self) -> Packed | None:
        messages, more = await take_batch(self._session, self._budget)
        if not messages:
            return None
        self._bounced = 0
        details = {**self._draw(messages), **self.wrap(messages, len(messages) + more)}
        text = wording.batch(messages, self._budget - len(NOT_THE_USER) - 1)
        return {"content": f"{NOT_THE_USER}\n{text}", "details": details}

    def _release(self, key: str) -> None:
        if parcel := self._parcels.pop(key, None):
            self._session.link.tell(Release(ids=parcel.ids, unseen=not parcel.sent))
