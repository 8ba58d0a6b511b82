"""Showing a request's card only for as long as the request stands.

The same request can be on several screens at once: in `comms approve`, in the hub, at its sender.
When one of them answers, or the sender gives up, the others take their cards down.
"""

import asyncio
from collections.abc import Coroutine

from comms.client.link import Link
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Watch
from comms.protocol.operations.consent import ListRequests


async def while_it_stands(
    link: Link, request_id: str, asking: Coroutine[object, object, bool]
) -> bool:
    """The person's answer. If the request goes first, `asking` is cancelled: CARD_VOID."""
    answer = asyncio.create_task(asking)
    gone = asyncio.create_task(_until_gone(link, request_id))
    try:
        await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
    finally:
        answer.cancel()
        gone.cancel()
        await asyncio.wait([answer, gone])  # the screen is put back before anyone goes on
    failure = None if gone.cancelled() else gone.exception()
    if not answer.cancelled():
        return answer.result()
    cause = "That request was answered or withdrawn meanwhile, or it has changed."
    raise failure or CommsError("CARD_VOID", cause)


async def _until_gone(link: Link, request_id: str) -> None:
    revision = None
    while True:
        revision = (await link.request(Watch(after=revision, all=True))).revision
        waiting = (await link.request(ListRequests(human=True))).requests
        if all(card.id != request_id for card in waiting):
            return
        await asyncio.sleep(0.1)  # under heavy traffic, look no more often than this
