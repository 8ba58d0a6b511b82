"""The hub's Agents tab: the tree of workers, and each one's live transcript."""

import asyncio
import contextlib
import os
import time
from collections import deque

from comms.client.session import Session
from comms.client.tasks import Tasks
from comms.client.workers import Workers
from comms.commands import workers as commands
from comms.commands.declaring import Command
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import LIVE, Worker
from comms.system import interpreter
from comms.workers.transcript import Note, Reader

from ..render import cards, transcripts, worker_lines, worker_rows
from ..render.text import Line, count
from . import acting
from .browser import Action, Browser, Page, Row, opens
from .changes import LIMIT_BYTES, ChangePage

_TAIL_BYTES = 256 << 10
# So many workers that ended this lately stay in the list, where a person may be watching them.
_JUST_ENDED = 3
_JUST_ENDED_SECONDS = 600


class WorkersPage(Page):
    title = "Agents"
    previews = True

    def __init__(self) -> None:
        self._workers: list[Worker] = []
        self._titles: dict[str, str] = {}
        self._search = ""
        self._unfolded = False

    async def load(self, session: Session) -> None:
        self._workers = await Workers(session, human=True).all()
        for task_id in {worker.task for worker in self._workers} - self._titles.keys():
            if task_id:
                with contextlib.suppress(CommsError):  # it may have been pruned
                    self._titles[task_id] = (await Tasks(session, human=True).get(task_id)).title
        self.status = self._search and f"“{self._search}”"

    def counts_seconds(self) -> bool:
        return any(worker.state in LIVE for worker in self._workers)

    def rows(self, width: int) -> list[Row]:
        if not self._workers:
            return [Row(None, worker_lines.nobody(width))]
        listed = self._found() if self._search else self._unfinished()
        folded = 0 if self._search else len(self._workers) - len(listed)
        shown = self._workers if self._unfolded and folded else listed
        rows = [_row(*each) for each in worker_rows.rows(shown, self._titles, width)]
        if folded:
            mark = "▾" if self._unfolded else "▸"
            fold = [("dim", f"{mark} {count(folded, 'finished worker')}")]
            rows.append(Row("finished", [fold], {"enter": self._folding()}))
        return rows or [Row(None, cards.note("No worker fits. / searches again.", width))]

    def actions(self) -> dict[str, Action]:
        return {"/": ("search", self._ask_search), "z": self._folding()}

    def _unfinished(self) -> list[Worker]:
        ended = sorted(self._workers, key=lambda worker: worker.ended_at or 0)[-_JUST_ENDED:]
        since = time.time() - _JUST_ENDED_SECONDS
        kept = {self.selected, *(each.id for each in ended if (each.ended_at or 0) > since)}
        return [each for each in self._workers if each.state != "parked" or each.id in kept]

    def _found(self) -> list[Worker]:
        def fits(worker: Worker) -> bool:
            said = (worker.id, worker.name, worker.profile, worker.subject, worker.task)
            title = self._titles.get(worker.task or "")
            text = " ".join(filter(None, [*said, title, worker.outcome or worker.state])).casefold()
            return all(word in text for word in self._search.casefold().split())

        return list(filter(fits, self._workers))

    def _folding(self) -> Action:
        async def toggle(browser: Browser) -> None:
            self._unfolded = not self._unfolded

        return "fold" if self._unfolded else "unfold", toggle

    async def _ask_search(self, browser: Browser) -> None:
        self._search = await browser.read("Search:") or ""
        self.selected = None


def _row(worker: Worker, line: Line) -> Row:
    def page() -> Page:
        return TranscriptPage(worker.id)

    return Row(worker.id, [line], {"enter": opens("transcript", page), **_controls(worker)}, page)


class TranscriptPage(Page):
    follows = True

    def __init__(self, worker_id: str) -> None:
        self._id = self.title = worker_id
        self._worker: Worker | None = None
        self._reader: Reader | None = None
        self._notes: deque[Note] = deque()
        self._expanded = False
        self._drawn: dict[int, list[Line]] = {}

    async def load(self, session: Session) -> None:
        worker = self._worker = await Workers(session, human=True).get(self._id)
        self.title = worker.name
        self.status = worker.outcome or worker.state
        self._reader = self._reader or Reader(worker.transcript or "", _TAIL_BYTES)

    def counts_seconds(self) -> bool:
        return bool(self._worker and self._worker.state in LIVE)

    def _catch_up(self, reader: Reader) -> None:
        if written := reader.read():
            self._notes += written
            size = sum(len(note.text) for note in self._notes)
            while size > _TAIL_BYTES:
                size -= len(self._notes.popleft().text)
                reader.skipped = True
            self._drawn.clear()

    def rows(self, width: int) -> list[Row]:
        if not (self._worker and self._reader):
            return []
        if not self.scrolled:  # while the person reads further up, it holds still
            self._catch_up(self._reader)
        if width not in self._drawn:
            self._drawn = {width: transcripts.lines(self._notes, width, self._expanded)}
        whole = f"Only the end is here. For all of it: comms workers {self._id} --transcript"
        lines = [
            *(cards.note(whole, width) if self._reader.skipped else []),
            *self._drawn[width],
            [],
            *worker_lines.headline(self._worker, width),
        ]
        trouble = self._worker.trouble
        for remark in (trouble.detail if trouble else "", self._worker.detail):
            lines += cards.note(remark, width, "warn") if remark else []
        return [Row(None, lines)]

    def actions(self) -> dict[str, Action]:
        async def toggle(browser: Browser) -> None:
            self._expanded = not self._expanded
            self._drawn.clear()

        if not self._worker:
            return {}
        output = "fold output" if self._expanded else "expand output"
        return {"enter": (output, toggle), **_controls(self._worker)}


class WorkerPage(ChangePage):
    """What a worker may do, and what it has changed."""

    def __init__(self, worker: Worker, part: int) -> None:
        super().__init__(part)
        self._worker = worker
        self.title = "diff" if part else "about"

    async def load(self, session: Session) -> None:
        worker = self._worker = await Workers(session, human=True).get(self._worker.id)
        self.has_change = worker.worktree is not None
        self.version = worker.generation, worker.state
        if worker.worktree:
            self.whole = f"git diff {worker.worktree.base[:10]} {worker.worktree.branch}"
        await self.load_change(session)

    async def patch(self, session: Session) -> bytes:
        return await Workers(session, human=True).diff(self._worker, limit=LIMIT_BYTES)

    def headline(self, width: int) -> list[Line]:
        return worker_lines.headline(self._worker, width)

    def summary(self, width: int) -> list[Line]:
        return worker_lines.details(self._worker, width)


def _controls(worker: Worker) -> dict[str, Action]:
    """Each is pinned to the generation on the screen when its key is pressed."""

    async def run(browser: Browser, command: Command, **values: str) -> str:
        pinned = {"worker": worker.id, "generation": worker.generation}
        return await acting.run(browser, command, None, **pinned, **values)

    async def steer(browser: Browser) -> str | None:
        text = await browser.read(f"Steer {worker.name}:")
        return text and await run(browser, commands.steer, text=text)

    async def follow_up(browser: Browser) -> str | None:
        text = await browser.read(f"Follow up with {worker.name}:")
        return text and await run(browser, commands.followup, text=text)

    async def stop(browser: Browser) -> str | None:
        yes = "Its processes end, and so do all the workers below it."
        if not await acting.agrees(browser, f"Stop {worker.name}?", worker.subject, yes):
            return None
        return await run(browser, commands.stop)

    async def pane(browser: Browser) -> str:
        await _open_pane(worker, browser.session.link.calls.home.path)
        return f"Opened {worker.name} in a pane."

    controls: dict[str, Action] = {"f": ("follow up", follow_up)}
    if worker.state in LIVE:
        controls = {"s": ("steer", steer), "x": ("stop", stop)}
    if worker.worktree:
        controls["D"] = opens("diff", lambda: WorkerPage(worker, 1))
    controls["i"] = opens("about", lambda: WorkerPage(worker, 0))
    if os.environ.get("TMUX"):
        controls["t"] = "tmux pane", pane
    return controls


async def _open_pane(worker: Worker, home: str) -> None:
    # Given several words, tmux runs them without a shell.
    follow = interpreter.command("comms.ui", "workers", worker.id, "--follow")
    split = ["tmux", "split-window", "-d", "-h", "-e", f"COMMS_HOME={home}", "--", *follow]
    try:
        tmux = await asyncio.create_subprocess_exec(
            *split, stdin=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
        )
        said = (await tmux.communicate())[1].decode(errors="replace").strip()
        if not tmux.returncode:
            return
    except OSError as error:
        said = error.strerror or ""
    raise CommsError("BAD_INPUT", f"tmux opened no pane: {said}.", "Press Enter to read it here.")
