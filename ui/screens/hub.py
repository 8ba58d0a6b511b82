"""The hub's first page: what needs a person, what is at work, who is here and what they say."""

from comms.client.session import Session
from comms.protocol.operations.net import GetNetwork
from comms.protocol.operations.todo import ListTodo, MarkTodo
from comms.protocol.records import Card, Exchange, Grant, Peer, Status
from comms.protocol.todo_records import Item
from comms.protocol.worker_records import is_result
from comms.system import identity

from ..render import cards, lists, task_panel, views
from ..render.text import Line
from . import approving, inspector, machines, needs, tasks
from .acting import Hello
from .browser import Action, Browser, Page, Row, opens
from .files import FilesPage
from .needs import PREFIX
from .workers import WorkersPage

_AT_WORK_ROWS = 8


class Overview(Page):
    title = "Hub"
    previews = True

    def __init__(self, actor: Hello) -> None:
        self._actor = actor
        self._status: Status | None = None
        self._items: list[Item] = []

    async def glance(self, session: Session) -> None:
        items = self._items = (await session.link.request(ListTodo(human=True))).items
        self.news = frozenset(item.key for item in items if not item.seen)
        self.alert = {0: "", 1: "1 needs you"}.get(len(items), f"{len(items):,} need you")

    async def load(self, session: Session) -> None:
        self._tasks = {task.id: task for task in await tasks.current(session)}
        peers = await session.peers(everywhere=True, human=True)
        # Workers, with their assignments and results, have a tab of their own.
        self._workers = {peer.id for peer in peers if peer.kind == "worker"}
        self._peers = [peer for peer in peers if peer.id not in self._workers]
        self._view = await session.inspect(human=True)
        self._network = await session.link.request(GetNetwork())
        await self.glance(session)
        self._status = await session.status()

    async def attended(self, session: Session) -> None:
        """A hub that is only left open has shown nobody anything."""
        if self.news:
            session.link.tell(MarkTodo(keys=list(self.news), mark="seen", human=True))

    def counts_seconds(self) -> bool:
        return tasks.just_started(self._tasks.values())

    def actions(self) -> dict[str, Action]:
        actions: dict[str, Action] = {}
        if any(item.card for item in self._items):
            actions["a"] = "answer cards", _answer_all
        return actions | {"/": inspector.search(PREFIX)}

    def rows(self, width: int) -> list[Row]:
        if not self._status:
            return []
        sections = {
            "Needs you": self._need_rows(self._status, width),
            "At work": self._work_rows(width),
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

    def _need_rows(self, status: Status, width: int) -> list[Row]:
        rows = [needs.row(item, self._tasks, self._actor, width) for item in self._items]
        if status.config_error:
            rows.insert(0, Row(None, cards.error(status.config_error, width)))
        return rows or [Row(None, cards.note("Nothing just now.", width, "ok", "✓"))]

    def _work_rows(self, width: int) -> list[Row]:
        known = list(self._tasks.values())
        at_work = [task for task in known if tasks.section_of(task) == tasks.AT_WORK]
        if not at_work:
            return []
        shown = at_work[:_AT_WORK_ROWS]
        rows = [Row(None, task_panel.totals(known, width))]
        for task, line in zip(shown, task_panel.rows(shown, width), strict=True):
            rows.append(tasks.row(task, [line], self._actor))
        if more := len(at_work) - len(shown):
            rows.append(Row(None, cards.note(f"… and {more} more, under Tasks", width)))
        return rows

    def _peer_rows(self, width: int) -> list[Row]:
        if not self._peers:
            return [Row(None, lists.peers(None, [], width))]
        lines = lists.peer_lines(self._peers, width, consent=False)
        return [_peer(peer, line) for peer, line in zip(self._peers, lines, strict=True)]

    def _exchange_rows(self, width: int) -> list[Row]:
        rows = [_exchange(each, width) for each in self._view.exchanges if self._is_talk(each)]
        if not rows and not self._view.next_page:
            rows.append(Row(None, cards.note("None yet.", width)))
        if page := self._view.next_page:
            older = opens("open", lambda: inspector.ViewPage(PREFIX, page=page))
            rows.append(Row("older", cards.note("Older…", width), {"enter": older}))
        return rows

    def _is_talk(self, exchange: Exchange) -> bool:
        latest = exchange.latest
        if latest.message and is_result(latest.message):
            return False
        return exchange.count > 1 or latest.recipient.id not in self._workers


async def _answer_all(browser: Browser) -> str:
    async def say(text: str) -> None:
        """The list itself shows what is left."""

    answers = await approving.walk(browser.session, say)
    return f"Approved {answers.count(True)}, refused {answers.count(False)}."


def _pause(peer: Peer) -> Action:
    async def pause(browser: Browser) -> str:
        await browser.session.pause(session=peer.id)
        return f"Paused {peer.name}."

    return needs.resume(peer.id, peer.name) if peer.hold else ("pause", pause)


def _peer(peer: Peer, line: Line) -> Row:
    def page() -> Page:
        return inspector.ViewPage(PREFIX, peer=f"id:{peer.id}")

    actions = {"enter": opens("exchanges", page)}
    if not peer.machine:
        actions["p"] = _pause(peer)
    return Row(f"peer {peer.id}", [line], actions, page)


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


def tabs(actor: Hello | None = None) -> list[Page]:
    """`actor` is the hello of the session that changes tasks; by default the terminal's."""
    actor = actor or {**identity.of_command(), "via": "hub"}
    return [Overview(actor), WorkersPage(), tasks.TasksPage(actor), FilesPage()]
