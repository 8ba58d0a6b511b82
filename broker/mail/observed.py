"""The states of a message that was sent to another machine, and who observed each.

    queued      committed here, in the outbox
    relayed     the relay has stored it
    stored, held, admitted, cancelled      as the other broker reports them
    refused     the other broker will not store it, or the machine was removed before it left
    unconfirmed the machine was removed after it had left, so it may have arrived

They have a table of their own, so that local mail carries no columns for them. The times are those
at which this broker heard of each, by its own clock.
"""

from comms.protocol.errors import CommsError
from comms.protocol.records import Transition

from ..store.database import Store
from .rows import Row

_REASONS = {
    "unknown": "that machine has no such session",
    "full": "too much mail waits there",
    "crowded": "too many first contacts wait for the person there",
    "removed": "the machine was removed before it confirmed the message",
}
_OTHERWISE = "that machine found it invalid"


def is_forwarded(store: Store, row: Row) -> bool:
    """Only an ID with an @ can be that of a session on another machine."""
    if "@" not in row.recipient:
        return False
    query = "SELECT 1 FROM sessions WHERE id = :id AND machine != ''"
    return store.one(query, id=row.recipient) is not None


def record(
    store: Store, moved: list[Row], machine: str, state: str, at: float, by: str, reason: str
) -> None:
    same = {"state": state, "at": at, "by": by, "machine": machine, "reason": reason}
    store.write_many(
        "REPLACE INTO observed VALUES (:message, :state, :at, :by, :machine, :reason)",
        [{"message": row.seq, **same} for row in moved],
    )


def steps(store: Store, row: Row) -> list[Transition]:
    found = [Transition(state="queued", at=row.stored_at, by="broker")]
    query = "SELECT state, at, observer, reason FROM observed WHERE message = :seq ORDER BY at"
    for state, at, by, reason in store.read(query, seq=row.seq):
        if state in ("refused", "unconfirmed"):
            by = f"{by}: {_REASONS.get(reason, _OTHERWISE)}"
        found.append(Transition(state=state, at=at, by=by))
    return found


def refusal(store: Store, row: Row) -> CommsError:
    query = "SELECT reason FROM observed WHERE message = :seq AND state = 'refused'"
    (reason,) = store.one(query, seq=row.seq)
    return CommsError("REFUSED", f"The request was refused: {_REASONS.get(reason, _OTHERWISE)}.")


def doubt(row: Row) -> CommsError:
    cause = f"{row.id} may have arrived: {_REASONS['removed']}."
    return CommsError("OUTCOME_UNKNOWN", cause, "No word can come now. Ask the person there.")


def count_refused(store: Store, machine: str) -> int:
    query = "SELECT count(*) FROM observed WHERE state = 'refused' AND machine = :machine"
    count: int = store.one(query, machine=machine)[0]
    return count


def sweep(store: Store) -> None:
    """Drop the states of pruned messages."""
    store.write("DELETE FROM observed WHERE message NOT IN (SELECT seq FROM messages)")
