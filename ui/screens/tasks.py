"""The hub's Tasks tab: the boards of all scopes, and each task's details."""

from collections.abc import Awaitable, Callable

from comms.client.session import Session, attach
from comms.client.tasks import Tasks
from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.protocol.task_records import FINISHED, STATES, Task
from comms.system import identity
from comms.system.config import ConfigFile

from ..render import cards, task_cards
from .browser import Action, Browser, Page, Row, opens
from .workers import TranscriptPage

_FILTERS = {"unfinished": (), "review": ("review",), "open": ("open",), "all": STATES}


def _board(session: Session) -> Tasks:
    return Tasks(session, human=True)


class TasksPage(Page):
    title = "Tasks"

    def __init__(self) -> None:
        self._tasks: list[Task] = []
        self._filter, self._search = "unfinished", ""

    async def load(self, session: Session) -> None:
        states = _FILTERS[self._filter]
        self._tasks = await _board(session).all(states, search=self._search, everywhere=True)
        self.alert = self._filter + (f" · “{self._search}”" if self._search else "")

    def rows(self, width: int) -> list[Row]:
        drawn = zip(self._tasks, task_cards.lines(self._tasks, width), strict=True)
        rows = [
            Row(task.id, [line], {"enter": _details(task), **_controls(task)})
            for task, line in drawn
        ]
        return rows or [Row(None, cards.note("No task fits. n adds one; f shows others.", width))]

    def actions(self) -> dict[str, Action]:
        async def add(browser: Browser) -> str | None:
            title = await browser.read("New task:")
            return title and task_cards.changed(await _board(browser.session).add(title))

        async def next_filter(browser: Browser) -> None:
            names = list(_FILTERS)
            self._filter = names[(names.index(self._filter) + 1) % len(names)]
            self.selected = None

        async def search(browser: Browser) -> None:
            self._search, self.selected = await browser.read("Search:") or "", None

        return {"n": ("new", add), "f": ("filter", next_filter), "/": ("search", search)}


class TaskPage(Page):
    def __init__(self, task: Task) -> None:
        self._task, self.title = task, task.id

    async def load(self, session: Session) -> None:
        self._task = await _board(session).get(self._task)

    def rows(self, width: int) -> list[Row]:
        return [Row(None, task_cards.card(self._task, width))]

    def actions(self) -> dict[str, Action]:
        task, actions = self._task, _controls(self._task)
        if task.attempts:
            actions["t"] = opens("transcript", lambda: TranscriptPage(task.attempts[-1].worker.id))
        return actions


def _details(task: Task) -> Action:
    return opens("details", lambda: TaskPage(task))


def _controls(task: Task) -> dict[str, Action]:
    """Each is pinned to the revision on the screen when its key is pressed."""

    def move(action: str, consequence: str = "") -> Action:
        async def act(browser: Browser) -> str | None:
            title = f"{action.capitalize()} {task.id}?"
            card = Card(
                id="", title=title, subject=task.title, yes=consequence, no="It stays as it is."
            )
            if consequence and not await browser.confirm(card, title):
                return None
            return task_cards.changed(await _board(browser.session).change(action, task))

        return action, act

    def rewrite(label: str, field: str) -> Action:
        async def act(browser: Browser) -> str | None:
            text = await browser.read(f"New {field} of {task.id}:")
            return text and task_cards.changed(
                await _board(browser.session).change("edit", task, **{field: text})
            )

        return label, act

    async def claim(browser: Browser) -> str:
        async def work(board: Tasks) -> str:
            return task_cards.changed(await board.claim(task))

        return await _as_terminal(browser, task, work)

    async def run(browser: Browser) -> str | None:
        async def work(board: Tasks) -> str:
            worker = await board.run(task, profile)
            return f"{worker.name} has {task.id}; the Agents tab shows it."

        if not (known := ", ".join(ConfigFile(browser.session.link.calls.home).strict().profiles)):
            raise CommsError("UNKNOWN_PROFILE", "There is no profile to run a task with yet.")
        profile = await browser.read(f"Run {task.id} with the profile ({known[:40]}):")
        return profile and await _as_terminal(browser, task, work)

    accept = move("accept", "It is done for good, and what depends on it can start.")
    offered: dict[str, dict[str, Action]] = {
        "open": {"r": ("run", run), "c": ("claim", claim)},
        "claimed": {"v": move("review"), "a": accept, "r": ("run", run), "u": move("release")},
        "review": {"a": accept, "u": move("release"), "r": ("run", run)},
    }
    if task.state in FINISHED:
        return {}
    return {
        **offered.get(task.state, {}),
        "e": rewrite("edit", "title"),
        "d": rewrite("describe", "description"),
        "x": move("cancel", "It ends for good, and a worker that has it is stopped."),
    }


async def _as_terminal(
    browser: Browser, task: Task, work: Callable[[Tasks], Awaitable[str]]
) -> str:
    """The hub is nobody's peer, so its terminal's session becomes the assignee or parent."""
    hello = {**identity.of_command(), "scope": task.scope, "via": "hub"}
    async with attach(hello, browser.session.link.calls.home, browser.confirm) as session:
        return await work(_board(session))
