"""The hub's rows for what needs a person. The broker says what does, and these add the keys."""

from collections.abc import Mapping

from comms.commands import task_work
from comms.commands import todo as commands
from comms.protocol.records import Card, Entry, View, Who
from comms.protocol.task_records import Task
from comms.protocol.todo_records import Item

from ..render import cards, todo_lines, views
from . import acting, inspector, task_keys, tasks
from .acting import Hello
from .browser import Action, Browser, Page, Row, Still, opens
from .workers import TranscriptPage

PREFIX = "comms"


def row(item: Item, known: Mapping[str, Task], actor: Hello, width: int) -> Row:
    made = Row(None, todo_lines.item(item, width))
    if item.card:
        card = item.card
        made.actions["enter"] = _decide(card)
        made.preview = lambda: Still("", lambda width: cards.approval(card, width))
    elif item.kind == "question":
        made.preview = lambda: _QuestionPage(item)
        made.actions = {"a": task_keys.answer(item.id), "enter": opens("read", made.preview)}
        if task := known.get(item.task or ""):
            made.preview = tasks.row(task, [], actor).preview
    elif item.kind == "held" and item.session and item.peer:
        made.preview = lambda: _HeldPage(PREFIX, held=True)
        made.actions = {"enter": opens("read", made.preview), "a": _pair(item.session, item.peer)}
    elif item.kind == "guard":
        made.actions["p"] = resume(item.id, item.session.name if item.session else item.id)
    elif item.kind == "mail":
        made.preview = lambda: inspector.ViewPage(PREFIX, peer=f"id:{item.id}")
        made.actions["enter"] = opens("read", made.preview)
    elif item.id in known:
        made = tasks.row(known[item.id], made.lines, actor)
    elif item.worker:
        made.preview = lambda: TranscriptPage(item.id)
        made.actions["enter"] = opens("transcript", made.preview)
    elif item.id.startswith("run-"):
        made.actions["enter"] = (
            "go on",
            lambda b: acting.run(b, task_work.resume, actor, id=item.id),
        )
    made.id = f"{item.kind} {item.id}"
    made.actions["z"] = "dismiss", lambda b: acting.run(b, commands.todo, dismiss=[item.id])
    return made


def resume(session_id: str, name: str) -> Action:
    async def act(browser: Browser) -> str:
        await browser.session.resume(session=session_id)
        return f"Resumed {name}."

    return "resume", act


def _decide(card: Card) -> Action:
    async def decide(browser: Browser) -> str:
        return "Approved." if await browser.session.decide(card) else "Refused."

    return "decide", decide


def _pair(recipient: Who, sender: Who) -> Action:
    async def approve(browser: Browser) -> str:
        yes = await browser.session.pair(f"id:{sender.id}", session=recipient.id)
        return "Approved: the held mail is released." if yes else "It stays held."

    return "approve", approve


class _QuestionPage(inspector.ViewPage):
    def __init__(self, item: Item) -> None:
        super().__init__(PREFIX, id=item.id)
        self._question = item.id

    def actions(self) -> dict[str, Action]:
        async def answer_and_close(browser: Browser) -> Page | str | None:
            said = await task_keys.answer(self._question)[1](browser)
            self.over = bool(said)
            return said

        return {"a": ("answer", answer_and_close)}


class _HeldPage(inspector.ViewPage):
    def listed(self, view: View, width: int) -> list[Row]:
        return [_held(entry, width) for entry in view.messages] or super().listed(view, width)


def _held(entry: Entry, width: int) -> Row:
    made = inspector.row(PREFIX, entry.id, views.entry_lines(entry, width))
    made.actions["a"] = _pair(entry.recipient, entry.sender)
    return made
