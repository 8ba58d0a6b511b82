"""What `approve` does, at the command line and as a slash command."""

import os
from collections.abc import Awaitable, Callable

from comms.client.session import Session
from comms.protocol import durations
from comms.protocol.errors import CommsError

GRANT_DEFAULT = "8h"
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
        place = None if folder is None else os.path.expanduser(folder) or "."
        if grant := await session.grant(seconds, folder=place, scope=scope):
            await say(f"Granted for {length or GRANT_DEFAULT} as {grant.id}.")
        return [grant is not None]
    if peer:
        if yes := await session.pair(peer):
            await say(f"{peer} is an approved contact.")
        return [yes]
    return await walk(session, say)


async def walk(session: Session, say: Say) -> list[bool]:
    """Show each request of the home once."""
    answers, shown = [], set()
    # Each answer may settle other requests, so the list is fetched anew.
    while card := next((c for c in await session.requests(human=True) if c.id not in shown), None):
        shown.add(card.id)
        try:
            answers.append(await session.decide(card))
        except CommsError as error:
            if error.code != "CARD_VOID":
                raise
            await say(error.message)
    await say("No more requests wait." if shown else "No requests wait.")
    return answers
