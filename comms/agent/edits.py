"""Before an agent's tool changes files: note them, and learn whether another session is at them."""

import asyncio
import contextlib
from collections.abc import Sequence

from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.operations.reservations import Writing
from comms.protocol.reservation_records import PATHS

_PATIENCE = 2.0


async def warning(session: Session, paths: Sequence[str]) -> str:
    """Why to refuse this one call, in words for the model. Empty if it may go ahead.

    Reservations are advice, so no failure and no silent broker stands in the way of a write.
    """
    if not paths:
        return ""
    with contextlib.suppress(CommsError, TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            return (await session.link.request(Writing(paths=list(paths[:PATHS])))).warning
    return ""
