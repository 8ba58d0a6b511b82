"""Show a session's approval cards to its human: one at a time, and only while they matter."""

import asyncio
from collections.abc import Awaitable, Callable

from comms.client.calls import Call
from comms.client.link import Link, OnProgress
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Ping
from comms.protocol.operations.consent import Decide
from comms.protocol.records import Card

Approve = Callable[[Card], Awaitable[bool]]


class Approvals:
    def __init__(self, link: Link, approve: Approve) -> None:
        self._link, self._approve = link, approve
        self._screen = asyncio.Lock()

    async def wait(self, call: Call, on_progress: OnProgress | None = None) -> Call:
        """Wait for a send or ask, showing any card that it needs on the way.

        If the `approve` callback fails, its error is raised here, and the call is abandoned.
        """
        showing: dict[str, asyncio.Task[None]] = {}
        started: list[asyncio.Task[None]] = []

        async def show(card: Card) -> None:
            try:
                await self._show(card, call)
            except (Exception, asyncio.CancelledError) as failure:
                if showing.get(card.id) is asyncio.current_task():  # else it was withdrawn
                    self._link.fail_wait(call, failure)

        def follow(call: Call) -> None:
            for card_id in list(showing):
                if not call.card or call.card.id != card_id:
                    showing.pop(card_id).cancel()
            if call.card and call.card.id not in showing:
                task = showing[call.card.id] = asyncio.create_task(show(call.card))
                started.append(task)

        def report(call: Call) -> None:
            follow(call)
            if on_progress:
                on_progress(call)

        try:
            follow(call)
            return await self._link.wait(call, report)
        finally:
            while showing:
                showing.popitem()[1].cancel()
            if started:
                await asyncio.wait(started)

    async def _show(self, card: Card, call: Call) -> None:
        async with self._screen:
            # The card before this one may have answered both.
            await self._link.request(Ping())
            if not call.card or call.card.id != card.id:
                return
            yes = await self._approve(card) is True
            decision = Decide(request=card.id, answer="yes" if yes else "no", human=True)
            try:
                await self._link.request(decision)
            except CommsError as error:
                if error.code != "CARD_VOID":
                    raise
