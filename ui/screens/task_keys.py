"""The keys of one task: one for each action that the broker offers on it.

Each is pinned to the revision that is on the screen when its key is pressed.
"""

from typing import Any

from comms.commands import task_board, task_landing, task_work, todo
from comms.commands.declaring import Command
from comms.protocol.errors import CommsError
from comms.protocol.task_records import Task
from comms.system.config import ConfigFile

from . import acting
from .acting import Hello
from .browser import Action, Browser

SETTLING = ("m", "b", "a", "x")  # after these, a review goes on to the next task
_ACCEPTED = "It is done for good, and what depends on it can start."


class TaskKeys:
    def __init__(self, task: Task, actor: Hello) -> None:
        self._task = task
        # A terminal has a session in each scope. A named session has only its own.
        self._actor = actor if actor.get("session") else {**actor, "scope": task.scope}

    def all(self) -> dict[str, Action]:
        """Where two actions share a key, the first that is offered has it."""
        edit = task_board.edit
        table: list[tuple[str, str, Action]] = [
            ("merge", "m", ("land", self._land)),
            ("resume", "g", ("go on", self._resume)),
            ("fix", "b", ("send back", self._fix)),
            ("verdict", "b", ("send back", self._ask_for_changes)),
            ("accept", "a", ("accept", self._accept)),
            ("run", "r", ("run", self._start)),
            ("claim", "c", self._plain(task_board.claim)),
            ("review", "v", self._plain(task_board.review)),
            ("release", "u", self._plain(task_board.release)),
            ("assign", "g", self._typed("assign", "Assign to", task_board.assign, "to")),
            ("unschedule", "s", ("unschedule", self._unschedule)),
            ("comment", "o", ("comment", self._comment)),
            ("edit", "e", self._typed("edit", "New title", edit, "title")),
            ("edit", "d", self._typed("describe", "New description", edit, "description")),
            ("cancel", "x", ("cancel", self._cancel)),
        ]
        keys: dict[str, Action] = {}
        if self._task.need and self._task.need.question:
            keys["a"] = answer(self._task.need.question.id)
        for offer, key, action in table:
            if offer in self._task.offers:
                keys.setdefault(key, action)
        if self._task.state != "claimed":
            keys.pop("v", None)  # elsewhere it only adds a note
        return keys

    async def _run(self, browser: Browser, command: Command, **values: Any) -> str:
        return await acting.run(browser, command, self._actor, **values)

    async def _change(self, browser: Browser, command: Command, **values: Any) -> str:
        task = self._task
        return await self._run(browser, command, task=task.id, revision=task.revision, **values)

    async def _agrees(self, browser: Browser, verb: str, yes: str) -> bool:
        return await acting.agrees(browser, f"{verb} {self._task.id}?", self._task.title, yes)

    async def _read(self, browser: Browser, prompt: str) -> str | None:
        return await browser.read(f"{prompt} ({self._task.id}):")

    def _plain(self, command: Command) -> Action:
        return command.name.split()[-1], lambda browser: self._change(browser, command)

    def _typed(self, label: str, prompt: str, command: Command, name: str = "text") -> Action:
        async def act(browser: Browser) -> str | None:
            text = await self._read(browser, prompt)
            return text and await self._change(browser, command, **{name: text})

        return label, act

    async def _land(self, browser: Browser) -> str | None:
        task = self._task
        target = task.terms and task.terms.checkout and task.terms.checkout.target
        commit = f"Its change ({task.commit[:10]})" if task.commit else "Its change"
        yes = f"{commit} is checked again and committed to {target or 'your branch'}. {_ACCEPTED}"
        if not await self._agrees(browser, "Land", yes):
            return None
        values = {"tasks": [task.id], "revision": task.revision, "merge": True}
        return await browser.during(
            f"Landing {task.id}", self._run(browser, task_landing.accept, **values)
        )

    async def _accept(self, browser: Browser) -> str | None:
        task = self._task
        unlanded = " Its change does not land." if "merge" in task.offers else ""
        if not await self._agrees(browser, "Accept", _ACCEPTED + unlanded):
            return None
        return await self._run(
            browser, task_landing.accept, tasks=[task.id], revision=task.revision
        )

    async def _cancel(self, browser: Browser) -> str | None:
        yes = "It ends for good, and a worker that has it is stopped."
        if not await self._agrees(browser, "Cancel", yes):
            return None
        return await self._change(browser, task_board.cancel)

    async def _fix(self, browser: Browser) -> str | None:
        """What failed goes back with it, so then a note is not needed."""
        text = await browser.read(f"What is to change ({self._task.id}):", bool(self._task.problem))
        if text is None:
            return None
        await self._run(browser, task_work.fix, task=self._task.id, text=text)
        return f"{self._task.id} is back with its worker."

    async def _ask_for_changes(self, browser: Browser) -> str | None:
        text = await self._read(browser, "What is to change")
        return text and await self._change(
            browser, task_board.verdict, verdict="changes", text=text
        )

    async def _comment(self, browser: Browser) -> str | None:
        text = await self._read(browser, "Comment")
        return text and await self._run(browser, task_board.comment, task=self._task.id, text=text)

    async def _unschedule(self, browser: Browser) -> str:
        return await self._run(browser, task_work.unschedule, tasks=[self._task.id])

    async def _resume(self, browser: Browser) -> str:
        return await self._run(browser, task_work.resume, id=self._task.id)

    async def _start(self, browser: Browser) -> str | None:
        task = self._task
        return await start(browser, self._actor, task.id, task.id, f"--revision={task.revision}")


def answer(question: str) -> Action:
    async def act(browser: Browser) -> str | None:
        text = await browser.read("Your answer:")
        return text and await acting.run(browser, todo.answer, question=question, text=text)

    return "answer", act


async def start(browser: Browser, actor: Hello, what: str, *words: str) -> str | None:
    """`task run WORDS`, with the profile and the options that the person types."""
    from comms.plans import profiles

    calls = browser.session.link.calls
    known = ", ".join(profiles.survey(ConfigFile(calls.home).strict(), calls.cwd))
    if not known:
        raise CommsError("UNKNOWN_PROFILE", "There is no profile to run a task with yet.")
    if len(known) > 30:
        known = f"{known[:30]}…"
    if not (line := await browser.read(f"Run {what} with the profile ({known}):")):
        return None
    values = acting.typed(task_work.run, line, *words)
    return await browser.during("Starting", acting.run(browser, task_work.run, actor, **values))
