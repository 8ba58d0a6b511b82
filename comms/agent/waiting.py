"""One wait, for whichever comes first of some asks, workers and tasks."""

import asyncio
from collections.abc import Sequence

from comms.agent import wording
from comms.agent.phrasing import call
from comms.agent.tool import ToolContext, ToolResult
from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Message

SECONDS = 600.0  # a model that times out spends a whole turn on waiting again


async def first_of(box: ToolContext, ids: Sequence[str], timeout: float) -> ToolResult:
    ids = list(dict.fromkeys(ids))
    limits.check_ask(len(ids), timeout)
    # The one timer is here, so that no wait ends the others by running out first.
    waits = {
        each: asyncio.create_task(
            box.session.wait_on(each, timeout=limits.TIMEOUT_MAX, admit=False)
        )
        for each in ids
    }
    try:
        await asyncio.wait(waits.values(), timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    except BaseException:
        unseen = [each.id for each in await _end(waits) if isinstance(each, Message)]
        await box.session.release(unseen, unseen=True)
        raise
    lines, replies, left = [], [], []
    for each, outcome in zip(ids, await _end(waits), strict=True):
        if isinstance(outcome, Message):
            lines.append(f"{each} is answered, by [{outcome.respond_to}].")
            replies.append(outcome)
        elif isinstance(outcome, CommsError):
            lines.append(f"{each}: {outcome.worded(box.word)}")
        elif isinstance(outcome, asyncio.CancelledError):
            left.append(each)
        else:
            raise outcome
    if not lines:
        lines.append(f"Nothing came within {durations.in_prose(timeout)}.")
    if left:
        lines.append(f"To wait on: {call('comms_ask', wait_for=left)}")
    head = "\n".join(lines)
    mail = wording.batch(replies, box.budget - len(head.encode()))
    return ToolResult(f"{head}\n\n{mail}".strip(), messages=replies)


async def _end(waits: dict[str, asyncio.Task[Message]]) -> list[Message | BaseException]:
    for wait in waits.values():
        wait.cancel()  # which gives back a reply that is on its way
    return await asyncio.gather(*waits.values(), return_exceptions=True)
