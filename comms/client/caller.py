"""What a session, its workers and its tasks all need: a connection, and its person's cards."""

import asyncio
from collections.abc import Iterable, Sequence

from comms.client.approvals import Approvals, Approve
from comms.client.calls import Call
from comms.client.link import Link, OnProgress, R
from comms.protocol.fields import Approval
from comms.protocol.operations import Operation
from comms.protocol.operations.mail import Admit, Release


class Caller:
    """The base of `Session`. Parts of a session take this, and so need not import the whole."""

    def __init__(self, link: Link, approve: Approve | None) -> None:
        welcome = link.calls.welcome
        assert welcome
        self.link = link
        self.approve = None if welcome.marked else approve
        self._approvals = self.approve and Approvals(link, self.approve)

    @property
    def id(self) -> str:
        """As the broker last said: it changes if a person has this session continue another."""
        state = self.link.calls.welcome and self.link.calls.welcome.status.session
        return state.id if state else ""

    @property
    def name(self) -> str:
        state = self.link.calls.welcome and self.link.calls.welcome.status.session
        return state.name if state else ""

    @name.setter
    def name(self, name: str) -> None:
        if state := self.link.calls.welcome and self.link.calls.welcome.status.session:
            state.name = name

    async def admit(self, ids: Iterable[str]) -> None:
        """Count claimed messages as read."""
        await self.link.request(Admit(ids=list(ids)))

    async def release(self, ids: Iterable[str], *, unseen: bool = False) -> None:
        """Put claimed messages back. They come again marked `redelivered`, unless `unseen`."""
        await self.link.request(Release(ids=list(ids), unseen=unseen))

    def _approval(self, wait: bool) -> Approval:
        """What a request does about a card: show it here, wait for `comms approve`, or fail."""
        if self.approve:
            return "card"
        return "wait" if wait else "none"

    async def _approved(self, request: Operation[R]) -> R:
        """Make a request that may need a card."""
        return request.read((await self._wait(self.link.start(request))).result())

    async def _wait(self, call: Call, on_progress: OnProgress | None = None) -> Call:
        """Wait for a call to end, showing any card that it needs."""
        await self.link.wait(call, on_progress, or_card=bool(self._approvals))
        if self._approvals and not call.done:
            await self._approvals.wait(call, on_progress)
        return call

    async def _wait_all(self, calls: Sequence[Call], on_progress: OnProgress | None = None) -> None:
        """If one wait fails all are abandoned, and replies that had come go to ordinary intake."""
        waits = []
        try:
            if len(calls) == 1:
                await self._wait(calls[0], on_progress)
            else:
                # Not a TaskGroup, which would wrap a callback's own error in a group.
                waits = [asyncio.create_task(self._wait(call, on_progress)) for call in calls]
                await asyncio.gather(*waits)
        except BaseException:
            for call in calls:
                self.link.abandon(call)
            for wait in waits:
                wait.cancel()
            await asyncio.gather(*waits, return_exceptions=True)
            raise
