"""Builds the broker: makes each part, hands it what it needs, and says who hears of what.

A part knows only those that are made before it. Whatever flows the other way is an event, or a
function that it is handed here. Parts load their state from the store as they are made.
"""

from collections.abc import Callable
from typing import Any

from comms.system.config import ConfigFile
from comms.system.home import Home

from .consent.contact_kind import ContactKind
from .consent.contacts import Contacts
from .consent.continuing import Continuing
from .consent.forgetting import Forgetting
from .consent.handlers import ConsentHandlers
from .consent.holds import Holds
from .consent.projection import Projection
from .consent.requests import Requests
from .inspect.handlers import InspectHandlers
from .inspect.history import History
from .inspect.indexer import Indexer
from .inspect.peers import PeerHandlers
from .inspect.status import StatusHandlers
from .mail.asks import Asks
from .mail.handlers import MailHandlers
from .mail.mailbox import Mailbox
from .mail.post import Post
from .mail.reminders import Reminders
from .mail.sending import SendingHandlers
from .mail.takers import Takers
from .mail.turns import Turns
from .net.handlers import NetHandlers
from .net.parts import Parts
from .reservations.edits import Edits
from .reservations.handlers import ReservationHandlers
from .reservations.register import Register
from .reservations.warnings import Warnings
from .server.changes import Changes
from .server.connection import Call
from .server.cycle import Cycle
from .server.listener import Listener
from .server.router import Router
from .server.watches import Watches
from .sessions.arrivals import Arrivals
from .sessions.directory import Directory
from .sessions.handlers import SessionHandlers
from .sessions.succession import Succession
from .store.database import Store
from .tasks.attempts import Attempts
from .tasks.parts import TaskParts
from .todo.notifier import Notifier
from .todo.questions import Questions
from .todo.talk import Talk
from .todo.todo import Todo
from .workers.parts import WorkerParts
from .workers.revivals import Revivals
from .workers.runs import Runs


class Broker:
    def __init__(self, home: Home, store: Store) -> None:
        self.home = home
        self.store = store
        self.config = ConfigFile(home, self._config_changed)
        self.cycle = Cycle(store)
        self.router = Router(self._gate)
        self.changes = Changes()
        self.listener = Listener(self.cycle, self.router)
        self.watches = Watches(self.cycle, store)
        self.runs = Runs(store, self.changes)
        self._sessions()
        self._consent()
        self._mail()
        self._turns()
        self._inspection()
        self._workers()
        self._tasks()
        self._network()
        self._reservations()
        self._identity()
        self._todo()
        self._routes()
        # In this order: a watcher must see the claims that the takers have just made.
        self.cycle.before_commit += [
            self.takers.serve,
            self.indexer.schedule,
            self.changes.announce,
        ]
        # Last, once everything that hears of a worker's end is there.
        self.workers.recover()

    def _sessions(self) -> None:
        self.directory = Directory(self.store, self.cycle, self.changes, self.watches)
        self.succession = Succession(self.cycle, self.directory, self.listener, self.config)
        self.arrivals = Arrivals(
            self.cycle, self.watches, self.directory, self.succession.after_clear
        )
        self.revivals = Revivals(self.directory, self.runs)
        self.arrivals.entered.in_transaction(self.revivals.entered)
        self.listener.ended.in_transaction(self.directory.connection_ended)

    def _consent(self) -> None:
        self.contacts = Contacts(self.store, self.cycle, self.changes)
        self.holds = Holds(self.cycle, self.directory, self.config)
        self.projection = Projection(self.directory, self.contacts, self.holds)
        self.requests = Requests(self.store, self.changes, self.projection)

    def _mail(self) -> None:
        store, cycle = self.store, self.cycle
        self.mailbox = Mailbox(
            store, cycle, self.changes, self.directory, self.contacts, self.holds
        )
        self.requests.register(
            ContactKind(self.directory, self.contacts, self.config, self.mailbox.first_held)
        )
        self.takers = Takers(cycle, self.holds, self.mailbox)
        self.asks = Asks(store, cycle, self.watches, self.projection, self.mailbox)
        self.post = Post(
            store, cycle, self.contacts, self.requests, self.mailbox, self.takers, self.asks
        )
        self.sending = sending = SendingHandlers(
            store,
            self.config,
            self.projection,
            self.requests,
            self.mailbox,
            self.asks,
            self.post,
            self.revivals.revives,
        )
        self.router.add(sending)
        self.router.add(MailHandlers(store, self.directory, self.mailbox, self.takers, self.post))

        self.arrivals.entered.in_transaction(sending.entered)
        self.listener.ended.in_transaction(self.mailbox.connection_ended)
        self.contacts.changed.in_transaction(self.mailbox.apply_stance)
        self.mailbox.moved.in_transaction(self.asks.moved)
        self.mailbox.may_have_mail.in_transaction(self.takers.recheck)
        self.holds.paused.in_transaction(self.asks.paused)
        self.holds.lifted.in_transaction(self.mailbox.recheck)
        self.directory.went_offline.after_commit(self.asks.went_offline)

    def _turns(self) -> None:
        store, cycle, asks = self.store, self.cycle, self.asks
        self.reminders = Reminders(store, cycle, self.holds, asks)
        self.turns = Turns(
            store, cycle, self.projection, self.mailbox, asks, self.reminders, self.runs.is_at_work
        )
        self.router.add(self.turns)
        asks.other_waits.append(self.turns.awaited_by)
        self.reminders.unanswered.in_transaction(asks.unanswered)
        self.contacts.changed.in_transaction(self.turns.contact_changed)
        self.directory.went_offline.in_transaction(self.turns.went_offline)

    def _inspection(self) -> None:
        home, store, projection, mailbox = self.home, self.store, self.projection, self.mailbox
        self.indexer = Indexer(store, self.cycle, mailbox)
        self.history = History(
            home, store, self.cycle, self.watches, self.changes, self.directory, self.indexer
        )
        self.history.needed_sessions.append(self._sessions_in_use)
        self.status = StatusHandlers(
            home, self.config, self.listener, self.changes, projection, self.requests, mailbox
        )
        self.router.add(self.status)
        self.router.add(PeerHandlers(projection))
        self.router.add(
            InspectHandlers(
                home, store, self.watches, projection, mailbox, self.indexer, self.history
            )
        )

    def _workers(self) -> None:
        self.attempts = Attempts(self.store, self.runs)
        self.team = WorkerParts(
            home=self.home,
            store=self.store,
            config=self.config,
            cycle=self.cycle,
            changes=self.changes,
            watches=self.watches,
            projection=self.projection,
            requests=self.requests,
            mailbox=self.mailbox,
            takers=self.takers,
            asks=self.asks,
            post=self.post,
            runs=self.runs,
            revivals=self.revivals,
            worker_of=self.attempts.worker_of,
        )
        self.workers = self.team.workers
        self.router.add(self.team.handlers)
        self.arrivals.entered.in_transaction(self.workers.waits.entered)
        self.workers.ended.in_transaction(lambda run: self.turns.worker_ended(run.id))
        self.questions = Questions(self.store, self.projection, self.mailbox, self.post, self.runs)
        self.router.add(self.questions)

    def _tasks(self) -> None:
        self.tasks = TaskParts(
            home=self.home,
            store=self.store,
            config=self.config,
            cycle=self.cycle,
            changes=self.changes,
            projection=self.projection,
            post=self.post,
            history=self.history,
            attempts=self.attempts,
            team=self.team,
        )
        for handlers in self.tasks.handlers:
            self.router.add(handlers)
        self.sending.posted.in_transaction(self.tasks.follow_ups.posted)

    def _network(self) -> None:
        parts = Parts(
            home=self.home,
            store=self.store,
            cycle=self.cycle,
            changes=self.changes,
            config=self.config,
            directory=self.directory,
            contacts=self.contacts,
            requests=self.requests,
            mailbox=self.mailbox,
            asks=self.asks,
            post=self.post,
            swept=self.history.swept,
            unanswered=self.reminders.unanswered,
        )
        self.router.add(NetHandlers(parts))

    def _reservations(self) -> None:
        register, edits = Register(self.store, self.cycle, self.changes, self.directory), Edits()
        warnings = Warnings(self.projection, register, edits, self.workers.runs)
        handlers = ReservationHandlers(self.changes, self.projection, register, edits, warnings)
        self.router.add(handlers)
        self.directory.went_offline.in_transaction(handlers.went_offline)

    def _identity(self) -> None:
        cycle, directory, requests = self.cycle, self.directory, self.requests
        self.succession.ties += [
            lambda session: bool(self.contacts.peers_of(session.id)),
            lambda session: session.id in self.tasks.board.sessions(),
        ]
        self.continuing = continuing = Continuing(
            directory, self.succession, self.contacts, requests, self.projection, self.changes
        )
        requests.register(continuing)
        self.router.add(continuing)
        self.post.stored.in_transaction(lambda row: continuing.mail_came(row.recipient))
        self.router.add(Forgetting(cycle, directory, requests, self.projection))

    def _todo(self) -> None:
        notifier = Notifier(self.config, self.cycle, self.directory, self.asks)
        self.post.stored.in_transaction(notifier.stored)
        talk = Talk(self.store, self.projection, self.requests)
        sources = [talk.cards, self.questions.items, talk.guards, talk.held, talk.left_behind]
        sources.insert(2, self.tasks.needs.items)
        todo = Todo(self.store, self.cycle, self.changes, self.projection, notifier, sources)
        self.router.add(todo)
        self.cycle.before_commit.append(todo.review_soon)

    def _routes(self) -> None:
        """The handlers that are handed something of a later part."""
        directory, contacts, requests = self.directory, self.contacts, self.requests
        self.router.add(
            SessionHandlers(
                directory, self.arrivals, self.status.of, self.router.routes, self._make_way
            )
        )
        consent = ConsentHandlers(
            self.cycle, directory, contacts, self.holds, requests, self.projection, self.mailbox
        )
        self.router.add(consent)
        consent.revoked.in_transaction(self.asks.revoked)

    def _sessions_in_use(self) -> list[str]:
        connected = [each.session.id for each in self.listener.connections if each.session]
        return connected + [party for parties in self.requests.open for party in parties]

    def _gate(self, call: Call, request: Any, handler: Callable[..., object]) -> object:
        """The router is made first, since every other part adds to it."""
        return self.continuing.gate(call, request, handler)

    def _config_changed(self) -> None:
        """The config is read in the middle of other work, so this acts in a cycle of its own."""
        self.cycle.loop.call_soon(self.cycle.run, self._reconfigure)

    def _reconfigure(self) -> None:
        self.workers.schedule()
        self.tasks.reconfigure()
        self.holds.config_changed()

    def _make_way(self, revision: int) -> None:
        from comms.client import starter

        starter.make_way(self.home, revision)
        self.cycle.stop()
