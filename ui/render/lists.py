"""Lists of peers, requests and grants, and the status: pure, like cards."""

from __future__ import annotations

import re
import time

from comms.protocol import intake
from comms.protocol.records import Card, Grant, Peer, SessionState, Status, Who

from .cards import note
from .text import Line, ago, clip, count, flow, folder, span_of, spread, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_PRESENCE = {"online": ("ok", "●"), "away": ("warn", "◐"), "offline": ("dim", "○")}
GRANT_ENDED = "Ended the grant, and the contacts that it made."
_HOLDS = {"paused": "paused", "loop_guard": "loop guard"}


def peer_lines(peers: Sequence[Peer], width: int, consent: bool = True) -> list[Line]:
    """`consent` marks those that the viewer's session has not approved."""

    def cells(peer: Peer) -> list[Line]:
        style, dot = _PRESENCE.get(peer.presence, ("", "?"))
        doing = f"{peer.activity}: {peer.tool}" if peer.tool else peer.activity
        needs = "revoked" if peer.revoked else "" if peer.approved else "needs approval"
        remarks = [needs if consent else "", _HOLDS.get(peer.hold or "", "")]
        return [
            [(style, f"{dot} "), ("name", peer.name)],
            [(style, peer.presence)],
            [("warn", ", ".join(filter(None, remarks)))],
            [("dim", peer.id if consent else "")],
            [("", doing or (ago(peer.seen_at) if peer.presence == "offline" else ""))],
            [("", f"{peer.waiting:,} waiting" if peer.waiting else "")],
            [("dim", "" if consent else peer.id)],  # to an onlooker, activity matters more
            [("dim", peer.kind)],
            [("dim", f"[{peer.scope}]" if peer.scope and not consent else "")],
            [("dim", folder(peer.cwd))],
        ]

    return table([cells(peer) for peer in peers], width)


def peers(me: Who | None, found: Sequence[Peer], width: int) -> list[Line]:
    lines = (
        flow([("dim", "You are "), ("name", me.name), ("dim", f" ({me.id})")], width) if me else []
    )
    if found:
        return lines + peer_lines(found, width)
    lines += note(
        "Nobody else is here yet. To bring a peer in, run in another terminal:", width, ""
    )
    ways = {"comms join reviewer": "a live console", "comms name reviewer": "a plain shell"}
    ways["comms setup pi|claude|codex"] = "once, for an agent host"
    for command, what in ways.items():
        aside = f"{'':{30 - len(command)}}{what}" if width >= 60 else ""
        lines.append([("key", f"  {command}"), ("dim", aside)])
    return lines


def glossary(meanings: dict[str, str], width: int) -> list[Line]:
    """Things to type, each with what it does: beside it, or below it if there is no room."""
    column = max(map(len, meanings)) + 3
    lines: list[Line] = []
    for term, meaning in meanings.items():
        if width - column < 24:
            lines += [clip([("key", term)], width), *flow([("dim", meaning)], width, [("", "  ")])]
        else:
            lines += flow([("dim", meaning)], width, [("key", f"{term:<{column}}")])
    return lines


def addresses(found: Sequence[Peer]) -> dict[str, Peer]:
    """What to type for each peer: its name, or its ID if the name is shared or needs quoting."""
    names = [peer.name for peer in found]
    plain = {name for name in names if names.count(name) == 1 and re.fullmatch(r"\w[\w.-]*", name)}
    return {peer.name if peer.name in plain else peer.id: peer for peer in found}


def request_lines(card: Card, width: int) -> list[Line]:
    about = spread([("dim", f"  {card.subject}")], [("dim", ago(card.created_at))], width)
    return [*flow([("", card.title)], width, [("warn", "? ")]), about]


def grant_lines(grant: Grant, width: int) -> list[Line]:
    place = folder(grant.folder) if grant.folder else f"scope {grant.scope}"
    left = span_of(grant.expires_at - time.time())
    line: Line = [("", f"Grant for {place}"), ("dim", f" · {left} left · {grant.id}")]
    return flow(line, width, [("ok", "✓ ")])


def requests(cards: Sequence[Card], grants: Sequence[Grant], width: int, prefix: str) -> list[Line]:
    """`prefix` is how commands are typed here: `comms` or `/comms`."""
    lines = [line for card in cards for line in request_lines(card, width)]
    lines += note(f"Answer with: {prefix} approve" if cards else "No requests wait.", width)
    lines += [line for grant in grants for line in grant_lines(grant, width)]
    return lines + (
        note(f"End one early with: {prefix} revoke --grant ID", width) if grants else []
    )


def revoked(found: Sequence[Peer], prefix: str) -> str:
    if not found:
        return "There was no contact to revoke."
    names = ", ".join(peer.name for peer in found)
    return f"Revoked {names}. Their mail is held until you run {prefix} approve PEER."


def mail(session: SessionState) -> str:
    held = f", {session.held:,} held" if session.held else ""
    return (
        f"{count(session.waiting, 'message')} waiting{held}"
        if session.waiting
        else "no mail waiting"
    )


def hold_notice(session: SessionState, prefix: str) -> str:
    reason = intake.REASONS.get(session.hold or "", "")
    return reason and f"{reason[0].upper()}{reason[1:]}. To go on: {prefix} resume"


def status(record: Status, width: int, prefix: str) -> list[Line]:
    def field(label: str, *value: tuple[str, str]) -> list[Line]:
        return flow(value, width, [("dim", f"{label:<9}")])

    if session := record.session:
        lines = field("Session", ("name", session.name), ("dim", f" ({session.id})"))
        lines += field("Mail", ("", mail(session)))
        lines += field(
            "Intake", ("warn", hold_notice(session, prefix)) if session.hold else ("", "open")
        )
    else:
        lines = field("Session", ("", "none: set COMMS_SESSION to send or receive"))
    if record.requests:
        lines += field("Requests", ("warn", f"{record.requests} waiting: {prefix} approve"))
    for who in record.guarded:
        lines += field("Stopped", ("warn", f"{who.name}, by the loop guard"))
    broker = record.broker
    about = (
        f"pid {broker.pid} · version {broker.version} · {count(broker.connections, 'connection')}"
    )
    lines += field("Broker", ("", about)) + field("Home", ("", folder(broker.home)))
    return lines + [line for grant in record.grants for line in grant_lines(grant, width)]
