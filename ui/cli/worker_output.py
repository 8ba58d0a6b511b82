"""Printing workers, their results and their transcripts."""

from __future__ import annotations

import os
import shutil
import sys

from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Watch
from comms.protocol.operations.workers import GetWorker
from comms.protocol.worker_records import OUTCOMES, Worker

from ..render import worker_lines
from .run import PREFIX, Run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from comms.client.session import Session
    from comms.client.workers import Workers
    from comms.workers.transcript import Note


def workers_of(run: Run, session: Session) -> Workers:
    from comms.client.workers import Workers

    return Workers(session, human=run.human, piped=not run.on_screen)


def say_waiting(run: Run, started: list[Worker]) -> None:
    if run.human:
        ids = ", ".join(worker.id for worker in started)
        run.hint(f"Waiting for {ids}. Ctrl-C leaves it running; {PREFIX} hub shows it live.")


def report(
    run: Run,
    work: Callable[[Workers], Awaitable[list[Worker]]],
    batch: bool = False,
    waits: bool = True,
) -> int:
    """Show the workers that `work` gives, and only then admit their results."""

    async def shown(session: Session) -> int:
        found = await work(workers_of(run, session))
        # Without a wait, how quickly a worker ends must not change what the command does.
        if waits:
            started = not all(worker.outcome for worker in found)
        else:
            started = all(worker.outcome != "lost" for worker in found)
        if run.json:
            run.emit({"workers": found} if batch else found[0])
        elif started:
            _show_started(run, found)
        else:
            for worker in found:
                _show(run, worker, alone=not batch)
        sys.stdout.flush()
        await session.admit(w.reply.id for w in found if w.reply and w.claimed)
        if started:
            return 0
        return next(filter(None, map(_exit_status, found)), 0)

    approve = None
    if run.human:
        from ..screens import terminal

        approve = terminal.confirm
    try:
        return run.with_session(shown, approve)
    except KeyboardInterrupt:
        fix = f"Any worker that started goes on: {PREFIX} workers lists it, {PREFIX} stop ends it."
        raise CommsError("INTERRUPTED", "Stopped waiting.", fix) from None


def _exit_status(worker: Worker) -> int:
    if worker.withheld:
        return CommsError("HELD", "").exit_status
    return OUTCOMES.get(worker.outcome or "", 1)


def _show_started(run: Run, found: list[Worker]) -> None:
    if os.isatty(1):
        run.out([line for _, line in worker_lines.tree(found, run.width)])
    else:
        print(*(worker.id for worker in found), sep="\n")
    for worker in found:
        if worker.worktree:
            run.hint(f"{worker.name} works on {worker_lines.worktree(worker)}")
    run.hint(f"Results come as mail: {PREFIX} inbox. To watch: {PREFIX} hub")


def _show(run: Run, worker: Worker, alone: bool) -> None:
    if alone and worker.result is not None and not os.isatty(1):
        if worker.result_file:  # for a program to read, so whole and exactly as written
            with open(worker.result_file, "rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    else:
        failed = alone and not os.isatty(1)
        write, width = (run.err, run.err_width) if failed else (run.out, run.width)
        write(worker_lines.headline(worker, width) + worker_lines.result(worker, width))
    if not worker.reply or worker.outcome == "completed":  # or else the reply says it
        run.hint(worker.detail)
    if worker.withheld:
        run.hint(f"Its result is withheld ({worker.withheld}).", "warn", "!")
    run.hint(worker_lines.unconfirmed(worker), "bad", "!")


def transcribe(run: Run, worker: Worker, follow: bool) -> int:
    from comms.workers.transcript import Reader

    reader, revision = Reader(worker.transcript or ""), None
    while not worker.withheld:
        if run.json:
            for batch in reader.batches():
                for note in batch:
                    run.emit(note)
        else:
            for batch in reader.whole_lines():
                _print_notes(run, batch)
        if not follow:
            return 0
        client = run.connect()
        revision = client.request(Watch(all=True, after=revision, human=run.on_screen)).revision
        worker = client.request(
            GetWorker(worker=worker.id, human=run.human, piped=not run.on_screen)
        )
    cause = f"The transcript of {worker.id} is withheld ({worker.withheld})."
    raise CommsError("HUMAN_REQUIRED", cause)


def _print_notes(run: Run, notes: list[Note]) -> None:
    if os.isatty(1):
        run.out(worker_lines.notes(notes, run.width))
        return
    sys.stdout.buffer.write(worker_lines.plain_notes(notes).encode())
    sys.stdout.buffer.flush()
