"""Show a session's approval cards to its human: one at a time, and only while they matter."""

import asyncio
from collections.abc import Awaitable, Callable

from comms.client.calls import Call
from comms.client.link import Link
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

Approve = Callable[[Card], Awaitable[bool]]


class Approvals:
    def __init__(self, link: Link, approve: Approve) -> None:
        self._link, self._approve = link, approve
        self._screen = asyncio.Lock()

    async def wait(self, call: Call, on_progress: Callable[[Call], None] | None = None) -> Call:
        """Wait for a send or ask, showing any card that it needs on the way."""
        owner = asyncio.current_task()
        assert owner
        shown: dict[str, asyncio.Task[None]] = {}
        failures: list[Exception] = []

        async def show(card: Card) -> None:
            try:
                await self._show(card, call)
            except Exception as error:
                failures.append(error)
                if not call.done:
                    owner.cancel()

        def follow(call: Call) -> None:
            for card_id, task in shown.items():
                if not call.card or call.card.id != card_id:
                    task.cancel()
            if call.card and call.card.id not in shown:
                shown[call.card.id] = asyncio.create_task(show(call.card))
            if on_progress:
                on_progress(call)

        try:
            follow(call)
            return await self._link.wait(call, follow)
        except asyncio.CancelledError:
            if failures and owner.uncancel() == 0:
                raise failures[0] from None  # the callback's own error, in its caller
            raise
        finally:
            for task in shown.values():
                task.cancel()
            if shown:
                await asyncio.wait(shown.values())

    async def _show(self, card: Card, call: Call) -> None:
        async with self._screen:
            # The card before this one may have answered both.
            await self._link.call("ping")
            if not call.card or call.card.id != card.id:
                return
            answer = "yes" if await self._approve(card) is True else "no"
            try:
                await self._link.call("decide", request=card.id, answer=answer, human=True)
            except CommsError as error:
                if error.code != "CARD_VOID":
                    raise
