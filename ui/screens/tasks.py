"""The hub's Tasks tab: the boards of all scopes and repositories, and each task's details.

Each action is pinned to the revision that is on the screen when its key is pressed.
"""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from comms.client.session import Session, attach
from comms.client.tasks import Tasks
from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.protocol.task_records import FINISHED, STATES, Task
from comms.system.config import ConfigFile

from ..render import cards, task_cards
from .browser import Action, Browser, Page, Row, opens
from .diff import LIMIT_BYTES, DiffPage
from .workers import TranscriptPage

_FILTERS = {"unfinished": (), "review": ("review",), "open": ("open",), "all": STATES}
_LISTED = 300
_ACCEPTED = "It is done for good, and what depends on it can start."


def _board(session: Session) -> Tasks:
    return Tasks(session, human=True)


class TasksPage(Page):
    title = "Tasks"

    def __init__(self, actor: dict[str, Any]) -> None:
        """The hub is nobody's peer, so the session of the hello `actor` makes its changes."""
        self._actor = actor
        self._tasks: list[Task] = []
        self._filter, self._search = "unfinished", ""

    async def load(self, session: Session) -> None:
        self._tasks = await _board(session).all(
            _FILTERS[self._filter], search=self._search, everywhere=True, brief=True, limit=_LISTED
        )
        self.alert = self._filter
        if self._search:
            self.alert += f" · “{self._search}”"

    def rows(self, width: int) -> list[Row]:
        if not self._tasks:
            return [Row(None, cards.note("No task fits. n adds one; f shows others.", width))]
        rows = []
        for task, line in zip(self._tasks, task_cards.lines(self._tasks, width), strict=True):
            controls = _Controls(task, self._actor)
            rows.append(Row(task.id, [line], {"enter": controls.details(), **controls.keys()}))
        if len(rows) == _LISTED:
            rows.append(Row(None, cards.note(f"Only the first {_LISTED}: / searches.", width)))
        return rows

    def actions(self) -> dict[str, Action]:
        return {
            "n": ("new", self._add),
            "R": ("run ready", self._run_ready),
            "f": ("filter", self._next_filter),
            "/": ("search", self._ask_search),
        }

    async def _add(self, browser: Browser) -> str | None:
        if not (title := await browser.read("New task:")):
            return None
        return task_cards.changed(await _board(browser.session).add(title))

    async def _run_ready(self, browser: Browser) -> str | None:
        if not (choice := await _choose_profile(browser, "this repository's open tasks")):
            return None
        profile, options = choice
        async with _acting(browser, self._actor) as board:
            ids = await board.run_ready(profile, **options)
        return f"Scheduled {', '.join(ids)}: each starts when it is ready."

    async def _next_filter(self, browser: Browser) -> None:
        names = list(_FILTERS)
        self._filter = names[(names.index(self._filter) + 1) % len(names)]
        self.selected = None

    async def _ask_search(self, browser: Browser) -> None:
        self._search = await browser.read("Search:") or ""
        self.selected = None


class TaskPage(Page):
    def __init__(self, task: Task, actor: dict[str, Any]) -> None:
        self._task, self._actor, self.title = task, actor, task.id

    async def load(self, session: Session) -> None:
        self._task = await _board(session).get(self._task)

    def rows(self, width: int) -> list[Row]:
        return [Row(None, task_cards.card(self._task, width))]

    def actions(self) -> dict[str, Action]:
        actions = {}
        if attempts := self._task.attempts:
            actions["t"] = opens("transcript", lambda: TranscriptPage(attempts[-1].worker.id))
        return actions | _Controls(self._task, self._actor).keys()


class _Controls:
    """What can be done with one task, as it stands."""

    def __init__(self, task: Task, actor: dict[str, Any]) -> None:
        self._task, self._actor = task, actor

    def details(self) -> Action:
        return opens("details", lambda: TaskPage(self._task, self._actor))

    def keys(self) -> dict[str, Action]:
        task = self._task
        keys: dict[str, Action] = {}
        if task.branch:
            keys["D"] = opens("diff", self._diff_page)
        keys |= self._merging()
        if task.state in FINISHED:
            return keys
        if task.state in ("claimed", "review"):
            keys["a"] = self._move("accept", _ACCEPTED)
            keys["u"] = self._move("release")
        if task.state == "claimed":
            keys["v"] = self._move("review")
        if task.state == "review":
            keys["b"] = self._typed("send back", "What is to change", "verdict", "note")
        if task.state in ("open", "claimed", "review"):
            keys["r"] = "run", self._run
        if task.state == "open":
            keys["c"] = "claim", self._claim
        if task.state in ("open", "blocked", "claimed"):
            keys["g"] = self._typed("assign", "Assign to", "assign", "to")
        if task.scheduled:
            keys["s"] = "unschedule", self._unschedule
        keys["o"] = self._typed("comment", "Comment", "comment", "note")
        keys["e"] = self._typed("edit", "New title", "edit", "title")
        keys["d"] = self._typed("describe", "New description", "edit", "description")
        keys["x"] = self._move("cancel", "It ends for good, and a worker that has it is stopped.")
        return keys

    def _acting(self, browser: Browser) -> contextlib.AbstractAsyncContextManager[Tasks]:
        """A terminal has a session in each scope. A named session has only its own."""
        if self._actor.get("session"):
            return _acting(browser, self._actor)
        return _acting(browser, {**self._actor, "scope": self._task.scope})

    def _merging(self) -> dict[str, Action]:
        if self._task.branch and self._task.state == "review":
            return {"m": ("merge", self._merge)}
        return {}

    def _diff_page(self) -> Page:
        async def read(session: Session) -> bytes:
            return await _board(session).diff(self._task, limit=LIMIT_BYTES)

        return DiffPage(read, f"comms task diff {self._task.id}", self._merging())

    def _move(self, action: str, consequence: str = "") -> Action:
        async def act(browser: Browser) -> str | None:
            if consequence and not await self._confirm(browser, action.capitalize(), consequence):
                return None
            async with self._acting(browser) as board:
                return task_cards.changed(await board.change(action, self._task))

        return action, act

    def _typed(self, label: str, prompt: str, action: str, field: str) -> Action:
        async def act(browser: Browser) -> str | None:
            if not (text := await browser.read(f"{prompt} ({self._task.id}):")):
                return None
            fields = {field: text}
            if action == "verdict":
                fields["verdict"] = "changes"
            async with self._acting(browser) as board:
                changed = await board.change(action, self._task, **fields)
            return task_cards.changed(changed, action)

        return label, act

    async def _confirm(self, browser: Browser, verb: str, consequence: str) -> bool:
        title = f"{verb} {self._task.id}?"
        card = Card(
            id="", title=title, subject=self._task.title, yes=consequence, no="It stays as it is."
        )
        return await browser.confirm(card, title)

    async def _merge(self, browser: Browser) -> str | None:
        consequence = f"The branch {self._task.branch} is merged. {_ACCEPTED}"
        if not await self._confirm(browser, "Merge and accept", consequence):
            return None
        async with self._acting(browser) as board:
            return task_cards.merged(*await board.merge(self._task))

    async def _unschedule(self, browser: Browser) -> str:
        return task_cards.unscheduled(await _board(browser.session).unschedule(self._task))

    async def _claim(self, browser: Browser) -> str:
        async with self._acting(browser) as board:
            return task_cards.changed(await board.claim(self._task))

    async def _run(self, browser: Browser) -> str | None:
        if not (choice := await _choose_profile(browser, self._task.id)):
            return None
        profile, options = choice
        async with self._acting(browser) as board:
            worker = await board.run(self._task, profile, **options)
        return f"{worker.name} has {self._task.id}; the Agents tab shows it."


async def _choose_profile(browser: Browser, what: str) -> tuple[str, dict[str, Any]] | None:
    """A profile's name, and the options of the spawn."""
    from comms.plans import profiles

    calls = browser.session.link.calls
    known = ", ".join(profiles.survey(ConfigFile(calls.home).strict(), calls.cwd))
    if not known:
        raise CommsError("UNKNOWN_PROFILE", "There is no profile to run a task with yet.")
    if len(known) > 30:
        known = f"{known[:30]}…"
    if not (typed := await browser.read(f"Run {what} with the profile ({known}):")):
        return None
    profile, *more = typed.split()
    if more not in ([], ["--worktree"]):
        raise CommsError("USAGE", "That is not a profile.", "Type: PROFILE [--worktree]")
    return profile, {"worktree": True} if more else {}


@contextlib.asynccontextmanager
async def _acting(browser: Browser, hello: dict[str, Any]) -> AsyncIterator[Tasks]:
    async with attach(hello, browser.session.link.calls.home, browser.confirm) as session:
        yield _board(session)
