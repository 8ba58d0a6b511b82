"""Performing an errand: do each step that the broker hands out, and report its facts."""

import asyncio
import os
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from comms.client.link import Link
from comms.protocol.errors import CommsError
from comms.protocol.operations import Operation
from comms.protocol.operations.errands import AbandonErrand, Next, ReportStep
from comms.protocol.records import Record
from comms.protocol.work_records import Facts
from comms.protocol.worker_records import Errand, Removal
from comms.work import steps

R = TypeVar("R", bound=Record)
OnStep = Callable[[str], object]
_OUTAGES = ("BROKER_", "STORE_", "START_")


class Performed(NamedTuple):
    facts: Facts | None  # of its last step
    removal: Removal | None

    def raise_if_stuck(self) -> None:
        if self.facts and self.facts.outcome in ("stuck", "failed"):
            code = self.facts.code or "GIT_FAILED"
            raise CommsError(code, self.facts.detail, self.facts.next_action)


def new_id() -> str:
    return os.urandom(8).hex()


async def follow(link: Link, begun: Next, on_step: OnStep | None = None) -> Performed:
    """Perform the errand that a request has begun, if it has begun one."""
    if not begun.errand:
        return Performed(None, begun.removal)
    return await perform(link, begun.errand, on_step=on_step)


async def perform(
    link: Link, errand: Errand, *, patient: bool = False, on_step: OnStep | None = None
) -> Performed:
    """A `patient` performer reports after an outage of any length."""
    while True:
        facts, answer = await perform_step(link, errand, patient, on_step)
        if not answer.errand:
            return Performed(facts, answer.removal)
        errand = answer.errand


async def perform_step(
    link: Link, errand: Errand, patient: bool = False, on_step: OnStep | None = None
) -> tuple[Facts, Next]:
    try:
        facts = Facts(outcome="done")
        if errand.step:
            if on_step:
                on_step(errand.step.kind)
            facts = await steps.perform_async(errand.step)
        report = ReportStep(errand=errand.id, number=errand.number, facts=facts)
        return facts, await (insist(link, report) if patient else link.request(report))
    except BaseException as error:
        abandon(link, errand)
        if isinstance(error, CommsError) and errand.step and errand.step.kind == "advance":
            cause = f"The target may have moved, but that is not recorded. {error.message}"
            raise CommsError(error.code, cause, "Mend that, and accept it again.") from None
        raise


def abandon(link: Link, errand: Errand) -> None:
    link.tell(AbandonErrand(errand=errand.id))


async def insist(link: Link, request: Operation[R]) -> R:
    while True:
        try:
            return await link.request(request)
        except CommsError as error:
            if link.calls.fatal or not error.code.startswith(_OUTAGES):
                raise
        await asyncio.sleep(0.5)
