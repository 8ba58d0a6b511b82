"""What a viewer is shown of a message.

A person sees everything. An agent sees the text of its own session's messages only, and not of
those that consent or Pause keeps from it.
"""

from comms.protocol.records import Entry

from ..consent.projection import Viewer
from ..store.database import Store
from . import observed, rows
from .rows import Row, Stub

WITHHELD_SUBJECT = "(subject withheld)"


def exists_for(viewer: Viewer, row: Row | Stub) -> bool:
    """Whether the viewer may learn of the message at all. Both its parties share one scope."""
    return viewer.sees(row.sender)


def withheld(viewer: Viewer, row: Row) -> str | None:
    """The code that stands in for a message that this viewer may not read."""
    me = viewer.me
    if viewer.human or (me and row.sender == me.id):
        return None
    if not me or row.recipient != me.id:
        return "private"
    if row.state in ("held", "cancelled"):
        return row.state
    if viewer.has_revoked(row.sender):
        return "revoked"
    return viewer.hold() if row.state == "stored" else None


def hides_subject(store: Store, viewer: Viewer, row: Row) -> bool:
    """A reply inherits its subject, so an agent's own reply can carry a revoked peer's words."""
    if viewer.human or not row.reply_to or not viewer.has_revoked(row.recipient):
        return False
    first = rows.find_stub(store, "seq", row.exchange)
    return not (first and first.sender == row.sender and first.subject == row.subject)


def entry(store: Store, viewer: Viewer, row: Row, chars: int | None = None) -> Entry:
    """`row` may hold more than `chars` of its text; if so the entry is marked as cut."""
    shown = Entry(
        id=row.id,
        exchange=rows.exchange_id(row.exchange),
        sender=viewer.who(row.sender),
        recipient=viewer.who(row.recipient),
        state=row.state,
        states=observed.steps(store, row) if observed.is_forwarded(store, row) else row.steps(),
        withheld=withheld(viewer, row),
    )
    if shown.withheld:
        return shown
    message = shown.message = row.message(shown.sender, shown.recipient, row.offers > 1)
    if chars is not None and len(message.text) > chars:
        message.text, shown.cut = message.text[:chars], True
    if not viewer.me or row.recipient != viewer.me.id:
        message.respond_to = ""
    if hides_subject(store, viewer, row):
        message.subject = WITHHELD_SUBJECT
    return shown
