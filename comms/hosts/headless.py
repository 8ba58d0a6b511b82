"""An agent host run headless, as a worker: what it can enforce, and its JSON-lines dialogue.

Each host's folder has one `Driver`. Its class says what a profile may ask of the host, and gives
the arguments that the spawn card shows. An instance holds one generation's dialogue and does no
waiting: the supervisor calls `open`, starts the program, hands each line of its output to `hear`,
and writes whatever is in `outgoing` to its input.

The supervisor does all that is the same for every host: the briefing, with the profile's
instructions and skills; schemas; the time limit; worktrees.
"""

import glob
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from comms.protocol.worker_records import Plan, Trouble, Usage
from comms.system import interpreter

Event = dict[str, Any]
MCP_SERVER = interpreter.command("comms.ui", "mcp")
THINKING = {"quick": "low", "standard": "medium", "deep": "high"}  # by effort
_TAIL_BYTES = 4 << 20


class Failure(Exception):
    """The work cannot go on. `detail` is in comms' own words; `said` is the program's."""

    def __init__(self, detail: str, said: str = "", trouble: Trouble | None = None) -> None:
        self.detail = detail
        self.said = said
        self.trouble = trouble


class Driver:
    title: ClassVar[str]
    # Its tools by what they can do. With none listed, it has no list that can be narrowed.
    reading: ClassVar[tuple[str, ...]] = ()
    writing: ClassVar[tuple[str, ...]] = ()
    optional: ClassVar[tuple[str, ...]] = ()  # harmless to files, but only there if named
    # The extra arguments that a profile may give, with a pattern for the value if one follows.
    allowed: ClassVar[Mapping[str, str | None]] = {}
    aliases: ClassVar[tuple[str, ...]] = ()  # model names that stand for some other model
    writes: ClassVar[str] = "can change files, outside this folder too"
    own_sandbox: ClassVar[bool] = False  # it confines its commands itself, so it gets no fence
    forks: ClassVar[bool] = False  # whether `open` can start from a copy of `plan.fork`
    project_skills: ClassVar[tuple[str, ...]] = ()  # where a project keeps its skills

    def __init__(self, plan: Plan, context: str | None, note: Callable[[str, str], None]) -> None:
        self.plan, self.note = plan, note
        self.context = context  # its own ID of the conversation, once there is one to resume
        self.environment: dict[str, str] = {}  # variables that `open` adds for the program
        self.outgoing: list[Event] = []
        self.echoes: list[str] = []  # texts that have entered the conversation
        self.ready = self.busy = False
        self.answer = ""
        self.tool: str | None = None
        self.usage: Usage | None = None
        self.trouble: Trouble | None = None

    # What a plan means for this host. The broker calls these, so they depend on no environment.

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        """The arguments that make it headless and hold it to a profile."""
        raise NotImplementedError

    @staticmethod
    def thinking(effort: str, args: Sequence[str]) -> list[str]:
        """The arguments for an effort's thinking level; none if the profile's `args` set one."""
        return []

    @staticmethod
    def refusal(plan: Plan) -> str | None:
        """Why it cannot be held to the plan, if so: a clause such as "it has no read-only mode"."""
        return None

    # What it keeps on this machine. These run with the spawner's environment.

    @staticmethod
    def user_skills() -> list[str]:
        """The folders of the user's own skills."""
        return []

    @staticmethod
    def model_of(conversation: str) -> str | None:
        """The model that one of its conversations last used, for a worker to inherit."""
        return None

    # The dialogue

    def open(self, folder: str) -> list[str]:
        """Begin the dialogue. Returns the arguments for it, and for comms' tools in the host.

        It resumes `context` if there is one, and else forks `plan.fork` if there is one. `folder`
        is for the driver's own files, and lasts through the generations.
        """
        raise NotImplementedError

    def say(self, text: str) -> None:
        """Start a turn, or join the one that runs. Report with `_echoed` once the text is in."""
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


def write_private(path: str, text: str) -> str:
    """Write a file that only its owner can read, and return its path."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(text.encode())
    return path


def last_events(folder: str, pattern: str) -> Iterator[Event]:
    """The end of a host's saved conversation, newest first. `pattern` is a glob in `folder`."""
    for name in glob.glob(pattern, root_dir=folder, recursive=True):
        with open(os.path.join(folder, name), "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().splitlines()
        for line in reversed(lines):
            try:
                yield json.loads(line)
            except ValueError:
                continue  # begun before the tail, or still being written
