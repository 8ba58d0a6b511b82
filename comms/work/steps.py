"""Performing a step. The caller has the person's environment, and is outside any fence."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator

from comms.protocol.errors import CommsError
from comms.protocol.work_records import Facts, Step
from comms.work import attempts, checks, landing, layout, preparing, removal, shell, target
from comms.work.git import Crew
from comms.work.site import Site

Performer = Callable[[Site, Step], Facts]


def _record(site: Site, step: Step) -> Facts:
    return Facts(outcome="done", snapshot=attempts.record(site, step))


def _prepared(performer: Performer) -> Performer:
    def perform(site: Site, step: Step) -> Facts:
        if not site.whole and (made := preparing.prepare(site, step)).outcome != "done":
            return made
        return performer(site, step)

    return perform


_PERFORMERS: dict[str, Performer] = {
    "prepare": preparing.prepare,
    "record": _record,
    "check": _prepared(checks.check),
    "merge": _prepared(attempts.merge),
    "build": landing.build,
    "advance": target.advance,
    "inspect": removal.inspect,
    "remove": removal.remove,
}


def perform(step: Step, crew: Crew | None = None) -> Facts:
    """Whatever goes wrong in Git or on the disk is a fact too: the step is `stuck`."""
    crew = crew or Crew(step.worktree.path)
    if step.kind == "check" and not step.checkout.checks:
        return Facts(outcome="done")
    try:
        site = Site(step.worktree.path, step.checkout, crew)
        with contextlib.nullcontext() if step.kind == "inspect" else _turn(step, crew):
            return _PERFORMERS[step.kind](site, step)
    except OSError as error:
        return _stuck(step, shell.unwritable(error))
    except CommsError as error:
        return _stuck(step, error)


async def perform_async(step: Step) -> Facts:
    """If this is cancelled, the step's processes have ended by the time that it raises.

    A landing that had begun to change the person's files returns instead, to say so.
    """
    crew = Crew(step.worktree.path)
    performing = asyncio.ensure_future(asyncio.to_thread(perform, step, crew))
    try:
        return await asyncio.shield(performing)
    except asyncio.CancelledError:
        crew.stop()
        facts = await performing
        if step.kind == "advance":
            return facts
        raise


def _stuck(step: Step, error: CommsError) -> Facts:
    detail = error.message
    if step.kind == "build":
        detail += " Nothing has landed."
    return Facts(outcome="stuck", code=error.code, detail=detail, next_action=error.next_action)


@contextlib.contextmanager
def _turn(step: Step, crew: Crew) -> Iterator[None]:
    """One step at a time in a worktree, with no process left of one that was killed."""
    busy = os.path.join(step.folder, "step")
    os.makedirs(step.folder, 0o700, exist_ok=True)
    with layout.alone(step.folder, crew):
        if os.path.exists(busy):
            shell.end_strays(crew.mark)
        os.close(os.open(busy, os.O_CREAT, 0o600))
        try:
            yield
        finally:
            layout.remove(busy)
