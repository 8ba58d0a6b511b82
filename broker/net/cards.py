"""The two kinds of request about a machine: to pair with it, and to trust it.

Both come from a command that a person is running, and last only as long as its connection.
"""

import os
import shlex
from abc import abstractmethod

from comms.net import files
from comms.protocol.errors import CommsError
from comms.protocol.operations.net import MachineTerms, ProposeMachine
from comms.protocol.records import Card

from ..consent.contacts import Contacts
from ..consent.projection import Viewer
from ..consent.requests import Kind, Request, Requests
from ..server.connection import Call, Connection
from ..store.database import Store
from ..store.undo import UndoableDict
from .machines import Machine, Machines

_TRUST = "Its first contacts reach and wake sessions here with no card at this end."


class _MachineKind(Kind):
    def __init__(self, requests: Requests, machines: Machines) -> None:
        self._requests, self._machines = requests, machines
        requests.register(self)

    @abstractmethod
    def what(self, request: Request, viewer: Viewer) -> str: ...

    def card(self, request: Request, viewer: Viewer) -> Card:
        assert request.draft
        card = Card(**request.draft.dump())
        if not viewer.human:
            card.facts = ()
        return card

    def required(self, request: Request, viewer: Viewer) -> CommsError:
        return CommsError(
            "HUMAN_REQUIRED", f"Only a person can say Yes to {self.what(request, viewer)}."
        )

    def decline(self, request: Request) -> CommsError:
        return CommsError("DECLINED", "The person said No.", "Nothing has changed.", "You said No.")

    def _ask(self, call: Call, machine_id: str, card: Card) -> Request:
        session = call.connection.session
        key = f"{self.prefix}{machine_id}:{os.urandom(4).hex()}"
        request = Request(session.id if session else "", key, draft=card)
        card.id, card.created_at = request.id, request.created_at
        self._requests.add(request, stored=False)
        call.connection.at_end(lambda: self._requests.withdraw(request))
        return request

    def refusal_key(self, request: Request) -> str:
        return self.prefix


class Pairings(_MachineKind):
    """Yes only lets its command add the machine, since the other end may yet say No."""

    prefix = "machine:"

    def __init__(self, requests: Requests, machines: Machines) -> None:
        super().__init__(requests, machines)
        self._proposed: UndoableDict[Connection, tuple[Request, object]] = UndoableDict()
        self._approved: UndoableDict[Connection, object] = UndoableDict()

    def what(self, request: Request, viewer: Viewer) -> str:
        return "pairing with a machine"

    def propose(self, call: Call, terms: ProposeMachine) -> Card:
        machine_id = files.machine_id(terms.keys)
        label = self._machines.free_label(terms.label, machine_id)
        facts = []
        if terms.words:
            facts.append(("Words", " ".join(terms.words)))
            facts.append(("", "Say Yes only if the other machine shows these same words."))
        if terms.command:
            facts.append(("Runs", f"{shlex.join(terms.command)}, whenever the broker runs"))
        if label != terms.label:
            facts.append(("Note", f"It calls itself {terms.label}, but is not the one paired so."))
        first_contacts = _TRUST if terms.trusted else "Each first contact from it is held for you."
        card = Card(
            id="",
            title=f"Pair this machine with {label}?",
            yes=f"Each machine sees the other's sessions, and can write to them. {first_contacts}",
            no="The machines stay strangers.",
            facts=[*facts, ("ID", machine_id)],
        )
        connection = call.connection
        self._proposed[connection] = self._ask(call, machine_id, card), _essence(terms)
        connection.at_end(lambda: self._forget(connection))
        return card

    def approve(self, request: Request) -> None:
        for connection, (proposed, essence) in self._proposed.items():
            if proposed is request:
                self._approved[connection] = essence

    def use_approval(self, call: Call, terms: MachineTerms) -> None:
        if self._approved.pop(call.connection, None) != _essence(terms):
            cause = "No Yes to this machine stands. Did the broker restart meanwhile?"
            raise CommsError("HUMAN_REQUIRED", cause, "Pair the machines again.")

    def _forget(self, connection: Connection) -> None:
        self._proposed.pop(connection, None)
        self._approved.pop(connection, None)


def _essence(terms: MachineTerms) -> object:
    values = [getattr(terms, name) for name in MachineTerms._types]
    return [tuple(value) if isinstance(value, list) else value for value in values]


class Trust(_MachineKind):
    """A contact that trust has opened has the machine's ID in place of a grant's."""

    prefix = "trust:"

    def __init__(
        self, store: Store, contacts: Contacts, requests: Requests, machines: Machines
    ) -> None:
        super().__init__(requests, machines)
        self._store, self._contacts = store, contacts

    def what(self, request: Request, viewer: Viewer) -> str:
        return "trusting a machine"

    def propose(self, call: Call, machine: Machine) -> Card:
        card = Card(
            id="",
            title=f"Trust {machine.label} as a machine of your own?",
            yes=f"{_TRUST} That includes running a serve peer's command. Whoever approves a"
            " contact over there approves it for you. A revoke still holds.",
            no="Each first contact from it is held for you.",
            facts=[("ID", machine.id)],
        )
        self._ask(call, machine.id, card)
        return card

    def approve(self, request: Request) -> None:
        self._machines.save(self._machines.named(request.key.split(":")[1]), trusted=1)

    def end(self, machine: Machine) -> None:
        self._machines.save(machine, trusted=0)
        made = "SELECT session, peer FROM contacts WHERE grant_id = :id"
        for session_id, peer_id in self._store.read(made, id=machine.id).fetchall():
            self._contacts.set(session_id, peer_id, "asking", None)
