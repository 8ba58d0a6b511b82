"""What `approve` does, at the command line and as a slash command."""

import asyncio
import os
from collections.abc import Awaitable, Callable

from comms.client.session import Session
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.records import Card

GRANT_DEFAULT = "8h"
_REACTION_SECONDS = 0.7
Say = Callable[[str], Awaitable[None]]


async def approve(
    session: Session,
    say: Say,
    peer: str | None,
    folder: str | None,
    scope: str | None,
    length: str | None,
) -> list[bool]:
    """Pair with a peer, make a grant, or walk through the requests. Returns the answers."""
    granting = folder is not None or scope is not None
    if (granting and peer) or (length and not granting):
        cause = "Approve a peer, or else a --folder or --scope --for a while."
        raise CommsError("USAGE", cause, "For example: approve --folder . --for 8h")
    if not session.approve:
        raise CommsError("HUMAN_REQUIRED", "Only a person can approve.")
    if granting:
        seconds = durations.seconds(length or GRANT_DEFAULT)
        if folder is not None:
            folder = os.path.expanduser(folder) or "."
        if grant := await session.grant(seconds, folder=folder, scope=scope):
            await say(f"Granted for {length or GRANT_DEFAULT} as {grant.id}.")
        return [grant is not None]
    if peer:
        if yes := await session.pair(peer):
            await say(f"{peer} is an approved contact.")
        return [yes]
    return await walk(session, say)


async def walk(session: Session, say: Say) -> list[bool]:
    """Show each request of the home once."""
    answers: list[bool] = []
    shown: set[str] = set()
    while card := await _next_card(session, shown):
        shown.add(card.id)
        try:
            answers.append(await session.decide(card))
        except CommsError as error:
            if error.code != "CARD_VOID":
                raise
            await say(error.message)
            # A key that was on its way to the card that has gone must not answer the next one.
            await asyncio.sleep(_REACTION_SECONDS)
    await say("No more requests wait." if shown else "No requests wait.")
    return answers


async def _next_card(session: Session, shown: set[str]) -> Card | None:
    """Each answer may settle other requests, so the list is fetched anew."""
    for card in await session.requests(human=True):
        if card.id not in shown:
            return card
    return None
