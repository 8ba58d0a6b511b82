"""The messages of a generation: its assignment, directions on the way, and its result."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from comms.protocol.errors import CommsError

from ..mail.messages import BARE, Row, Stub, find_stub, new_handle
from ..store.database import pack_words
from .runs import Run

if TYPE_CHECKING:
    from ..core import Core


def assign(core: Core, run: Run, text: str) -> None:
    _post(core, run.assignment, run.parent, run.id, run.subject, text)


def steer(core: Core, run: Run, message_id: str, subject: str, text: str) -> Row:
    return _post(core, message_id, run.parent, run.id, subject, text, _assignment(core, run))


def answer(core: Core, run: Run, text: str, refs: Sequence[str]) -> Row:
    """A full mailbox does not refuse this: a result is never dropped."""
    message_id = f"m-{time.time_ns() // 1_000_000:011x}{os.urandom(4).hex()}"
    subject = f"{run.outcome} ({run.id}, generation {run.generation}): {run.subject}"[:200]
    request = _assignment(core, run)
    return _post(core, message_id, run.id, run.parent, subject, text, request, refs, reply=True)


def withdrawn(core: Core, run: Run) -> bool:
    """Whether the assignment was cancelled, or is held by a revoke."""
    request = _assignment(core, run)
    return request is None or request.state in ("cancelled", "held")


def drop_unread(core: Core, run: Run) -> int:
    """Keep what was meant for this generation from the next. Returns how many directions."""
    if not (request := _assignment(core, run)):
        return 0
    if supervisor := core.directory.sessions[run.id].receiver:
        core.mailbox.release(supervisor, lambda claim: True, unseen=True)
    query = f"{BARE} WHERE exchange = ? AND recipient = ? AND state IN ('stored', 'held')"
    rows = list(map(Row._make, core.store.read(query, (request.exchange, run.id))))
    for row in rows:
        core.mailbox.cancel(row._replace(offers=0))  # an offer to a dead supervisor reached nobody
    return sum(row.id != run.assignment for row in rows)


def check_contact(core: Core, run: Run) -> None:
    sides = (run.parent, run.id), (run.id, run.parent)
    if any(core.contacts.stance(*side) != "open" for side in sides):
        cause = f"The contact between {run.id} and its parent was revoked."
        raise CommsError("APPROVAL_REQUIRED", cause, f"A person runs comms approve {run.id}.")


def _assignment(core: Core, run: Run) -> Stub | None:
    return find_stub(core.store, "id", run.assignment)


def _post(
    core: Core,
    message_id: str,
    sender: str,
    recipient: str,
    subject: str,
    text: str,
    earlier: Stub | None = None,
    refs: Sequence[str] = (),
    reply: bool = False,
) -> Row:
    seq, now = core.mailbox.last_seq + 1, time.time()
    held = core.contacts.stance(recipient, sender) != "open"
    row = Row(
        seq=seq,
        id=message_id,
        exchange=earlier.exchange if earlier else seq,
        sender=sender,
        recipient=recipient,
        addressed=recipient,
        handle=new_handle(seq),
        reply_to=earlier.id if earlier and reply else None,
        corrects=None,
        context_lost=earlier.pruned if earlier and reply else 0,
        automatic=int(reply),
        ask=0,
        size=len("".join([text, *refs]).encode()),
        state="held" if held else "stored",
        offers=0,
        taken_by=None,
        stored_at=now,
        held_at=now if held else None,
        offered_at=None,
        ended_at=None,
        subject=subject,
        refs=pack_words(refs),
        text=text,
    )
    core.mailbox.put(row, awaited=reply)  # a result may be reserved before anyone takes it
    return row
