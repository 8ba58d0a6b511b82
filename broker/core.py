"""The broker's parts, and how the events of one reach the others."""

import asyncio
import os
import time

from comms import __version__
from comms.protocol.records import BrokerState, Receipt, SessionState, Status
from comms.system.config import ConfigFile
from comms.system.home import Home

from .consent.contacts import Contacts
from .consent.requests import Consent
from .inspect.indexer import Indexer
from .inspect.projection import Viewer
from .mail.asks import Asks
from .mail.mailbox import Mailbox
from .mail.messages import Row, Stub, exchange_id
from .server.changes import HOME, Changes
from .server.connection import Call, Connection
from .server.processes import Exits
from .server.turn import Turn
from .sessions.directory import Directory, Session
from .store.database import Store
from .tasks.board import Tasks
from .workers.life import Workers


class Core:
    def __init__(self, home: Home, store: Store) -> None:
        self.home, self.store = home, store
        self.connections: set[Connection] = set()
        self.hosts: dict[Connection, int] = {}  # the pid of each adapter's agent host
        self.config = ConfigFile(home)
        self.turn = Turn(store)
        self.exits = Exits(self.turn)
        self.changes = Changes(self.status)
        self.directory = Directory(store, self.turn, self.changes, self.exits)
        self.contacts = Contacts(store, self.changes)
        self.mailbox = Mailbox(store, self.directory, self.contacts, self.changes, self.config)
        self.indexer = Indexer(store, self.turn, self.mailbox)
        self.consent = Consent(self)
        self.asks = Asks(self)

        self.directory.on_offline = self.asks.went_offline
        self.contacts.on_change = self.mailbox.apply_stance
        self.mailbox.on_move = self.asks.moved
        self.config.on_change = lambda: self.turn.later(0, self._config_changed)
        self.turn.before_commit += [self.mailbox.serve_takers, self.changes.announce]
        self._grant_timer: asyncio.Handle | None = None
        self.mind_grants()
        self.workers = Workers(self)
        self.tasks = Tasks(self)
        self.workers.recover()

    def disconnect(self, connection: Connection) -> None:
        self.connections.discard(connection)
        self.hosts.pop(connection, None)
        for call in list(connection.parked.values()):
            call.drop()
        self.mailbox.release(connection, lambda claim: True, unseen=False)
        for cleanup in connection.cleanups:
            cleanup()
        if connection.session and connection.session.receiver is connection:
            self.directory.unseat(connection.session)

    def mind_grants(self) -> None:
        """End grants on time, so that screens follow. Sends check the clock for themselves."""
        if self._grant_timer:
            self._grant_timer.cancel()
        self.contacts.expire_grants()
        if ends := [grant.expires_at for grant in self.contacts.grants.values()]:
            # The loop's timers stand still while the machine sleeps, so look every minute.
            self._grant_timer = self.turn.later(min(60, min(ends) - time.time()), self.mind_grants)

    def viewer(self, call: Call) -> Viewer:
        return Viewer(self, call.connection.session, call.human)

    def view_of(self, session: Session, human: bool = False) -> Viewer:
        return Viewer(self, session, human)

    def receipt(self, row: Row | Stub, state: str) -> Receipt:
        peer = self.directory.sessions[row.recipient]
        return Receipt(
            id=row.id,
            exchange=exchange_id(row.exchange),
            state=state,
            to=peer.who,
            presence=peer.presence,
            hold=self.mailbox.hold(peer),
        )

    def state_of(self, session: Session | None) -> SessionState | None:
        if session is None:
            return None
        held, ready = self.mailbox.counts(session)
        return SessionState(
            id=session.id,
            name=session.name,
            paused=session.paused,
            waiting=session.waiting,
            held=held,
            ready=ready,
            hold=self.mailbox.hold(session),
            batches=session.batches,
        )

    def status(self, call: Call, revision: int | None = None) -> Status:
        limit, viewer = self.config.lenient().loop_limit, self.viewer(call)
        return Status(
            session=self.state_of(call.connection.session),
            broker=BrokerState(
                pid=os.getpid(),
                home=self.home.path,
                version=__version__,
                connections=len(self.connections),
            ),
            requests=len(self.consent.requests),
            grants=list(self.contacts.grants.values()),
            guarded=[
                viewer.who(session.id)
                for session in self.directory.sessions.values()
                if session.batches >= limit and session.receiver
            ],
            config_error=self.config.error,
            revision=revision or self.changes.revision(HOME),
        )

    def _config_changed(self) -> None:
        self.workers.schedule()
        for session in self.directory.sessions.values():
            if session.receiver:
                self.mailbox.stir(session.id)
