"""One invocation of a command: who it acts as, its connection, and where its words go."""

from __future__ import annotations

import os
import sys

from comms.client.blocking import Client
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.operations.connection import GetStatus
from comms.protocol.records import Record
from comms.system import identity

from ..render import abilities, cards, lists
from ..render.text import UNLIMITED, Line, show

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any, TextIO, TypeVar

    from comms.client.approvals import Approve
    from comms.client.session import Session
    from comms.protocol.hints import Hint
    from comms.protocol.operations import Operation

    T = TypeVar("T")
    R = TypeVar("R", bound=Record)

PREFIX = "comms"
HOW = f'{PREFIX} reply {{}} "…"'


def width_of(fd: int) -> int:
    if not os.isatty(fd):
        return UNLIMITED
    return os.get_terminal_size(fd).columns or 80


class Invocation:
    def __init__(self, json: bool) -> None:
        self.json = json
        self.session_id: str | None = None
        self.human = identity.has_human()
        self.width, self.err_width = width_of(1), width_of(2)
        self.reminds = True
        self.only_looks = False  # so a terminal that has no session yet is not to get one
        self.if_interrupted: Hint | str = "Waiting mail is kept."
        self.effect = ""  # what has been done for good, to be said if the output then fails
        self._failed = ""
        self._client: Client | None = None

    @property
    def on_screen(self) -> bool:
        """Whether results go to a person's eyes, and so get the human projection."""
        return self.human and not self.json and os.isatty(1)

    @property
    def full_screen(self) -> bool:
        return self.on_screen and abilities.moves_cursor()

    @property
    def is_terminal(self) -> bool:
        """Whether it acts as its terminal's session."""
        return bool(identity.of_command(self.session_id).get("terminal"))

    def hello(self, **fields: Any) -> dict[str, Any]:
        hello = {**identity.of_command(self.session_id), "via": "command", **fields}
        if self.only_looks:
            hello["looks"] = True
        return hello

    def connect(self, **fields: Any) -> Client:
        """The run's one connection. The first use may add fields to its hello."""
        self._client = self._client or Client(self.hello(**fields))
        return self._client

    def request(self, operation: Operation[R]) -> R:
        """Unless it says otherwise, it asks for the projection that fits where results go."""
        return operation.read(self.call(operation.op, **operation.dump()))

    def call(self, op: str, **args: Any) -> dict[str, Any]:
        return self.connect().call(op, **{"human": self.on_screen, **args})

    def with_session(
        self,
        work: Callable[[Session], Awaitable[T]],
        approve: Approve | None = None,
        hello: dict[str, Any] | None = None,
    ) -> T:
        """For commands that live long enough to afford the asyncio client."""
        import asyncio

        from comms.client.session import attach
        from comms.system.home import Home

        async def connected() -> T:
            async with attach(
                hello or self.hello(), Home(), approve if self.human else None
            ) as session:
                return await work(session)

        return asyncio.run(connected())

    def need_screen(self, name: str, instead: Hint | str) -> None:
        if self.full_screen:
            return
        cause = f"comms {name} needs a person at a terminal."
        if self.on_screen:
            cause = f"comms {name} needs a terminal that can move its cursor (see TERM)."
        code = "HUMAN_REQUIRED" if identity.agent_session() else "USAGE"
        raise CommsError(code, cause, instead)

    def out(self, lines: list[Line]) -> None:
        _write(sys.stdout, lines)

    def err(self, lines: list[Line]) -> None:
        _write(sys.stderr, lines)

    def hint(self, text: Hint | str, style: str = "dim", mark: str = "") -> None:
        if text:
            self.err(cards.note(str(text), self.err_width, style, mark))

    def emit(self, value: object) -> None:
        import json

        print(json.dumps(value, default=as_json), flush=True)

    def result(self, value: object, lines: list[Line]) -> None:
        if self.json:
            self.emit(value)
        else:
            self.out(lines)

    def done(self, value: object, text: Hint | str) -> None:
        self.effect = "Only the output failed: the command itself is done."
        self.result(value, cards.note(str(text), self.width, "ok", "✓"))

    def interrupted(self) -> None:
        """Write over the ^C that the terminal echoed."""
        if os.isatty(2):
            print("\r  \r", end="", file=sys.stderr, flush=True)

    def fail(self, error: CommsError) -> int:
        self._failed = error.code
        if self.json:
            self.emit({"error": error})
        elif self.human:
            self.err(cards.error(error.worded(person=True), self.err_width))
        else:
            self.err(cards.error(error, self.err_width))
        return error.exit_status

    def remind(self) -> None:
        """After a command: say what the person would otherwise not find out."""
        if not (self._client and (welcome := self._client.calls.welcome)):
            return
        status = welcome.status
        if status.config_error and status.config_error.code != self._failed:
            self.err(cards.error(status.config_error, self.err_width))
        if not self.human or self._client.calls.fatal:
            return
        if self.is_terminal:
            self._greet()
        if self.reminds and status.session:
            self.mention_mail()

    def _greet(self) -> None:
        """The broker has something to say only after a terminal's first command."""
        from comms.protocol.operations.todo import Greet

        hello = self.hello()
        listed = self.request(Greet(terminal=str(hello["shell"]), folder=hello["cwd"], human=True))
        if not listed.items:
            return
        from ..render import todo_lines

        if self.reminds:
            self.hint(f"{todo_lines.how_many(listed.items)}: {Do('todo')}", "warn", "!")
        if closed := listed.closed:
            way = Do("continue", closed.id)
            self.hint(f"To go on as {closed.name}, a terminal that was closed here: {way}")

    def mention_mail(self) -> None:
        self.reminds = False
        session = self.request(GetStatus()).session
        if not session:
            return
        session.waiting -= session.task_results  # `todo` lists their tasks
        if not session.waiting:
            return
        if session.hold:
            way = "resume"
        elif session.ready > session.task_results:
            way = "inbox"
        else:
            way = "inspect --waiting"
        self.hint(f"{lists.mail(session)}: {PREFIX} {way}", "warn", "✉")

    def close(self) -> None:
        if self._client:
            self._client.close()


def as_json(value: Record | CommsError) -> dict[str, Any]:
    """A record's fields in the order that it declares them, which puts the ID first."""
    if isinstance(value, CommsError):
        return value.public()
    fields = value.dump()
    shown = {name: fields[name] for name in (*value._types, *fields) if name in fields}
    shown.pop("hint", None)  # `next_action` says the same
    return shown


def _write(stream: TextIO, lines: list[Line]) -> None:
    if lines:
        show(lines, stream)
