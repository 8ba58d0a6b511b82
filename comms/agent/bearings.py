"""What a model must know after it has lost its context: what it owes, awaits, runs and reviews."""

from typing import NamedTuple

from comms.agent import history, team_wording
from comms.agent.phrasing import Wording, call
from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.records import View
from comms.protocol.task_records import Task
from comms.protocol.worker_records import LIVE, Worker

# A host may give these words the system's voice, so they hold nothing of a peer's.
_REMINDER = (
    "comms: you still owe or await something from before this summary."
    " Call comms_inspect with no arguments to see what."
)
_LISTED = 20


class Bearings(NamedTuple):
    overview: View
    workers: list[Worker]  # its own that are at work
    tasks: list[Task]  # those that it holds, has started or has to review

    def text(self, word: Wording) -> str:
        lines = history.duties(self.overview, word)
        if self.workers:
            how = call("comms_ask", wait_for=[each.id for each in self.workers[:_LISTED]])
            lines.append(f"You run {len(self.workers)} workers ({how}):")
            lines += [team_wording.worker(each) for each in self.workers[:_LISTED]]
        if self.tasks:
            lines.append(f"You have {len(self.tasks)} unfinished tasks:")
            lines += [team_wording.task(each, word) for each in self.tasks[:_LISTED]]
        if not (self.workers or self.tasks):
            lines.append("You run no worker, and have no unfinished task.")
        return "\n".join([*lines, *history.recent(self.overview)])


async def take(session: Session) -> Bearings:
    own = await session.workers.own()
    started = {each.task for each in own}
    tasks = [
        task
        for task in await session.tasks.all(brief=True)
        if task.id in started or _concerns(task, session.id)
    ]
    tasks.sort(key=lambda task: task.need is None)
    return Bearings(await session.inspect(), [each for each in own if each.state in LIVE], tasks)


def _concerns(task: Task, me: str) -> bool:
    return any(who and who.id == me for who in (task.creator, task.assignee))


async def after_compaction(session: Session) -> str:
    """Words for a model whose host has just summarised its conversation, or nothing."""
    try:
        found = await take(session)
    except CommsError:
        return ""
    if found.overview.open_asks or found.workers or found.tasks:
        return _REMINDER
    return ""
