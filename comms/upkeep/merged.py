"""What a restore does to the store. `broker/restoring.py` decides it, and the card shows it."""

from __future__ import annotations

from collections.abc import Sequence

from comms.protocol.records import Record


class StoreMerge(Record):
    store_stays: bool  # the backup was made from the present store, which is whole
    returned: int = 0  # if it stays: the pruned messages that come back
    # If the backup takes its place:
    waiting: int = 0  # the messages that come again, marked
    left: int = 0  # those that only the replaced store holds
    contacts: Sequence[Sequence[str]] = ()  # the pairs of names that can talk
    machines: Sequence[str] = ()  # the labels of those that are paired
