"""The log: messages in the order that they were stored, forwards or backwards from a cursor.

A page costs little however long the history is, since it ends after so many rows were looked at,
even if none of them belongs in it. Its cursor says where to go on.
"""

from comms.protocol.operations.inspection import LogPage, ReadLog

from ..consent.projection import Viewer
from ..mail import projection, rows
from ..store.database import Store
from .views import END, LINE, LINE_CHARS

_LOOKED_AT = 2_000
_MESSAGES, _BYTES = 100, 1 << 20


def page(store: Store, viewer: Viewer, request: ReadLog, end: int) -> LogPage:
    """`end` is the newest message's place, from which a reader can go on forwards."""
    peer = None if request.peer is None else viewer.resolve_to_look(request.peer).id
    conditions = ["stored_at >= :since"]
    if peer:
        conditions.append(":peer IN (sender, recipient)")
    if not viewer.human:
        conditions.append(":me IN (sender, recipient)")
    if request.backwards:
        cursor, onward = request.cursor or END, "seq < :cursor ORDER BY seq DESC"
    else:
        cursor, onward = request.cursor or 0, "seq > :cursor ORDER BY seq"
    looked_at = store.read(
        f"SELECT seq, size, {' AND '.join(conditions)} FROM messages WHERE {onward} LIMIT :most",
        cursor=cursor,
        since=request.since,
        peer=peer,
        me=viewer.me.id if viewer.me else "",
        most=_LOOKED_AT,
    ).fetchall()

    result = LogPage(
        entries=[], cursor=cursor, end=end, peer=peer, more=len(looked_at) == _LOOKED_AT
    )
    select, chars = (LINE, LINE_CHARS) if request.brief else (rows.WHOLE, None)
    total = 0
    for seq, size, belongs in looked_at:
        if len(result.entries) == _MESSAGES or total >= _BYTES:
            result.more = True
            break
        result.cursor = seq
        if belongs and (row := rows.find(store, "seq", seq, select)):
            result.entries.append(projection.entry(store, viewer, row, chars))
            total += size
    return result
