"""A model's waits: for the first of some asks, workers and tasks, or for all of a batch."""

import asyncio
import contextlib
from collections.abc import Sequence

from comms.agent import team_wording, wording
from comms.agent.phrasing import call
from comms.agent.tool import ToolContext, ToolResult
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Message
from comms.protocol.task_records import FINISHED, SCHEDULED, Waited
from comms.protocol.worker_records import Worker

SECONDS = 600.0  # a model that times out spends a whole turn on waiting again
_MOMENT = 2.0  # for the broker to say what it knows already
_LEAST_BYTES = 600  # of a result, to be worth showing beside others
_Wait = asyncio.Task[Message] | asyncio.Task[Waited]


def listed(ids: str | None) -> list[str]:
    return (ids or "").replace(",", " ").split()


async def first_of(box: ToolContext, ids: Sequence[str], timeout: float) -> ToolResult:
    limits.check_timeout(timeout)
    waits = _begin(box, list(dict.fromkeys(ids)))
    try:
        await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    except BaseException:
        await _give_back(box, await _end(waits))
        raise
    lines: list[str] = []
    replies: list[Message] = []
    workers: list[Worker] = []
    left: list[str] = []
    for its, outcome in zip(waits.values(), await _end(waits), strict=True):
        if isinstance(outcome, Message):
            lines.append(f"{its[0]} is answered, by [{outcome.respond_to}].")
            replies.append(outcome)
        elif isinstance(outcome, Waited):
            for need in outcome.needs:
                lines.append(team_wording.task(await box.session.tasks.get(need.task), box.word))
            workers += [*outcome.workers, *await _reports(box, outcome)]
            left += _unfinished(its, outcome)
        elif isinstance(outcome, CommsError):
            lines.append(f"{' '.join(its)}: {outcome.worded(box.word)}")
        elif isinstance(outcome, asyncio.CancelledError):
            left += its
        else:
            raise outcome
    if not (lines or workers):
        lines.append("Nothing has come yet.")
    if left:
        lines.append(f"To wait on: {call('comms_ask', wait_for=left)}")
    return await _result(box, lines, workers, replies)


async def whole_board(box: ToolContext, timeout: float) -> ToolResult:
    """Until a task needs something, or all are finished. One that lands by itself needs nothing."""
    ids = [task.id for task in await box.session.tasks.all(brief=True)][:SCHEDULED]
    if not ids:
        return ToolResult("Every task is finished.")
    left = set(ids)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while left:
                needs = await box.session.tasks.wait(*left)
                if any(need.reason not in FINISHED for need in needs):
                    break
                left -= {need.task for need in needs}
    return await first_of(box, ids, _MOMENT)


async def all_of(box: ToolContext, workers: list[Worker]) -> ToolResult:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(SECONDS):
            workers = await box.session.workers.wait_all(workers, admit=False)
    return await outcomes(box, workers)


async def outcomes(box: ToolContext, workers: Sequence[Worker]) -> ToolResult:
    lines = []
    if live := [each.id for each in workers if not each.outcome]:
        how = call("comms_ask", wait_for=live)
        lines.append(f"Each result comes as mail and wakes you, so do not poll. To wait: {how}")
    return await _result(box, lines, workers, [])


def _begin(box: ToolContext, ids: list[str]) -> dict[_Wait, list[str]]:
    """None has a timer of its own, or it would end the others by running out first."""
    session = box.session
    waits: dict[_Wait, list[str]] = {}
    for each in ids:
        if each.startswith("m-"):
            reply = session.wait_on(each, timeout=limits.TIMEOUT_MAX, admit=False)
            waits[asyncio.create_task(reply)] = [each]
    if others := [each for each in ids if not each.startswith("m-")]:
        waits[asyncio.create_task(session.workers.wait_any(others, admit=False))] = others
    return waits


async def _end(waits: dict[_Wait, list[str]]) -> list[Message | Waited | BaseException]:
    for wait in waits:
        wait.cancel()  # which gives back a reply that is on its way
    return await asyncio.gather(*waits, return_exceptions=True)


async def _give_back(box: ToolContext, ended: list[Message | Waited | BaseException]) -> None:
    claimed = [each for each in ended if isinstance(each, Message)]
    for each in ended:
        if isinstance(each, Waited):
            claimed += _claimed(each.workers)
    await box.session.release([message.id for message in claimed], unseen=True)


def _unfinished(ids: list[str], waited: Waited) -> list[str]:
    over = {need.task for need in waited.needs if not need.question}
    for worker in waited.workers:
        if worker.outcome:
            over |= {worker.id, worker.name}
    return [each for each in ids if each not in over]


async def _reports(box: ToolContext, waited: Waited) -> list[Worker]:
    """The unread results of these tasks' workers, which would otherwise cost another turn."""
    found = []
    for need in waited.needs:
        with contextlib.suppress(CommsError):
            worker = await box.session.workers.get(need.task)
            if worker.parent == box.session.id and (worker.outcome or need.question):
                found.append(await box.session.workers.wait(worker, admit=False))
    return [worker for worker in found if worker.claimed]


def _claimed(workers: Sequence[Worker]) -> list[Message]:
    return [worker.taken for worker in workers if worker.taken]


async def _result(
    box: ToolContext, lines: list[str], workers: Sequence[Worker], replies: list[Message]
) -> ToolResult:
    """The messages share the budget. Those that would get too little are left to come as mail."""
    head = "\n".join([*(_standing(each) for each in workers), *lines])
    room = box.budget - len(head.encode()) - 50
    claimed = [*replies, *_claimed(workers)]
    shown = claimed[: max(1, room // _LEAST_BYTES)]
    if left := claimed[len(shown) :]:
        await box.session.release((message.id for message in left), unseen=True)
        head += f"\n{len(left)} more come as mail."
    return ToolResult(f"{head}\n\n{wording.batch(shown, room)}".strip(), messages=shown)


def _standing(worker: Worker) -> str:
    line = team_wording.worker(worker)
    if worker.question:
        how = call("comms_message", respond_to=worker.question.respond_to)
        return f"{line} A question waits for your answer ({worker.question.id}): {how}"
    if worker.withheld:
        return f"{line} Its result is withheld ({worker.withheld})."
    if worker.reply and not worker.claimed:
        return f"{line} Its result came as mail: {call('comms_inspect', id=worker.reply.id)}"
    return line
