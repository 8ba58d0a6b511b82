"""Whose mail revives a parked worker: its parent's or a person's, from a client that launches."""

from weakref import WeakSet

from comms.protocol.operations.sessions import Hello

from ..mail.post import Letter
from ..server.connection import Call, Connection
from ..server.session import Session
from ..sessions.directory import Directory
from .runs import Run, Runs


class Revivals:
    def __init__(self, directory: Directory, runs: Runs) -> None:
        self._sessions = directory.sessions
        self._runs = runs
        self._launchers: WeakSet[Connection] = WeakSet()  # it is no matter if a hello rolls back

    def entered(self, connection: Connection, session: Session, hello: Hello) -> None:
        if hello.launches:
            self._launchers.add(connection)

    def launches(self, call: Call) -> bool:
        return call.connection in self._launchers

    def revives(self, call: Call, letter: Letter) -> bool:
        return not letter.draft.automatic and bool(self.parked(call, letter.recipient.id))

    def parked(self, call: Call, session_id: str) -> Run | None:
        """The run that this caller's mail would revive."""
        if not self.launches(call) or self._sessions[session_id].kind != "worker":
            return None
        run = self._runs.get(session_id)
        if run and run.state == "parked" and (call.human or call.session.id == run.parent):
            return run
        return None
