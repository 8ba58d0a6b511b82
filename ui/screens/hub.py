"""The hub's first page: what needs a person, who is here, and what they are saying."""

from collections.abc import Iterator
from typing import Any

from comms.client.session import Session
from comms.protocol.operations.net import GetNetwork
from comms.protocol.records import Card, Entry, Exchange, Grant, Peer, Status, View
from comms.system import identity

from ..render import cards, lists, views
from ..render.text import Line, count
from . import approving, inspector, machines
from .browser import Action, Browser, Page, Row, opens
from .files import FilesPage
from .tasks import TasksPage
from .workers import WorkersPage

PREFIX = "comms"
_HELD_ROWS = 3  # a revoked peer may go on sending, and must not fill the screen


class Overview(Page):
    title = "Hub"

    def __init__(self) -> None:
        self._status: Status | None = None
        self._requests: list[Card] = []

    async def load(self, session: Session) -> None:
        requests = await session.requests(human=True)
        peers = await session.peers(everywhere=True, human=True)
        view = await session.inspect(human=True)
        held = await session.inspect(held=True, human=True)
        self._network = await session.link.request(GetNetwork())
        self._status = await session.status()
        self._requests, self._peers, self._view, self._held = requests, peers, view, held
        self.alert = f"? {count(len(requests), 'request')}" if requests else ""

    def actions(self) -> dict[str, Action]:
        actions: dict[str, Action] = {}
        if self._requests:
            actions["a"] = "answer requests", _answer_all
        return actions | {"/": inspector.search(PREFIX)}

    def rows(self, width: int) -> list[Row]:
        if not self._status:
            return []
        sections = {
            "Needs you": list(self._needs(self._status, width)),
            "Peers": self._peer_rows(width),
            "Machines": machines.rows(self._network, width),
            "Grants": [_grant(grant, width) for grant in self._status.grants],
            "Exchanges": self._exchange_rows(width),
        }
        rows: list[Row] = []
        for title, section in sections.items():
            if section:
                rows += [Row(*views.heading(title, first=not rows)), *section]
        return rows

    def _peer_rows(self, width: int) -> list[Row]:
        if not self._peers:
            return [Row(None, lists.peers(None, [], width))]
        lines = lists.peer_lines(self._peers, width, consent=False)
        return [_peer(peer, line) for peer, line in zip(self._peers, lines, strict=True)]

    def _exchange_rows(self, width: int) -> list[Row]:
        rows = [_exchange(exchange, width) for exchange in self._view.exchanges]
        if not rows:
            rows.append(Row(None, cards.note("None yet.", width)))
        if page := self._view.next_page:
            older = opens("open", lambda: inspector.ViewPage(PREFIX, page=page))
            rows.append(Row("older", cards.note("Older…", width), {"enter": older}))
        return rows

    def _needs(self, status: Status, width: int) -> Iterator[Row]:
        if status.config_error:
            yield Row(None, cards.error(status.config_error, width))
        for card in self._requests:
            yield _request(card, width)
        for peer in self._peers:
            if peer.hold == "loop_guard":
                said = f"The loop guard stopped {peer.name}: many batches with no human input."
                yield Row(
                    f"guard {peer.id}", cards.note(said, width, "warn", "!"), {"p": _pause(peer)}
                )
        # What another machine holds needs the person there.
        elsewhere = tuple(f"@{machine.id}" for machine in self._network.machines)
        held = [
            entry for entry in self._held.messages if not entry.recipient.id.endswith(elsewhere)
        ]
        for entry in held[:_HELD_ROWS]:
            yield _held(entry, width)
        if held[_HELD_ROWS:] or self._held.next_page:
            rest = opens("open", lambda: _HeldPage(PREFIX, held=True))
            yield Row("held", cards.note("All held mail…", width), {"enter": rest})


class _HeldPage(inspector.ViewPage):
    def listed(self, view: View, width: int) -> list[Row]:
        return [_held(entry, width) for entry in view.messages] or super().listed(view, width)


async def _answer_all(browser: Browser) -> str:
    async def say(text: str) -> None:
        """The list itself shows what is left."""

    answers = await approving.walk(browser.session, say)
    return f"Approved {answers.count(True)}, refused {answers.count(False)}."


def _request(card: Card, width: int) -> Row:
    async def decide(browser: Browser) -> str:
        return "Approved." if await browser.session.decide(card) else "Refused."

    return Row(card.id, lists.request_lines(card, width), {"enter": ("decide", decide)})


def _held(entry: Entry, width: int) -> Row:
    async def approve(browser: Browser) -> str:
        yes = await browser.session.pair(f"id:{entry.sender.id}", session=entry.recipient.id)
        return "Approved: the held mail is released." if yes else "It stays held."

    row = inspector.row(PREFIX, entry.id, views.entry_lines(entry, width))
    row.actions["a"] = "approve", approve
    return row


def _pause(peer: Peer) -> Action:
    async def toggle(browser: Browser) -> str:
        if peer.hold:
            await browser.session.resume(session=peer.id)
            return f"Resumed {peer.name}."
        await browser.session.pause(session=peer.id)
        return f"Paused {peer.name}."

    return "resume" if peer.hold else "pause", toggle


def _peer(peer: Peer, line: Line) -> Row:
    show = opens("exchanges", lambda: inspector.ViewPage(PREFIX, peer=f"id:{peer.id}"))
    actions = {"enter": show}
    if not peer.machine:
        actions["p"] = _pause(peer)
    return Row(f"peer {peer.id}", [line], actions)


def _grant(grant: Grant, width: int) -> Row:
    async def end(browser: Browser) -> str:
        await browser.session.end_grant(grant.id)
        return lists.GRANT_ENDED

    return Row(grant.id, lists.grant_lines(grant, width), {"x": ("end", end)})


def _exchange(exchange: Exchange, width: int) -> Row:
    sender, recipient = exchange.latest.sender, exchange.latest.recipient

    async def revoke(browser: Browser) -> str | None:
        card = Card(
            id="",
            title=f"Revoke the contact between {sender.name} and {recipient.name}?",
            yes=f"Their waits end, and mail to {recipient.name} is held until you approve again.",
            no="They go on talking.",
        )
        if not await browser.confirm(card, "Revoke?"):
            return None
        await browser.session.revoke(f"id:{sender.id}", session=recipient.id)
        return "Revoked."

    row = inspector.row(PREFIX, *views.exchange_item(exchange, width))
    row.actions["x"] = "revoke", revoke
    return row


def tabs(actor: dict[str, Any] | None = None) -> list[Page]:
    """`actor` is the hello of the session that changes tasks; by default the terminal's."""
    actor = actor or {**identity.of_command(), "via": "hub"}
    return [Overview(), WorkersPage(), TasksPage(actor), FilesPage()]
