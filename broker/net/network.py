"""The network as a whole: puts its parts together, and takes each event to its machine."""

from comms.net import beats, contents, files
from comms.net.sequence import Seq
from comms.protocol.errors import CommsError
from comms.protocol.operations import net as ops
from comms.protocol.operations.mail import Ask, Send

from ..mail import observed, rows
from ..mail.post import Letter
from ..mail.rows import WAITING, Row
from ..server.connection import Call
from ..server.cycle import Action
from ..server.session import Session
from ..store import undo
from ..store.database import pack_words, unpack_words
from ..store.undo import Undoable, UndoableDict
from .cards import Pairings, Trust
from .links import Links, link_of
from .machines import Machine, Machines
from .parts import Parts
from .rosters import OwnRoster, RemoteSessions, is_shared
from .traffic import Traffic

_START_SECONDS = 10.0  # for a new broker's links to come up


class Network(Undoable):
    def __init__(self, parts: Parts) -> None:
        self._parts, self._sessions = parts, parts.directory.sessions
        store, cycle, contacts, requests = parts.store, parts.cycle, parts.contacts, parts.requests
        self.machines = Machines(store, parts.changes)
        self.links = Links(parts.home, cycle, parts.changes, self.machines, self._carrier_changed)
        self.pairings = Pairings(requests, self.machines)
        self.trust = Trust(store, contacts, requests, self.machines)
        self._own = OwnRoster(cycle, parts.directory, contacts)
        self._remote = RemoteSessions(parts.directory, contacts, requests, self.machines)
        self._traffic: UndoableDict[str, Traffic] = UndoableDict()
        self._due: UndoableDict[Traffic, None] = UndoableDict()
        self._rejected = 0
        for machine in self.machines.by_id.values():
            self._open(machine)
        undo.assign(parts.post, "remote", self)
        # Subscribing cannot be undone, so it waits for the call that needed a network to commit.
        undo.on_commit(self._subscribe)
        self.links.reconcile_soon()
        cycle.later(beats.SECONDS / 2, self._tick, False)

    def _subscribe(self) -> None:
        parts = self._parts
        parts.cycle.before_commit.insert(0, self._flush)
        parts.directory.changed.in_transaction(self._own.session_changed)
        parts.contacts.changed.in_transaction(self._own.contact_changed)
        parts.mailbox.moved.in_transaction(self._moved)
        parts.unanswered.in_transaction(self._unanswered)
        parts.asks.other_waits.append(self._awaited_by)
        parts.swept.in_transaction(lambda before: observed.sweep(parts.store))
        self._own.changed.in_transaction(self._roster_changed)
        parts.cycle.run(self._own.list_all)

    def _open(self, machine: Machine) -> None:
        parts = self._parts, self.machines, self._own, self._remote, self.links
        traffic = self._traffic[machine.id] = Traffic(*parts, machine, self._mark_due)
        if not machine.removed and self.links.is_wanted(link_of(machine)):
            traffic.presence.expect(_START_SECONDS)

    def _paired(self) -> list[Traffic]:
        return [self._traffic[machine.id] for machine in self.machines.paired()]

    # Pairing and parting

    def add(self, terms: ops.AddMachine) -> ops.Machine:
        machine_id, own_id = files.machine_id(terms.keys), files.own_id(self._parts.home)
        if machine_id == own_id:
            cause = "The other end is this same machine, or has a copy of its home."
            raise CommsError("BAD_INPUT", cause, "Give it a home of its own with COMMS_HOME.")
        machine = self.machines.by_id.get(machine_id) or Machine(machine_id, terms.keys)
        if machine.paired_as not in ("", own_id):
            # It has never heard from this key, and would ask for all that the old one had sent.
            self._traffic[machine_id].outbox.drop_history()
        self.machines.save(
            machine,
            label=self.machines.free_label(terms.label, machine_id),
            paired_as=own_id or "",
            route=terms.route,
            command=pack_words(terms.command),
            env=pack_words(terms.env),
            cwd=terms.cwd,
            trusted=int(terms.trusted or machine.trusted),
            removed=0,
        )
        if machine_id not in self._traffic:
            self._open(machine)
        self.links.brief_all()
        traffic = self._traffic[machine_id]
        traffic.presence.fall_silent()  # so that it sends its roster anew, for the new label
        traffic.carrier_changed(self.links.carries(machine))
        return self.record(machine)

    def remove(self, machine: Machine) -> ops.Machine:
        traffic = self._traffic[machine.id]
        traffic.outbound.give_up([session.id for session in self._remote.on(machine)])
        traffic.presence.fall_silent()
        self._remote.end(machine)
        self.machines.save(machine, removed=1, trusted=0, present="", env="")
        self.links.brief_all()
        return self.record(machine)

    # As the post's `Forwarder`

    def defer(self, call: Call, said: Send | Ask, again: Action) -> bool:
        address = said.pinned or said.to or ""
        if said.respond_to and any(each.presence.is_expected for each in self._traffic.values()):
            request = rows.by_handle(self._parts.store, said.respond_to)
            address = request.sender if request else ""
        _, at, name = address.rpartition("@")
        machine = self.machines.find(name) if at else None
        if not machine or not self._traffic[machine.id].presence.is_expected:
            return False
        self._traffic[machine.id].presence.defer(call, again)
        return True

    def check(self, letter: Letter) -> None:
        machine = self.machines.by_id[letter.recipient.machine]
        if machine.removed:
            cause = f"That session's machine, {machine.label}, was removed. Nothing was sent."
            raise CommsError("UNKNOWN_PEER", cause)
        if not is_shared(letter.sender):
            cause = "A worker cannot write to another machine."
            raise CommsError("NOT_ALLOWED", cause, "Tell the session that spawned it.")
        if letter.ask and letter.recipient.presence == "unreachable":
            cause = f"The machine {machine.label} is unreachable. Nothing was sent."
            raise CommsError("PEER_UNREACHABLE", cause)

    def forward(self, row: Row) -> None:
        traffic = self._traffic[self._sessions[row.recipient].machine]
        traffic.outbox.add_mail(row)
        if row.reply_to:
            traffic.inbound.answered(row.reply_to)

    def withdraw(self, call: Call, row: Row) -> None:
        traffic = self._traffic[self._sessions[row.recipient].machine]
        traffic.outbound.withdraw(call, row, traffic.presence.reachable)

    # From the links

    def arrived(self, machine_id: str, packed: bytes) -> None:
        traffic = self._traffic.get(machine_id)
        if traffic is None or traffic.machine.removed:
            return self.reject(1)
        try:
            body = contents.parse(packed)
        except ValueError:
            return self.reject(1)
        traffic.receive(body, len(packed))

    def relayed(self, machine_id: str, after: Seq, through: Seq) -> None:
        if traffic := self._traffic.get(machine_id):
            traffic.outbound.relayed(after, through)

    def reject(self, count: int) -> None:
        self._rejected += count
        self._parts.changes.touch()

    def _carrier_changed(self, link: str, up: bool) -> None:
        for traffic in self._paired():
            if link_of(traffic.machine) == link:
                traffic.carrier_changed(up)

    # From the rest of the broker

    def _moved(self, row: Row, state: str) -> None:
        if machine_id := self._sessions[row.sender].machine:
            self._traffic[machine_id].inbound.moved(row, state)

    def _unanswered(self, request: Row) -> None:
        if machine_id := self._sessions[request.sender].machine:
            self._traffic[machine_id].inbound.unanswered(request)

    def _roster_changed(self, machine_id: str | None) -> None:
        for traffic in [self._traffic[machine_id]] if machine_id else self._paired():
            traffic.roster_changed()

    def _awaited_by(self, session: Session) -> list[Session]:
        if not session.machine:
            return []
        return self._traffic[session.machine].inbound.awaited_by(session)

    def _mark_due(self, traffic: Traffic) -> None:
        if traffic not in self._due:
            self._due[traffic] = None

    def _flush(self) -> None:
        stopping = self._parts.cycle.stopping
        if stopping:
            for traffic in self._paired():
                traffic.keep_at_relay()
                traffic.beat()  # which says that this machine is leaving
        for traffic in list(self._due):
            traffic.flush()
            del self._due[traffic]
        if stopping:
            self.links.stop_all()

    def _tick(self, beat: bool) -> None:
        for traffic in self._paired():
            traffic.tidy()
            if beat:
                traffic.beat()
        self._parts.cycle.later(beats.SECONDS / 2, self._tick, not beat)

    # Status

    def status(self, label: str) -> ops.Network:
        own_id = files.own_id(self._parts.home)
        machines = [self.record(machine, own_id) for machine in self.machines.paired()]
        machines.sort(key=lambda machine: machine.label.casefold())
        return ops.Network(
            id=own_id, label=label, relay=self._relay(), machines=machines, rejected=self._rejected
        )

    def _relay(self) -> ops.Relay | None:
        settings = files.read(self._parts.home / files.RELAY)
        if settings is None:
            return None
        advertised, urls = settings.get("advertise"), settings.get("urls") or ["?"]
        return ops.Relay(
            address=f"tls://{advertised}" if advertised else str(urls[0]),
            runs_here=bool(advertised),
            connected=self.links.is_up(ops.RELAY),
            problem=self.links.problems.get(ops.RELAY),
        )

    def record(self, machine: Machine, own_id: str | None = None) -> ops.Machine:
        store, presence = self._parts.store, self._traffic[machine.id].presence
        sessions = self._remote.on(machine)
        unstored = f"state IN ('queued', 'relayed') AND {WAITING}"
        count = f"SELECT count(*) FROM messages WHERE recipient = :id AND {unstored}"
        problem = self.links.problems.get(machine.id) if machine.route != "relay" else None
        if own_id and own_id != machine.paired_as:
            problem = "It was paired with a key that this machine no longer has. Pair them again."
        elif machine.route == "relay" and not self.links.is_wanted(ops.RELAY):
            problem = "This machine is on no relay. Pair them again, or remove it."
        elif self._traffic[machine.id].version != contents.VERSION:
            problem = "It runs another version of comms, so mail may stall. Upgrade the older one."
        return ops.Machine(
            id=machine.id,
            label=machine.label,
            route=machine.route,
            reachable=presence.reachable,
            trusted=bool(machine.trusted),
            sessions=sum(session.presence in ("online", "away") for session in sessions),
            queued=sum(store.one(count, id=each.id)[0] for each in sessions if each.waiting),
            refused=observed.count_refused(store, machine.id),
            lost_here=machine.lost_here,
            lost_there=machine.lost_there,
            seen_at=presence.seen_at,
            command=unpack_words(machine.command),
            problem=problem,
        )
