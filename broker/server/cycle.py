"""One cycle of the broker: do whatever is ready, commit once, and only then answer.

The work of a cycle comes in pieces: a client's call, a timer, a process's exit. Nothing that the
broker says can be seen before the state behind it is committed, and synced to the disk.

A piece that raises is rolled back alone, in the store and in memory, and its caller gets the
error. If the commit fails, as on a full disk, the whole cycle is rolled back and each piece runs
again with a commit of its own. So calls that only look still get their answers, calls that write
are refused, and other pieces are tried again until there is room. Only a store that is damaged or
cannot be opened for writing ends the broker, or one that was deleted under it.
"""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable
from typing import Any, Protocol

from comms.protocol.errors import CommsError

from ..store import undo
from ..store.database import Displaced, Store
from ..store.undo import Undoable

RETRY_SECONDS = 1.0
Action = Callable[..., object]


class Caller(Protocol):
    """Whoever hears how a piece of work went."""

    if_unsaved: Action | None

    def reply(self, result: object) -> None: ...
    def fail(self, error: CommsError) -> None: ...


class Outlet(Protocol):
    def flush(self) -> None: ...


Piece = tuple[Caller | None, Action, tuple[Any, ...]]


class Cycle:
    def __init__(self, store: Store) -> None:
        self.loop = asyncio.get_running_loop()
        self.stopped = asyncio.Event()
        self.before_commit: list[Callable[[], None]] = []  # steps that end every cycle
        self.outlets: dict[Outlet, None] = {}  # those with something to say after the commit
        self.stopping = False
        self._store = store
        self._pieces: list[Piece] = []
        self._working = False
        self._store_error: sqlite3.Error | None = None
        self._retries: list[Piece] = []
        self._between: tuple[Action, ...] = ()

    def run(self, action: Action, *args: Any) -> None:
        """Everything but a client's call enters the broker through here."""
        self.perform(None, action, args)

    def perform(self, caller: Caller | None, action: Action, args: tuple[Any, ...]) -> None:
        """Do a piece of work. Inside another piece, it is a part of that which can fail alone."""
        if self._working:
            self._attempt(caller, action, args)
        elif not self.stopped.is_set():
            if not self._pieces:
                self.loop.call_soon(self._end)
            self._pieces.append((caller, action, args))
            self._working = True
            self._attempt(caller, action, args)
            self._working = False

    def later(self, seconds: float, action: Action, *args: Any) -> "Trigger":
        trigger = Trigger(self, action, *args)
        return trigger.armed(self.loop.call_later(seconds, trigger.fire).cancel)

    def between(self, action: Action) -> None:
        """Act once this cycle has committed and before the next begins: in no transaction."""
        undo.assign(self, "_between", (*self._between, action))

    def stop(self) -> None:
        """Finish this cycle, then exit."""
        undo.assign(self, "stopping", True)

    def _attempt(self, caller: Caller | None, action: Action, args: tuple[Any, ...]) -> None:
        changes, writes = len(undo.log), len(self._store.writes)
        try:
            result = action(*args)
            if caller and result is not None:
                caller.reply(result)
        except Exception as error:
            undo.roll_back(changes)
            self._take_back(writes, error)
            if not self._store_error:
                refusal = error if isinstance(error, CommsError) else _report(error)
                if caller:
                    caller.fail(refusal)

    def _take_back(self, writes: int, error: Exception) -> None:
        try:
            if self._store.is_unwell(error):
                raise error
            self._store.roll_back(writes)
        except sqlite3.Error as store_error:
            self._store_error = store_error

    def _end(self) -> None:
        pieces, self._pieces = self._pieces, []
        steps: list[Piece] = [(None, step, ()) for step in self.before_commit]
        try:
            if error := self._commit(steps):
                self._one_by_one(pieces + steps, error)
        except Displaced:
            # With no answer, clients repeat their calls, and the next broker knows what was kept.
            return self.stopped.set()
        if self.stopping:
            self.stopped.set()
        if self._between:
            actions, self._between = self._between, ()
            for action in actions:
                action()
        # Only now, since what a commit sets off is the work of the next cycle.
        undo.run_committed()

    def _commit(self, last: list[Piece]) -> sqlite3.Error | None:
        """Do these pieces too, and commit. If the store fails, undo everything and say why."""
        self._working = True
        for piece in last:
            self._attempt(*piece)
        self._working = False
        error, self._store_error = self._store_error, None
        try:
            if error:
                raise error
            self._store.commit()
        except sqlite3.Error as failure:
            undo.roll_back()
            with contextlib.suppress(sqlite3.Error):
                self._store.roll_back()
            return failure
        self._flush()
        undo.commit()
        return None

    def _flush(self) -> None:
        outlets, self.outlets = self.outlets, {}
        for outlet in outlets:
            outlet.flush()

    def _one_by_one(self, pieces: list[Piece], error: sqlite3.Error) -> None:
        if not self._store.may_recover(error):
            return self._give_up(pieces, error)
        for piece in pieces:
            if failure := self._commit([piece]):
                self._unsaved(piece, failure)

    def _unsaved(self, piece: Piece, error: sqlite3.Error) -> None:
        caller = piece[0]
        if caller is None:
            if not self._retries:
                self.loop.call_later(RETRY_SECONDS, self._retry)
            if piece not in self._retries:  # a step fails anew in every cycle
                self._retries.append(piece)
        elif not caller.if_unsaved or self._commit([(caller, caller.if_unsaved, ())]):
            self._commit([(None, caller.fail, (self._store.explain(error),))])

    def _retry(self) -> None:
        pieces, self._retries = self._retries, []
        for piece in pieces:
            self.perform(*piece)

    def _give_up(self, pieces: list[Piece], error: sqlite3.Error) -> None:
        refusal = self._store.explain(error)
        self.stopped.set()
        for caller, _, _ in pieces:
            if caller:
                caller.fail(refusal)
        self._flush()
        _log(refusal, error)


class Trigger(Undoable):
    """Work that something outside the broker sets off, once: a timer, or a process's exit.

    Setting one and cancelling one both roll back.
    """

    def __init__(self, cycle: Cycle, action: Action, *args: Any) -> None:
        self._cycle, self._action, self._args = cycle, action, args
        self._pending = True

    def armed(self, disarm: Callable[[], object]) -> "Trigger":
        """`disarm` ends whatever would call `fire`."""
        self._disarm = disarm
        undo.on_rollback(disarm)
        return self

    def fire(self) -> None:
        self._cycle.run(self._act)

    def cancel(self) -> None:
        if self._pending:
            self._pending = False
            undo.on_commit(self._disarm)

    def _act(self) -> None:
        if self._pending:
            self._pending = False
            self._action(*self._args)


def _report(error: Exception) -> CommsError:
    """Log a fault of the broker's own, and give the error that its caller gets."""
    cause = f"The broker failed with {type(error).__name__}. This request changed nothing."
    refusal = CommsError("INTERNAL", cause)
    _log(refusal, error)
    return refusal


def _log(refusal: CommsError, error: Exception) -> None:
    import traceback

    # Without the exception's own words, which might quote a withheld message.
    trace = "".join(traceback.format_tb(error.__traceback__))
    with contextlib.suppress(OSError), open(2, "w", closefd=False) as log:  # the disk may be full
        log.write(f"{refusal.code}: {refusal.message}\n{trace}")
