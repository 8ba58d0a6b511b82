"""An agent host run headless: what it can enforce, and its JSON-lines dialogue."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from comms.protocol.worker_records import Plan, Usage

Event = dict[str, Any]
MCP_SERVER = [sys.executable, "-P", "-m", "comms.ui", "mcp"]


class Failure(Exception):
    """The work cannot go on. `detail` is in comms' own words; `said` is the program's."""

    def __init__(self, detail: str, said: str = "") -> None:
        self.detail, self.said = detail, said


class Host:
    title: ClassVar[str]
    # Its tools by what they can do. With none listed, it has no list that can be narrowed.
    reading: ClassVar[tuple[str, ...]] = ()
    writing: ClassVar[tuple[str, ...]] = ()
    optional: ClassVar[tuple[str, ...]] = ()  # harmless to files, but only there if named
    # The extra arguments that a profile may give, with a pattern for the value if one follows.
    allowed: ClassVar[Mapping[str, str | None]]
    aliases: ClassVar[tuple[str, ...]] = ()  # model names that stand for some other model
    writes: ClassVar[str] = "can change files, outside this folder too"

    def __init__(self, plan: Plan, context: str | None, note: Callable[[str, str], None]) -> None:
        self.plan, self.note = plan, note
        self.context = context  # its own ID of the conversation, once there is one to resume
        self.outgoing: list[Event] = []
        self.echoes: list[str] = []  # texts that have entered the conversation
        self.ready = self.busy = False
        self.answer = ""
        self.tool: str | None = None
        self.usage: Usage | None = None

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        """The arguments that make it headless and hold it to a profile."""
        raise NotImplementedError

    def open(self, folder: str) -> list[str]:
        """Begin the dialogue. Returns the arguments for it, and for comms' tools in the host."""
        raise NotImplementedError

    def say(self, text: str) -> None:
        """Start a turn, or join the one that runs."""
        raise NotImplementedError

    def hear(self, event: Event) -> None:
        raise NotImplementedError

    def _echoed(self, text: str, context: str) -> None:
        self.echoes.append(text)
        self.context, self.busy, self.answer = context, True, ""

    def _answered(self, text: str) -> None:
        if text.strip():
            self.answer = text
            self.note("say", text)

    def _called(self, tool: str, arguments: object) -> None:
        self.tool = tool
        self.note("tool", f"{tool} {json.dumps(arguments, ensure_ascii=False)}")

    def _returned(self, text: str) -> None:
        self.tool = None
        self.note("return", text)

    def _check_model(self, *names: str) -> None:
        if self.plan.model and self.plan.model not in names:
            detail = f"{self.title} would not use exactly the model {self.plan.model}."
            raise Failure(detail, f"It chose {names[0]}.")

    def _count(self, **amounts: float | None) -> None:
        """Hosts report zero for what their provider did not say, so zero is not a figure."""
        for name, amount in amounts.items():
            if amount:
                self.usage = self.usage or Usage()
                setattr(self.usage, name, (getattr(self.usage, name) or 0) + amount)


def text_of(content: str | list[Event] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if part.get("type") == "text")
