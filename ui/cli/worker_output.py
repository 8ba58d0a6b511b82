"""Printing workers, their results and their transcripts."""

from __future__ import annotations

import os
import shutil
import sys

from comms.protocol.errors import CommsError
from comms.protocol.worker_records import OUTCOMES, Worker

from ..render import cards, worker_lines
from .run import PREFIX, Run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from comms.client.session import Session
    from comms.client.workers import Workers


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
        started = not all(w.outcome for w in found) or (
            not waits and all(w.outcome != "lost" for w in found)
        )
        if run.json:
            run.emit({"workers": found} if batch else found[0])
        elif started:
            _show_started(run, found)
        else:
            for worker in found:
                _show(run, worker, alone=not batch)
        sys.stdout.flush()
        await session.admit(w.reply.id for w in found if w.reply and w.claimed)
        return 0 if started else next(filter(None, map(_exit_status, found)), 0)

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
    run.hint(f"Results come as mail: {PREFIX} inbox. To watch: {PREFIX} hub")


def _show(run: Run, worker: Worker, alone: bool) -> None:
    if alone and worker.result is not None and not os.isatty(1):
        if worker.result_file:  # for a program to read, so whole and exactly as written
            with open(worker.result_file, "rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    else:
        failed = alone and not os.isatty(1)
        write, width = (run.err, run.err_width) if failed else (run.out, run.width)
        reply = cards.message(worker.reply, width) if worker.reply else []
        write(worker_lines.headline(worker, width) + reply)
        if not worker.reply:
            run.hint(worker.detail)
    if worker.withheld:
        run.hint(f"Its result is withheld ({worker.withheld}).", "warn", "!")
    run.hint(worker_lines.unconfirmed(worker), "bad", "!")


def transcribe(run: Run, worker: Worker, follow: bool) -> int:
    from comms.workers.transcript import Reader

    reader, revision = Reader(worker.transcript or ""), None
    while not worker.withheld:
        written = reader.read()
        if run.json:
            for note in written:
                run.emit(note)
        else:
            run.out(worker_lines.notes(written, run.width))
        if not follow:
            return 0
        revision = run.call("watch", all=True, after=revision)["revision"]
        who = {"human": run.human, "piped": not run.on_screen}
        worker = Worker.load(run.call("worker", worker=worker.id, **who))
    cause = f"The transcript of {worker.id} is withheld ({worker.withheld})."
    raise CommsError("HUMAN_REQUIRED", cause)
