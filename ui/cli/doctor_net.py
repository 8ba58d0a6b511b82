"""What `comms doctor` says of other machines. It starts no broker and no link."""

import contextlib
import os

from comms.client.blocking import Client
from comms.hosts.steps import Finding
from comms.net import files, program
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.operations.net import GetNetwork, Machine, Network
from comms.system.home import Home

from ..render import machine_lines
from ..render.text import count

_SUBJECT = "Network"


def network(home: Home) -> list[Finding]:
    if not os.path.exists(home / files.KEY) and not os.path.exists(home / files.RELAY):
        hint = "" if program.find() else f"A relay would need nats-server. {program.INSTALL_SERVER}"
        return [Finding(_SUBJECT, True, "none, so no port is open", hint)]
    program.require_libraries()
    from comms.net import relay

    files.own_id(home)
    settings = relay.load(home)
    if settings and settings.listen and not os.path.exists(home / files.SERVER):
        raise files.damaged(home / files.SERVER)
    try:
        # With the true revision, an older broker would make way, and that is a change.
        with contextlib.closing(Client({"revision": 1}, home, start=False)) as client:
            found = client.request(GetNetwork())
    except CommsError as error:
        if error.code != "BROKER_UNREACHABLE":
            raise
        detail = "not tried: no broker runs, so other machines cannot reach this one"
        return [
            Finding(_SUBJECT, True, detail, f"Run {Do('net status')} to start it.", tried=False)
        ]
    return [*_relay(found), *map(_machine, found.machines)] or [
        Finding(_SUBJECT, True, "no machine is paired, and no port is open")
    ]


def _relay(found: Network) -> list[Finding]:
    if not (relay := found.relay):
        return []
    if relay.problem:
        return [Finding("Relay", False, relay.problem)]
    state = "connected" if relay.connected else "not connected yet"
    return [Finding("Relay", True, f"{relay.address}, {state}", tried=relay.connected)]


def _machine(machine: Machine) -> Finding:
    """One that is switched off is no fault of this one."""
    if machine.reachable:
        detail = f"{machine.label}: {count(machine.sessions, 'session')}"
    else:
        detail = f"{machine.label}: unreachable, with {machine.queued:,} queued for it"
    troubles = " ".join(machine_lines.troubles(machine))
    return Finding("Machine", not machine.problem, detail, troubles, tried=machine.reachable)
