"""How one part of the broker tells others that something happened, without knowing them."""

from collections.abc import Callable
from typing import Generic, TypeVarTuple

from ..store import undo
from .cycle import Cycle

Facts = TypeVarTuple("Facts")


class Event(Generic[*Facts]):
    """Any number of subscribers hear of it, in the order in which they subscribed."""

    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._after_commit: list[Callable[[*Facts], object]] = []
        self._in_transaction: list[Callable[[*Facts], object]] = []

    def after_commit(self, subscriber: Callable[[*Facts], object]) -> None:
        """It hears only of what was committed, and its own failure undoes nothing of that."""
        self._after_commit.append(subscriber)

    def in_transaction(self, subscriber: Callable[[*Facts], object]) -> None:
        """For a consequence that no kill may part from its cause, as holding mail on a revoke."""
        self._in_transaction.append(subscriber)

    def emit(self, *facts: *Facts) -> None:
        for subscriber in self._in_transaction:
            subscriber(*facts)
        for subscriber in self._after_commit:
            undo.on_commit(self._cycle.run, subscriber, *facts)
