"""Workers and tasks in Pi: the live widget above the editor, and the team tools' calls."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from comms.client.session import Session
from comms.client.tasks import Tasks
from comms.client.workers import Workers
from comms.hosts.extension.pipe import Pipe
from comms.protocol.errors import CommsError
from comms.protocol.task_records import Task
from comms.protocol.worker_records import Worker
from comms.system.config import ConfigFile

from ..render import task_panel, worker_rows
from ..render.text import Line, clip, count, quote

_LOADED = 200  # tasks
_SETTLE_SECONDS = 0.25  # under heavy traffic, look no more often than this
_TICK_SECONDS = 1.0  # a running worker's clock
_TEXT_LINES = 400
_ORDER = ("review", "running", "claimed", "open", "blocked")  # what needs the person comes first


async def keep_widget(session: Session, pipe: Pipe) -> None:
    """Until cancelled. If the session breaks, the widget goes, and the footer says why."""
    changed = asyncio.Event()
    config = ConfigFile(session.link.calls.home)

    async def notice_changes() -> None:
        with contextlib.suppress(CommsError):
            async for _ in session.watch(everything=True):
                changed.set()
                await asyncio.sleep(_SETTLE_SECONDS)

    watching = asyncio.create_task(notice_changes())
    workers: list[Worker] = []
    tasks: list[Task] = []
    shown: list[Line] = []
    try:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TICK_SECONDS if workers else None):
                    await changed.wait()
                changed.clear()
                workers, tasks = await _load(session) if config.lenient().widget_lines else ([], [])
            width = max(20, pipe.columns - 2)
            lines = widget(workers, tasks, width, config.lenient().widget_lines)
            if lines != shown:
                pipe.tell("widget", lines=(shown := lines))
    finally:
        watching.cancel()


async def _load(session: Session) -> tuple[list[Worker], list[Task]]:
    """The workers at work below this session, and its repository's unfinished tasks."""
    human = session.approve is not None
    try:
        everyone = await Workers(session, human).all()
        tasks = await Tasks(session, human).all(brief=True, limit=_LOADED)
    except CommsError:
        return [], []
    family = {session.id}
    for worker in sorted(everyone, key=lambda each: each.depth):
        if worker.parent in family:
            family.add(worker.id)
    return [each for each in everyone if each.id in family and each.state != "parked"], tasks


def widget(workers: Sequence[Worker], tasks: Sequence[Task], width: int, height: int) -> list[Line]:
    """Nothing at all while there is no work. Every line is clipped, and so inert."""
    if not height or not (workers or tasks):
        return []
    counts = []
    if workers:
        counts.append(count(len(workers), "worker"))
    if tasks:
        counts.append(f"{_LOADED}+ tasks" if len(tasks) == _LOADED else count(len(tasks), "task"))
    lines: list[Line] = [[("dim", " · ".join([*counts, "/comms hub"]))]]
    # A task's row stands for its worker too. Where both kinds abound, each has half the room.
    apart = [worker for worker in workers if not worker.task]
    room = height - 1
    lines += [line for _, line in worker_rows.rows(apart, {}, width)][
        : max(room // 2, room - len(tasks))
    ]
    first = sorted(tasks, key=lambda task: _ORDER.index(task.state))
    lines += task_panel.rows(first[: height - len(lines)], width)
    return [clip(line, width) for line in lines]


def call_lines(arguments: Mapping[str, Any], width: int, expanded: bool) -> list[Line]:
    """What a call of a team tool asks for. The model wrote the arguments, so they may be wrong."""
    batch = arguments.get("batch")
    if not isinstance(batch, list) or not batch:
        return _request(arguments, width, expanded)
    lines = []
    for item in batch:
        fields = item if isinstance(item, dict) else {"text": item}
        lines += _request({**arguments, **fields}, width, expanded)
    return lines


def _request(arguments: Mapping[str, Any], width: int, expanded: bool) -> list[Line]:
    head: Line = [("key", str(arguments.get("action")))]
    for name in ("id", "profile", "to"):
        if arguments.get(name):
            head.append(("name", f" {arguments[name]}"))
    for name in ("worktree", "merge"):
        if arguments.get(name) is True:
            head.append(("dim", f" --{name}"))
    text = arguments.get("title") or arguments.get("text")
    if not isinstance(text, str):
        return [clip(head, width)]
    if not expanded:
        return [clip([*head, ("dim", " · "), ("", text[: 2 * width])], width)]
    body = list(quote(text[: _TEXT_LINES * width], width, [("dim", "│ ")]))
    return [clip(head, width), *body[:_TEXT_LINES]]
