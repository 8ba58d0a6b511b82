"""Memory that rolls back with the store.

The broker keeps sessions, contacts, claims and waits in memory too. When a request fails, its
writes are taken back, and so must its changes to that memory be. So each change notes in a log
how to reverse it, and a commit empties the log. A process has one broker, and so one log.

State that outlives a request belongs in an `Undoable` or an `UndoableDict`, or is changed through
`assign`. What cannot be reversed, such as deleting a file, goes in `on_commit`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")

log: list[tuple[Any, ...]] = []  # each entry is a function and its arguments
_after_commit: list[tuple[Any, ...]] = []
_committed: list[tuple[Any, ...]] = []
_ABSENT: Any = object()


def on_rollback(function: Callable[..., object], *args: Any) -> None:
    log.append((function, *args))


def on_commit(function: Callable[..., object], *args: Any) -> None:
    _after_commit.append((function, *args))
    log.append((_after_commit.pop,))


def assign(owner: object, name: str, value: object) -> None:
    """Set an attribute of an object that is not itself `Undoable`."""
    old = getattr(owner, name, _ABSENT)
    if old is not _ABSENT:
        log.append((object.__setattr__, owner, name, old))
    object.__setattr__(owner, name, value)


def roll_back(to: int = 0) -> None:
    """Reverse every change made since the log had that length."""
    while len(log) > to:
        function, *args = log.pop()
        function(*args)


def commit() -> None:
    log.clear()
    _committed.extend(_after_commit)
    _after_commit.clear()


def run_committed() -> None:
    """Do what was put off with `on_commit`, and has been committed since."""
    due = _committed.copy()
    _committed.clear()
    for function, *args in due:
        function(*args)


class Undoable:
    """Assignments to its attributes roll back. Changes inside a list or set of its do not."""

    __slots__ = ()

    def __setattr__(self, name: str, value: object) -> None:
        old = getattr(self, name, _ABSENT)
        if old is not _ABSENT:
            log.append((object.__setattr__, self, name, old))
        object.__setattr__(self, name, value)


class UndoableDict(dict[K, V]):
    """Item assignment, `del`, `pop` and `setdefault` roll back. A restored key comes last."""

    __slots__ = ()

    def __setitem__(self, key: K, value: V) -> None:
        old = self.get(key, _ABSENT)
        if old is _ABSENT:
            log.append((dict.__delitem__, self, key))
        else:
            log.append((dict.__setitem__, self, key, old))
        dict.__setitem__(self, key, value)

    def __delitem__(self, key: K) -> None:
        log.append((dict.__setitem__, self, key, dict.pop(self, key)))

    def pop(self, key: K, default: Any = _ABSENT) -> Any:
        if key not in self and default is not _ABSENT:
            return default
        value = dict.pop(self, key)
        log.append((dict.__setitem__, self, key, value))
        return value

    def setdefault(self, key: K, default: V, /) -> V:
        if key not in self:
            self[key] = default
        return self[key]
