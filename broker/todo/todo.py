"""The one list of what needs a person.

An item is not stored. Its source derives it from the state that it is about, so it goes as soon as
that is settled, by whomever and from wherever. Only how far it has reached the person is stored:

    (none)      it is news
    told        `notify` has announced it
    seen        a person has looked at it, so it ends no wait and rings no bell
    dismissed   a person took it off the list

A mark goes with its item, and an item with a later `since` is a new one.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from comms.protocol.operations import Done
from comms.protocol.operations.todo import Greet, ListTodo, MarkTodo, TodoList
from comms.protocol.records import Who
from comms.protocol.todo_records import Item
from comms.system import project

from ..consent.projection import Projection, Viewer
from ..server.changes import HOME, Changes
from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.router import handles
from ..sessions.succession import can_be_continued
from ..store.database import Store
from ..store.undo import Undoable, UndoableDict
from .notifier import Notifier

Source = Callable[[Viewer], Iterable[Item]]
Mark = Literal["told", "seen", "dismissed"]
_SETTLE_SECONDS = 0.25  # however much changes, the sources are asked no more often than this


class Todo(Undoable):
    def __init__(
        self,
        store: Store,
        cycle: Cycle,
        changes: Changes,
        projection: Projection,
        notifier: Notifier,
        sources: Sequence[Source],
    ) -> None:
        self._store = store
        self._cycle = cycle
        self._changes = changes
        self._projection = projection
        self._notifier = notifier
        self._sources = sources
        self._marks: UndoableDict[str, Mark] = UndoableDict(
            store.read("SELECT item, mark FROM todo_marks")
        )
        self._waiting: UndoableDict[Call, None] = UndoableDict()
        self._greeted: UndoableDict[str, None] = UndoableDict()
        self._reviewed: int | None = None  # the home's revision
        self._due = False

    def items(self, viewer: Viewer) -> list[Item]:
        listed = []
        for item in self._derived(viewer):
            mark = self._marks.get(item.key)
            if mark == "seen":
                item.seen = True
            if mark != "dismissed":
                listed.append(item)
        return listed

    @handles(ListTodo)
    def listing(self, call: Call, request: ListTodo) -> TodoList | None:
        items = self.items(self._projection.of(call))
        if not request.wait or any(not item.seen for item in items):
            self._waiting.pop(call, None)
            return TodoList(items=items)
        call.park(lambda: self._waiting.pop(call, None))
        self._waiting[call] = None
        return None

    @handles(Greet)
    def greet(self, call: Call, request: Greet) -> TodoList:
        call.require_human("be told what waits in the whole home")
        if request.terminal in self._greeted:
            return TodoList(items=[])
        self._greeted[request.terminal] = None
        if not (items := self.items(self._projection.of(call))):
            return TodoList(items=[])
        return TodoList(items=items, closed=self._last_closed(call, request.folder))

    @handles(MarkTodo)
    def mark(self, call: Call, request: MarkTodo) -> Done:
        call.require_human("mark what needs a person")
        for key in request.keys:
            if self._marks.get(key) not in (request.mark, "dismissed"):
                self._mark(key, request.mark)
                self._changes.touch()
        return Done()

    def review_soon(self) -> None:
        """Runs at the end of each cycle, so it does no more than set a timer."""
        if not self._due and self._changes.revision(HOME) != self._reviewed:
            self._due = True
            self._cycle.later(_SETTLE_SECONDS, self._review)

    def _review(self) -> None:
        self._due = False
        self._reviewed = self._changes.revision(HOME)
        for call in list(self._waiting):
            call.run(self.listing, call, ListTodo(wait=True))
        if not (self._marks or self._notifier.is_set):
            return
        everyone = Viewer(self._projection, None, "", human=True)
        items = {item.key: item for item in self._derived(everyone)}
        for key in self._marks.keys() - items.keys():
            del self._marks[key]
            self._store.write("DELETE FROM todo_marks WHERE item = :key", key=key)
        for key, item in items.items():
            if self._notifier.is_set and not item.seen and key not in self._marks:
                self._mark(key, "told")
                self._notifier.announce(item)

    def _derived(self, viewer: Viewer) -> list[Item]:
        return [item for source in self._sources for item in source(viewer)]

    def _mark(self, key: str, mark: Mark) -> None:
        self._marks[key] = mark
        self._store.write("REPLACE INTO todo_marks VALUES (:key, :mark)", key=key, mark=mark)

    def _last_closed(self, call: Call, folder: str) -> Who | None:
        """The terminal of this project that was closed last, of those that left something."""
        root = project.of(folder).root
        sessions = self._projection.directory.sessions.values()
        closed = [
            session
            for session in sessions
            if session.terminal
            and session.scope == call.connection.scope
            and can_be_continued(session)
            and not session.forgotten
            and (session.waiting or self._projection.contacts.peers_of(session.id))
        ]
        for session in sorted(closed, key=lambda session: session.seen_at, reverse=True):
            if session.cwd and project.of(session.cwd).root == root:
                return session.who
        return None
