"""The network's operations. In a home that has none, nothing behind them is ever imported."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations import net as ops
from comms.protocol.records import Card

from ..server.connection import Call
from ..server.router import handles
from ..store import undo
from .parts import Parts

if TYPE_CHECKING:
    from .network import Network


class NetHandlers:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._loaded: Network | None = None
        if os.path.exists(parts.home / "net") or parts.store.one("SELECT 1 FROM machines"):
            self._load()

    def _load(self) -> Network:
        from .network import Network

        network = Network(self._parts)
        undo.assign(self, "_loaded", network)
        return network

    @property
    def _network(self) -> Network:
        return self._loaded or self._load()

    @handles(ops.GetNetwork)
    def status(self, call: Call, _: ops.GetNetwork) -> ops.Network:
        config = self._parts.config.lenient()
        label = config.machine or _host_label()
        if not (self._loaded or os.path.exists(self._parts.home / "net")):
            return ops.Network(id=None, label=label, relay=None, machines=[], rejected=0)
        return self._network.status(label)

    @handles(ops.ReloadRelay)
    def reload(self, call: Call, _: ops.ReloadRelay) -> Done:
        self._network.links.reconcile_soon()
        return Done()

    @handles(ops.ProposeMachine)
    def propose(self, call: Call, terms: ops.ProposeMachine) -> Card:
        call.require_human("pair with a machine")
        return self._network.pairings.propose(call, terms)

    @handles(ops.AddMachine)
    def add(self, call: Call, terms: ops.AddMachine) -> ops.Machine:
        _refuse_agents(call, "pair with a machine")
        if terms.route != "inbound" or terms.trusted:
            self._network.pairings.use_approval(call, terms)
        return self._network.add(terms)

    @handles(ops.ProposeTrust)
    def trust(self, call: Call, request: ops.ProposeTrust) -> Card:
        call.require_human("trust a machine")
        return self._network.trust.propose(call, self._network.machines.named(request.machine))

    @handles(ops.EndTrust)
    def distrust(self, call: Call, request: ops.EndTrust) -> ops.Machine:
        machine = self._network.machines.named(request.machine)
        self._network.trust.end(machine)
        return self._network.record(machine)

    @handles(ops.RemoveMachine)
    def remove(self, call: Call, request: ops.RemoveMachine) -> ops.Machine:
        _refuse_agents(call, "remove a machine")
        return self._network.remove(self._network.machines.named(request.machine))

    @handles(ops.Attach)
    def attach(self, call: Call, request: ops.Attach) -> None:
        _refuse_agents(call, "carry mail between machines")
        self._network.links.attach(call, request)

    @handles(ops.Carrying)
    def carrying(self, call: Call, report: ops.Carrying) -> Done:
        self._network.links.carrying(call, report.up, report.problem)
        return Done()

    @handles(ops.Arrived)
    def arrived(self, call: Call, envelope: ops.Arrived) -> Done | None:
        self._network.links.require_link(call)
        self._network.arrived(envelope.machine, envelope.body)
        # Waking the link for nothing would hold up the session that the mail is for.
        return Done() if envelope.confirm else None

    @handles(ops.Relayed)
    def relayed(self, call: Call, report: ops.Relayed) -> Done:
        self._network.links.require_link(call)
        self._network.relayed(report.machine, report.after, report.through)
        return Done()

    @handles(ops.Rejected)
    def rejected(self, call: Call, report: ops.Rejected) -> Done:
        self._network.links.require_link(call)
        self._network.reject(report.count)
        return Done()


def _refuse_agents(call: Call, to_do: str) -> None:
    if call.connection.marked:
        raise CommsError("HUMAN_REQUIRED", f"An agent cannot {to_do}.")


def _host_label() -> str:
    name = os.uname().nodename.partition(".")[0]
    plain = "".join(char for char in name if char.isascii() and (char.isalnum() or char in "_-"))
    return plain.lstrip("_-")[:32] or "machine"
