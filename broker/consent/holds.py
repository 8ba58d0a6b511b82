"""The holds on a session's whole intake that the broker enforces: Pause and the loop guard."""

from comms.protocol import intake
from comms.system.config import ConfigFile

from ..server.cycle import Cycle
from ..server.events import Event
from ..server.session import Session
from ..sessions.directory import Directory


class Holds:
    def __init__(self, cycle: Cycle, directory: Directory, config: ConfigFile) -> None:
        self._directory, self._config = directory, config
        self.paused: Event[Session] = Event(cycle)
        self.lifted: Event[str] = Event(cycle)  # a hold on that session may have ended

    def of(self, session: Session) -> str | None:
        """Why the session's intake is held, if it is."""
        if not (session.paused or session.batches):
            return None
        limit = self._config.lenient().loop_limit
        return intake.hold(paused=session.paused, batches=session.batches, loop_limit=limit)

    def guarded(self) -> list[Session]:
        """The listening agents that the loop guard has stopped."""
        limit = self._config.lenient().loop_limit
        listening = (self._directory.sessions[id] for id in self._directory.receivers)
        return [session for session in listening if session.batches >= limit]

    def pause(self, session: Session) -> None:
        self._directory.update(session, paused=True)
        self.paused.emit(session)

    def resume(self, session: Session) -> None:
        self._directory.update(session, paused=False, batches=0)
        self.lifted.emit(session.id)

    def human_input(self, session: Session) -> None:
        if session.batches:
            self._directory.update(session, batches=0)
            self.lifted.emit(session.id)

    def config_changed(self) -> None:
        for session_id in self._directory.receivers:
            self.lifted.emit(session_id)
