"""Lists of peers, requests and grants, and the status: pure, like cards."""

from __future__ import annotations

import re
import time
from collections import Counter

from comms.protocol import intake
from comms.protocol.records import Card, Grant, Peer, SessionState, Status, Who

from .cards import note
from .text import Line, ago, clip, count, flow, folder, span_of, spread, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

PEER_ROWS = 50
GRANT_ENDED = "Ended the grant, and the contacts that it made."
_PRESENCE = {
    "online": ("ok", "●"),
    "away": ("warn", "◐"),
    "offline": ("dim", "○"),
    "unreachable": ("bad", "◌"),
}
_BRANCH_CELLS, _TOPIC_CELLS = 24, 40
_AFRESH_SECONDS = 24 * 3600  # for so long, peers are told that a session was continued
_HOLDS = {"paused": "paused", "loop_guard": "loop guard"}
_WAYS_IN = {
    "comms join reviewer": "a live console",
    "comms name reviewer": "a plain shell",
    "comms setup": "once, for Claude Code, Codex, Pi and other agents",
}


def peer_lines(peers: Sequence[Peer], width: int, consent: bool = True) -> list[Line]:
    """One line each. `consent` marks those that the viewer's session has not approved."""
    return table([_peer_cells(peer, consent) for peer in peers], width)


def _peer_cells(peer: Peer, consent: bool) -> list[Line]:
    """In the order of their importance: the last ones give way on a narrow screen."""
    style, dot = _PRESENCE.get(peer.presence, ("", "?"))
    waiting = f"{peer.waiting:,} waiting" if peer.waiting else ""
    cells: list[Line] = [
        [(style, f"{dot} "), ("name", peer.name)],
        [(style, peer.presence)],
        [("warn", ", ".join(_remarks(peer, consent)))],
    ]
    ident: list[Line] = [[("dim", peer.id)]]
    activity: list[Line] = [[("", _doing(peer))], [("", waiting)]]
    kind: Line = [("dim", peer.kind)]
    branch: Line = clip([("key", peer.branch or "")], _BRANCH_CELLS)
    place: Line = [("dim", folder(peer.cwd))]
    if consent:
        return [*cells, *ident, *activity, kind, branch, place]
    # To an onlooker, what a peer does matters more than its address, and scopes differ.
    topic = clip([("", peer.topic or "")], _TOPIC_CELLS)
    scope: Line = [("dim", f"[{peer.scope}]" if peer.scope else "")]
    return [*cells, *activity, topic, *ident, kind, scope, branch, place]


def _remarks(peer: Peer, consent: bool) -> Iterator[str]:
    if consent and peer.revoked:
        yield "revoked"
    elif consent and not peer.approved:
        yield "needs approval"
    if peer.hold in _HOLDS:
        yield _HOLDS[peer.hold]


def _asides(peer: Peer) -> Iterator[str]:
    """What goes on a line below the peer, where there is room for a sentence."""
    if peer.topic:
        yield peer.topic
    if not peer.wakes and peer.presence == "online":
        yield "reads at its next turn"
    if peer.continued_at and time.time() - peer.continued_at < _AFRESH_SECONDS:
        yield f"started afresh {ago(peer.continued_at)}"


def _doing(peer: Peer) -> str:
    if peer.tool:
        return f"{peer.activity}: {peer.tool}"
    if peer.activity:
        return peer.activity
    return ago(peer.seen_at) if peer.presence == "offline" else ""


def peers(me: Who | None, found: Sequence[Peer], width: int, most: int = PEER_ROWS) -> list[Line]:
    lines: list[Line] = []
    if me:
        lines += flow([("dim", "You are "), ("name", me.name), ("dim", f" ({me.id})")], width)
    if not found:
        nobody = "Nobody else is here yet. To bring a peer in, run in another terminal:"
        ways = {f"  {command}": what for command, what in _WAYS_IN.items()}
        return lines + note(nobody, width, "") + glossary(ways, width)
    for peer, line in zip(found, peer_lines(found[:most], width), strict=False):
        lines.append(line)
        if asides := list(_asides(peer)):
            lines.append(clip([("", "  "), ("dim", " · ".join(asides))], width))
    if len(found) > most:
        lines += note(f"… and {len(found) - most:,} more: add --limit {len(found)}", width)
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
    bearers = Counter(peer.name for peer in found)
    typed = {}
    for peer in found:
        plain = bearers[peer.name] == 1 and re.fullmatch(r"\w[\w.@-]*", peer.name)
        typed[peer.name if plain else peer.id] = peer
    return typed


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
    lines: list[Line] = []
    for card in cards:
        lines += request_lines(card, width)
    lines += note(f"Answer with: {prefix} approve" if cards else "No requests wait.", width)
    for grant in grants:
        lines += grant_lines(grant, width)
    if grants:
        lines += note(f"End one early with: {prefix} revoke --grant ID", width)
    return lines


def revoked(found: Sequence[Peer], prefix: str) -> str:
    if not found:
        return "There was no contact to revoke."
    names = ", ".join(peer.name for peer in found)
    return f"Revoked {names}. Their mail is held until you run {prefix} approve PEER."


def mail(session: SessionState) -> str:
    if not session.waiting:
        return "no mail waiting"
    held = f", {session.held:,} held" if session.held else ""
    return f"{count(session.waiting, 'message')} waiting{held}"


def hold_notice(session: SessionState, prefix: str) -> str:
    if not (reason := intake.REASONS.get(session.hold or "")):
        return ""
    return f"{reason[0].upper()}{reason[1:]}. To go on: {prefix} resume"


def status(record: Status, width: int, prefix: str) -> list[Line]:
    def field(label: str, *value: tuple[str, str]) -> list[Line]:
        return flow(value, width, [("dim", f"{label:<9}")])

    if session := record.session:
        lines = field("Session", ("name", session.name), ("dim", f" ({session.id})"))
        lines += field("Mail", ("", mail(session)))
        if session.hold:
            lines += field("Intake", ("warn", hold_notice(session, prefix)))
        else:
            lines += field("Intake", ("", "open"))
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
    for grant in record.grants:
        lines += grant_lines(grant, width)
    return lines
