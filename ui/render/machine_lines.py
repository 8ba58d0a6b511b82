"""Machines and the relay, as `comms net status` and the hub show them."""

from __future__ import annotations

from comms.protocol.hints import Do
from comms.protocol.operations.net import Machine, Network, Relay

from .text import Line, ago, count, flow, table

_INDENT: Line = [("", "    ")]
_FIRST_STEPS = (
    ("Two machines, over ssh", f"{Do('net connect')} -- ssh box {Do('net stdio')}"),
    ("A team, over a relay", str(Do("net relay", listen="0.0.0.0:4333"))),
)


def network(record: Network, width: int) -> list[Line]:
    known_as = f" · {record.id}" if record.id else ""
    lines = flow([("", "This machine is "), ("name", record.label), ("dim", known_as)], width)
    if record.relay:
        lines += relay(record.relay, width)
    lines.append([])
    if record.machines:
        lines += machines(record.machines, width)
    elif record.relay:
        invite = str(Do("net invite"))
        lines += flow([("dim", "No machine is paired yet: "), ("key", invite)], width)
    else:
        lines += flow([("dim", "No machine is paired, and no port is open.")], width)
        for way, command in _FIRST_STEPS:
            lines += flow([("", f"{way}:")], width) + flow([("key", command)], width, _INDENT)
    if record.rejected:
        rejected = count(record.rejected, "envelope")
        said = f"Rejected {rejected}: altered, malformed, or from a machine that is not paired."
        lines += [[], *flow([("warn", said)], width)]
    return lines


def relay(record: Relay, width: int) -> list[Line]:
    state = ("ok", "connected") if record.connected else ("warn", "not connected")
    where = " · runs here · " if record.runs_here else " · "
    lines = flow([("", f"Relay {record.address}"), ("dim", where), state], width)
    if record.problem:
        lines += flow([("warn", record.problem)], width, _INDENT, _INDENT)
    return lines


def machines(found: list[Machine], width: int) -> list[Line]:
    lines = []
    for machine, row in zip(found, table([cells(each) for each in found], width), strict=True):
        lines.append(row)
        for trouble in troubles(machine):
            lines += flow([("warn", trouble)], width, _INDENT, _INDENT)
    return lines


def cells(machine: Machine) -> list[Line]:
    if machine.reachable:
        mark, state = ("ok", "● "), ("", count(machine.sessions, "session"))
    else:
        since = f", seen {ago(machine.seen_at)}" if machine.seen_at else ""
        mark, state = ("dim", "○ "), ("warn", f"unreachable{since}")
    route = {"relay": "by relay", "inbound": "connects here"}.get(machine.route)
    route = route or f"by {machine.command[0].rpartition('/')[2]}"
    return [
        [mark, ("name", machine.label)],
        [state],
        [("warn", f"{machine.queued:,} queued")] if machine.queued else [],
        [("dim", f"{route}, trusted" if machine.trusted else route)],
        [("dim", machine.id)],
    ]


def troubles(machine: Machine) -> list[str]:
    """What a person should know of a machine, a sentence or two each."""
    said = [machine.problem] if machine.problem else []
    if machine.refused:
        said.append(f"{count(machine.refused, 'message')} refused: {Do('inspect', 'ID')} says why.")
    if machine.lost_here:
        lost = count(machine.lost_here, "message")
        said.append(f"A restore here undid {lost} that {machine.label} had pruned since.")
    if machine.lost_there:
        lost = count(machine.lost_there, "message")
        said.append(f"A restore on {machine.label} undid {lost} that could not be stored again.")
    return said
