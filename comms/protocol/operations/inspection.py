"""Reading the history, and pruning it."""

from __future__ import annotations

from comms.protocol import limits
from comms.protocol.operations import Operation
from comms.protocol.records import Entry, Record, View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated

    from comms.protocol.fields import YEAR, Count, Word


class Inspect(Operation[View], name="inspect"):
    """The overview, or the one view that an argument chooses. It changes nothing."""

    id: Word | None = None
    peer: Word | None = None
    requests: Annotated[Sequence[Word], {"max_length": limits.ASKS}] = ()
    search: Annotated[str, {"max_length": 10_000}] | None = None
    waiting: bool = False
    held: bool = False  # of the waiting mail, only this
    page: Count | None = None


class LogPage(Record):
    entries: list[Entry]
    cursor: int  # for the next page in the same direction
    more: bool  # there may be, even after a page with no entries
    end: int  # the cursor from which to read on forwards, for what is stored later
    peer: str | None  # the ID that `peer` named


class ReadLog(Operation[LogPage], name="log"):
    """Some messages in the order of storing, after the `cursor` or `backwards` from it."""

    peer: Word | None = None  # only what it sent and got
    since: Annotated[float, {"ge": 0}] = 0.0  # only what was stored since that time
    cursor: Count | None = None
    backwards: bool = False
    brief: bool = False  # only the start of each text


class Pruned(Record):
    pruned: int
    more: bool


class Prune(Operation[Pruned], name="prune"):
    """Drops some history older than that many seconds. Repeat it while there is `more`."""

    older_than: Annotated[float, {"ge": 0, "le": 100 * YEAR}]
    dry_run: bool = False  # only count all the messages that would go
