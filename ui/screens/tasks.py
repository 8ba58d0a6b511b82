"""The hub's Tasks tab, with the boards of all scopes and repositories, and the review of a task."""

import time
from collections.abc import Iterable, Sequence

from comms.client.session import Session
from comms.client.tasks import Tasks
from comms.commands import task_board
from comms.protocol.hints import Do
from comms.protocol.task_records import FINISHED, STATES, Task

from ..render import cards, task_panel, views
from ..render.text import Line
from . import acting, task_keys
from .acting import Hello
from .browser import Action, Browser, Page, Row, opens
from .changes import LIMIT_BYTES, ChangePage
from .task_keys import SETTLING, TaskKeys
from .workers import TranscriptPage

_LISTED = 500
_RECENT_SECONDS = 24 * 3600
NEEDS_YOU = "Needs you"
AT_WORK = "At work"
WAITING = "Waiting"
FINISHED_TASKS = "Finished"
_SECTIONS = (NEEDS_YOU, AT_WORK, WAITING, FINISHED_TASKS)


async def current(session: Session, states: Sequence[str] = (), search: str = "") -> list[Task]:
    """With no `states`, the unfinished tasks and those that were finished lately."""
    board = Tasks(session, human=True)
    return await board.all(
        states, search=search, everywhere=True, brief=True, limit=_LISTED, recent=_RECENT_SECONDS
    )


def section_of(task: Task) -> str:
    if task.state in FINISHED:
        return NEEDS_YOU if task.unmerged else FINISHED_TASKS
    if task.need:
        return NEEDS_YOU
    return AT_WORK if task.stage or task.state in ("running", "claimed") else WAITING


def just_started(tasks: Iterable[Task]) -> bool:
    """A task's time is in seconds only for its first minute."""
    starts = [task.started_at for task in tasks if task.started_at and not task.ended_at]
    return time.time() - max(starts, default=0) < 61


def row(task: Task, lines: list[Line], actor: Hello) -> Row:
    def page(part: int = 0) -> Page:
        return TaskPage(task, actor, part)

    actions = {"enter": opens("review" if task.state == "review" else "open", page)}
    if "diff" in task.offers:
        actions["D"] = opens("diff", lambda: page(1))
    return Row(task.id, lines, actions | TaskKeys(task, actor).all(), page)


class TasksPage(Page):
    title = "Tasks"
    previews = True

    def __init__(self, actor: Hello) -> None:
        self._actor = actor
        self._tasks: list[Task] = []
        self._shows_all = False
        self._search = ""
        self._drawn: dict[tuple[int, int], list[Row]] = {}

    async def load(self, session: Session) -> None:
        states = STATES if self._shows_all or self._search else ()
        self._tasks = await current(session, states, self._search)
        self._drawn = {}
        self.status = "all" if self._shows_all else ""
        if self._search:
            self.status = f"“{self._search}”"

    def counts_seconds(self) -> bool:
        return just_started(self._tasks)

    def rows(self, width: int) -> list[Row]:
        when = width, int(time.time()) // (1 if self.counts_seconds() else 30)
        if when not in self._drawn:  # a long board is not drawn again for each key
            self._drawn = {when: self._rows(width)}
        return self._drawn[when]

    def _rows(self, width: int) -> list[Row]:
        if not self._tasks:
            return [Row(None, cards.note("No task fits. n adds one; f shows older ones.", width))]
        sections: dict[str, list[Row]] = {title: [] for title in _SECTIONS}
        for task, line in zip(self._tasks, task_panel.rows(self._tasks, width), strict=True):
            sections[section_of(task)].append(row(task, [line], self._actor))
        sections[FINISHED_TASKS].reverse()
        rows = [Row(None, totals)] if (totals := task_panel.totals(self._tasks, width)) else []
        for title, section in sections.items():
            if section:
                rows += [Row(*views.heading(title, not rows, len(section))), *section]
        if len(self._tasks) == _LISTED:
            rows.append(Row(None, cards.note(f"Only the first {_LISTED}: / searches.", width)))
        return rows

    def actions(self) -> dict[str, Action]:
        return {
            "n": ("new", self._add),
            "R": ("run ready", self._run_ready),
            "/": ("search", self._ask_search),
            "f": ("recent" if self._shows_all else "all", self._toggle_all),
        }

    async def _add(self, browser: Browser) -> str | None:
        title = await browser.read("New task:")
        return title and await acting.run(browser, task_board.add, title=title)

    async def _run_ready(self, browser: Browser) -> str | None:
        return await task_keys.start(browser, self._actor, "the open tasks here", "--ready")

    async def _toggle_all(self, browser: Browser) -> None:
        self._shows_all = not self._shows_all
        self.selected = None

    async def _ask_search(self, browser: Browser) -> None:
        self._search = await browser.read("Search:") or ""
        self.selected = None


class TaskPage(ChangePage):
    """Once a task in review is settled, the page goes on to the next one."""

    def __init__(self, task: Task, actor: Hello, part: int) -> None:
        super().__init__(part)
        self._task = task
        self._actor = actor
        self._passed: set[str] = set()
        self._seen: str | None = None  # the commit

    async def load(self, session: Session) -> None:
        board = Tasks(session, human=True)
        task = self._task = await board.get(self._task)
        self.title = task.id
        self.has_change = "diff" in task.offers
        self.version = task.id, task.commit, task.stage
        self.whole = str(Do("task diff", task.id))
        await self.load_change(session)
        if task.commit != self._seen:
            self._seen = task.commit
            await board.seen(task)

    async def patch(self, session: Session) -> bytes:
        return await Tasks(session, human=True).diff(self._task, limit=LIMIT_BYTES)

    def headline(self, width: int) -> list[Line]:
        return task_panel.headline(self._task, width)

    def counts_seconds(self) -> bool:
        return just_started([self._task])

    def summary(self, width: int) -> list[Line]:
        return task_panel.panel(self._task, width)

    def actions(self) -> dict[str, Action]:
        task = self._task
        keys = TaskKeys(task, self._actor).all()
        settling: dict[str, Action] = {}
        if task.need and task.state not in FINISHED:
            settling = {key: self._then_next(keys.pop(key)) for key in SETTLING if key in keys}
        foremost = ("a",) if task.need and task.need.question else ("m", "b")
        first = {key: settling.pop(key) for key in foremost if key in settling}
        actions = super().actions() | first
        if task.need and task.state not in FINISHED:
            actions["n"] = "next task", self._next
        if task.attempts:
            worker = (task.work or task.attempts[-1]).worker
            actions["t"] = opens("transcript", lambda: TranscriptPage(worker.id))
        return actions | settling | keys

    def _then_next(self, action: Action) -> Action:
        async def act(browser: Browser) -> str | None:
            if not isinstance(said := await action[1](browser), str):
                return None
            return f"{said} {await self._next(browser) or ''}".strip()

        return action[0], act

    async def _next(self, browser: Browser) -> str | None:
        self._passed.add(self._task.id)
        for task in await current(browser.session):
            if section_of(task) == NEEDS_YOU and task.id not in self._passed:
                self._task = task
                self.turn_to(0)
                return None
        self.over = True
        return "No other task needs you."
