"""The hub's Agents tab: the tree of workers, and each one's live transcript."""

import asyncio
import os
from collections import deque

from comms.client import changes
from comms.client.session import Session
from comms.client.workers import Workers
from comms.protocol.errors import CommsError
from comms.protocol.records import Card, Who
from comms.protocol.task_records import Attempt
from comms.protocol.worker_records import LIVE, Worker
from comms.system import interpreter
from comms.workers.transcript import Note, Reader

from ..render import cards, worker_lines
from ..render.text import Line
from .browser import Action, Browser, Page, Row, opens
from .diff import LIMIT_BYTES, DiffPage

_TAIL_BYTES = 256 << 10


class WorkersPage(Page):
    title = "Agents"
    tick = 1.0

    def __init__(self) -> None:
        self._workers: list[Worker] = []

    async def load(self, session: Session) -> None:
        self._workers = await Workers(session, human=True).all()

    def rows(self, width: int) -> list[Row]:
        rows = [_row(*each) for each in worker_lines.tree(self._workers, width)]
        return rows or [Row(None, worker_lines.nobody(width))]


class TranscriptPage(Page):
    follows = True
    tick = 1.0

    def __init__(self, worker_id: str) -> None:
        self._id = self.title = worker_id
        self._worker: Worker | None = None
        self._reader: Reader | None = None
        self._notes: deque[Note] = deque()
        self._unread = True
        self._drawn: dict[int, list[Line]] = {}

    async def load(self, session: Session) -> None:
        worker = self._worker = await Workers(session, human=True).get(self._id)
        self.title, self.alert = worker.name, worker.outcome or worker.state
        self._reader = self._reader or Reader(worker.transcript or "", _TAIL_BYTES)
        self._unread = True

    def _catch_up(self, reader: Reader) -> None:
        self._unread = False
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
        if self._unread and not self.scrolled:  # while the person reads further up, it holds still
            self._catch_up(self._reader)
        if width not in self._drawn:
            self._drawn = {width: worker_lines.notes(self._notes, width, collapsed=True)}
        whole = f"Only the end is here. For all of it: comms workers {self._id} --transcript"
        lines = [
            *(cards.note(whole, width) if self._reader.skipped else []),
            *self._drawn[width],
            [],
            *worker_lines.details(self._worker, width),
        ]
        return [Row(None, lines)]

    def actions(self) -> dict[str, Action]:
        return _controls(self._worker) if self._worker else {}


def _row(worker: Worker, line: Line) -> Row:
    show = opens("transcript", lambda: TranscriptPage(worker.id))
    return Row(worker.id, [line], {"enter": show, **_controls(worker)})


def _controls(worker: Worker) -> dict[str, Action]:
    """Each is pinned to the generation on the screen when its key is pressed."""

    async def steer(browser: Browser) -> str | None:
        if not (text := await browser.read(f"Steer {worker.name}:")):
            return None
        await Workers(browser.session, human=True).steer(worker, text)
        return worker_lines.steered(worker)

    async def follow_up(browser: Browser) -> str | None:
        if not (text := await browser.read(f"Follow up with {worker.name}:")):
            return None
        revived = await Workers(browser.session, human=True).followup(worker, text)
        return f"{worker.name} is at generation {revived.generation}."

    async def stop(browser: Browser) -> str | None:
        card = Card(
            id="",
            title=f"Stop {worker.name} ({worker.id}, generation {worker.generation})?",
            subject=worker.subject,
            yes="Its processes end, and so do all the workers below it.",
            no="It goes on.",
        )
        if not await browser.confirm(card, "Stop it?"):
            return None
        ended = await Workers(browser.session, human=True).stop(worker)
        return worker_lines.unconfirmed(ended) or f"{worker.name}: {ended.outcome}."

    async def pane(browser: Browser) -> str:
        await _open_pane(worker, browser.session.link.calls.home.path)
        return f"Opened {worker.name} in a pane."

    controls: dict[str, Action] = {"f": ("follow up", follow_up)}
    if worker.state in LIVE:
        controls = {"s": ("steer", steer), "x": ("stop", stop)}
    if worker.worktree:
        controls["D"] = opens("diff", lambda: _diff_page(worker))
    if os.environ.get("TMUX"):
        controls["t"] = "tmux pane", pane
    return controls


def _diff_page(worker: Worker) -> Page:
    assert worker.worktree
    attempt = Attempt(
        worker=Who(id=worker.id, name=worker.name),
        generation=worker.generation,
        state=worker.state,
        outcome=worker.outcome,
        queued_at=worker.queued_at,
        ended_at=worker.ended_at,
        worktree=worker.worktree,
    )

    async def read(session: Session) -> bytes:
        return await asyncio.to_thread(changes.diff, attempt, limit=LIMIT_BYTES)

    return DiffPage(read, f"git diff {worker.worktree.base[:10]} {worker.worktree.branch}")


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
