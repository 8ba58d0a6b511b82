"""Calls that wait for the board to reach some state."""

from collections.abc import Callable, Sequence

from ..server.connection import Call
from ..server.cycle import Cycle
from ..store import undo
from ..store.undo import UndoableDict

Answer = Callable[[], object | None]  # the call's result, once there is one


class BoardWaits:
    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._waiting: UndoableDict[Call, tuple[Answer, Sequence[str]]] = UndoableDict()
        self._due = False

    def until(self, call: Call, answer: Answer, tasks: Sequence[str] = ()) -> None:
        """`tasks` are those that its answer will tell of."""
        call.park(lambda: self._waiting.pop(call, None))
        self._waiting[call] = answer, tasks
        self._try(call)

    def will_tell(self, session_id: str, task_id: str) -> bool:
        for call, (_, tasks) in self._waiting.items():
            session = call.connection.session
            if session and session.id == session_id and task_id in tasks:
                return True
        return False

    def something_changed(self, *_: object) -> None:
        """However much changes in a cycle, each wait is looked at once after it."""
        if self._waiting and not self._due:
            undo.assign(self, "_due", True)
            self._cycle.later(0, self._review)

    def _review(self) -> None:
        undo.assign(self, "_due", False)
        for call in list(self._waiting):
            if call.is_parked:
                call.run(self._try, call)
            else:  # its answer failed
                del self._waiting[call]

    def _try(self, call: Call) -> None:
        answer, _ = self._waiting[call]
        if (result := answer()) is not None:
            del self._waiting[call]
            call.reply(result)
