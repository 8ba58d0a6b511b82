"""The hub as a front end: its keys run the same commands that a shell does."""

import shlex
from collections.abc import Sequence
from typing import Any

from comms.client.session import Session, attach
from comms.commands import parsing
from comms.commands.declaring import Command
from comms.commands.front import SessionFront, Views
from comms.protocol.errors import CommsError
from comms.protocol.hints import Hint
from comms.protocol.records import Card
from comms.protocol.worker_records import Worker

from .browser import Browser

Hello = dict[str, Any]


class _Front(SessionFront, Views):
    """A result is a few sentences for the footer, since the page shows the rest."""

    @property
    def views(self) -> Views:
        return self

    async def started(self, workers: Sequence[Worker], batch: bool) -> None:
        self.said += [f"{worker.name} is at work." for worker in workers]

    async def stopped(self, worker: Worker) -> None:
        self.said.append(f"{worker.name}: {worker.outcome or worker.state}.")

    async def shown(self, session: Session, ids: list[str]) -> None:
        await session.release(ids, unseen=True)

    def words(self) -> str:
        return " ".join(s.worded(person=True) if isinstance(s, Hint) else s for s in self.said)


async def run(browser: Browser, command: Command, actor: Hello | None = None, **values: Any) -> str:
    """What the command has to say. The hub is nobody's peer, so `actor` names who does it."""
    if actor is None:
        front = _Front(browser.session, human=True)
        await command.call(front, **values)
        return front.words()
    async with attach(actor, browser.session.link.calls.home, browser.confirm) as session:
        front = _Front(session, human=True)
        await command.call(front, **values)
    return front.words()


def typed(command: Command, line: str, *before: str) -> dict[str, Any]:
    """The values for `run`, from a line that goes on with the words `before`."""
    try:
        args = parsing.parse(command, [*before, *shlex.split(line)])
    except ValueError:
        raise CommsError("USAGE", "A quotation mark is not closed.", "Type it again.") from None
    parsing.read_files(command, args, stdin=False)
    values = {each: getattr(args, each.dest) for each in command.arguments if not each.fills}
    return {each.dest: value for each, value in values.items() if value != each.default}


async def agrees(browser: Browser, question: str, about: str, yes: str) -> bool:
    """A key that cannot be taken back asks first."""
    card = Card(id="", title=question, subject=about, yes=yes, no="It stays as it is.")
    return await browser.confirm(card, question)
