"""Reading the history, and pruning it."""

from __future__ import annotations

from comms.protocol import limits
from comms.protocol.operations import Operation
from comms.protocol.records import Record, View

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


class Pruned(Record):
    pruned: int
    more: bool


class Prune(Operation[Pruned], name="prune"):
    """Drops some history older than that many seconds. Repeat it while there is `more`."""

    older_than: Annotated[float, {"ge": 0, "le": 100 * YEAR}]
