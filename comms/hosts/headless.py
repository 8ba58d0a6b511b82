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
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from comms.hosts import troubles
from comms.protocol.worker_records import Plan, Trouble, Usage, inside
from comms.system import interpreter

Event = dict[str, Any]
SERVER = "comms"  # the name of comms among the host's MCP servers
MCP_SERVER = interpreter.command("comms.ui", "mcp")
THINKING = {"quick": "low", "standard": "medium", "deep": "high"}  # by effort
START_SECONDS = 60  # for an MCP server. Sixteen workers may start at once.
_TAIL_BYTES = 4 << 20


class Failure(Exception):
    """The work cannot go on. `detail` is in comms' own words; `said` is the program's."""

    def __init__(self, detail: str, said: str = "", trouble: Trouble | None = None) -> None:
        self.detail = detail
        self.said = said
        self.trouble = trouble


@dataclass(frozen=True)
class Places:
    """The folders of a worker, beside its working tree. They last through the generations."""

    own: str  # for its driver's files
    scratch: str  # for the worker's
    secrets: str  # for its driver's files that must not outlast a generation
    skills: Sequence[str] = ()  # which it has to be able to read


@dataclass(frozen=True)
class Feed:
    """Server-sent events that the host offers on loopback. `hear` gets them like its output."""

    port: int
    path: str
    headers: Mapping[str, str]


class Driver:
    title: ClassVar[str]
    # Its tools by what they can do. With none listed, it has no list that can be narrowed.
    reading: ClassVar[tuple[str, ...]] = ()
    writing: ClassVar[tuple[str, ...]] = ()
    optional: ClassVar[tuple[str, ...]] = ()  # harmless to files, but only there if named
    shell: ClassVar[str] = ""  # the one that runs commands
    # The extra arguments that a profile may give, with a pattern for the value if one follows.
    allowed: ClassVar[Mapping[str, str | None]] = {}
    aliases: ClassVar[tuple[str, ...]] = ()  # model names that stand for some other model
    own_sandbox: ClassVar[bool] = False  # it confines its commands itself, so it gets no fence
    writes: ClassVar[str] = "can edit files in its folder, and run commands"
    forks: ClassVar[bool] = False  # whether `open` can start from a copy of `plan.fork`
    project_skills: ClassVar[tuple[str, ...]] = ()  # where a project keeps its skills
    project_settings: ClassVar[str] = ".git"  # a folder whose files the host obeys

    def __init__(
        self, plan: Plan, places: Places, context: str | None, note: Callable[[str, str], None]
    ) -> None:
        self.plan = plan
        self.places = places
        self.context = context  # its own ID of the conversation, once there is one to resume
        self.note = note
        # What `open` sets up
        self.environment: dict[str, str] = {}  # further variables for the program
        self.feed: Feed | None = None
        self.talks = True  # it has comms' tools
        self.commands = self.shell in (plan.tools or ())  # it has a shell that can reach comms
        self.caveats: list[str] = []  # for the briefing: what this worker's tools cannot do
        # The dialogue
        self.outgoing: list[Event] = []
        self.echoes: list[str] = []  # texts that have entered the conversation
        self.ready = False
        self.busy = False
        self.answer = ""  # what the model has said since its last call
        self.last_words = ""  # the last that it said at all, even if that broke off
        self.garbled = False  # the answer broke off, and what followed may repeat it
        self.tool: str | None = None
        self.refused = ""  # the act that it was refused, until the model has gone on
        self.running: dict[str, str] = {}  # commands that may outlast a turn, by the host's ID
        self.usage: Usage | None = None
        self.trouble: Trouble | None = None
        self._troubled_since = 0.0
        self._last_cause: troubles.Cause | None = None

    # What a plan means for this host. The broker calls these, so they depend on no environment.

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        """The arguments that make it headless and hold it to a profile. They name no folder."""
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

    @classmethod
    def installed(cls, plan: Plan) -> "type[Driver]":
        """The class for the version that the plan's program is. It may block, and raise Failure."""
        return cls

    @staticmethod
    def user_skills() -> list[str]:
        """The folders of the user's own skills."""
        return []

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        """The MCP servers in the user's own settings, each as the host describes it there."""
        raise NotImplementedError

    @staticmethod
    def model_of(conversation: str) -> str | None:
        """The model that one of its conversations last used, for a worker to inherit."""
        return None

    def unreadable(self, paths: Sequence[str]) -> list[str]:
        """Those of these files in its tree that the user's rules forbid it to read."""
        return []

    # The dialogue

    def open(self) -> list[str]:
        """Begin the dialogue. Returns the arguments for it, and for comms' tools in the host.

        It resumes `context` if there is one, and else forks `plan.fork` if there is one.
        """
        raise NotImplementedError

    def say(self, text: str) -> None:
        """Start a turn, or join the one that runs. Report with `_echoed` once the text is in."""
        raise NotImplementedError

    def hear(self, event: Event) -> None:
        raise NotImplementedError

    def hear_complaint(self, text: str) -> None:
        """A piece of its stderr."""

    @property
    def so_far(self) -> str:
        """What is kept of a generation that does not complete."""
        return self.last_words

    # What a driver reports as it hears it

    def _echoed(self, text: str, context: str) -> None:
        self.echoes.append(text)
        self.context = context
        self.busy = True
        self.answer = ""

    def _answered(self, text: str, goes_on: bool = False) -> None:
        """`goes_on`: the text continues an answer that was cut at the token limit."""
        if text.strip():
            self.answer = self.answer + text if goes_on else text
            self.last_words = self.answer
            self.note("say", text)
            self._went_on()

    def _called(self, tool: str, arguments: object, command: object = None) -> None:
        """`command` is the line, if the call runs one in a shell."""
        self.tool = tool
        self.answer = ""
        self.garbled = False  # what it said was not its answer
        self._went_on()
        if isinstance(command, str):
            self.note("command", command)
        else:
            self.note("tool", f"{tool} {json.dumps(arguments, ensure_ascii=False)}")

    def _returned(self, text: str, failed: bool = False) -> None:
        self.tool = None
        self.note("error" if failed else "return", text)

    def _refuse(self, act: str) -> None:
        self.refused = act
        self.note("trouble", f"Its profile does not allow this: {act}")

    def _went_on(self) -> None:
        self.refused = ""
        self.trouble = None
        self._last_cause = None

    def _retrying(self, said: str, status: int | None = None, at: float | None = None) -> None:
        """The host will ask its model again, `at` that time. Raises Failure if that is no use."""
        now = time.time()
        at = at or troubles.reset_time(said, now)
        if not status and at and at > now + troubles.PATIENCE_SECONDS:
            status = 429  # nothing else is waited out for so long
        cause = troubles.cause(said, status)
        repeated = cause == self._last_cause
        if not repeated:
            self._troubled_since = now
        self._last_cause = cause
        if cause == "login" and repeated:  # the first may only mean that a token needs renewing
            raise self._failure(said, status)
        patience_ends = self._troubled_since + troubles.PATIENCE_SECONDS
        if cause == "usage_limit" and (at or now) > patience_ends:
            raise self._failure(said, status, at)
        self.answer = ""  # it starts that again
        self.trouble = troubles.passing(self.title, cause)
        self.note("trouble", f"{self.trouble.detail} {said}".strip())

    def _failure(
        self, said: str, status: int | None = None, resets_at: float | None = None
    ) -> Failure:
        """Of a turn, or of the start, with the host's words."""
        if cause := troubles.cause(said, status):
            resets_at = resets_at or troubles.reset_time(said, time.time())
            self.trouble = troubles.lasting(self.title, cause, resets_at)
            self.note("trouble", f"{self.trouble.detail} {said}".strip())
            return Failure(self.trouble.detail, said, self.trouble)
        self.trouble = None
        what = "'s turn ended in an error" if self.ready else " could not start"
        return Failure(f"{self.title}{what}.", said)

    def _cut_off(self, filtered: bool) -> Failure:
        how = "by its provider's filter" if filtered else "at the token limit"
        return Failure(f"{self.title}'s answer was cut off {how}.")

    # What the profile allows

    @property
    def _writable(self) -> list[str]:
        """Where its file tools may write."""
        return [os.path.realpath(folder) for folder in (self.plan.tree, self.places.scratch)]

    def _may_edit(self, path: str) -> bool:
        """For a host that asks. Git's files and the host's own settings are not a writer's."""
        real = os.path.realpath(os.path.join(self.plan.cwd, os.path.expanduser(path)))
        for folder in self._writable:
            if self.plan.write and inside(real, folder):
                parts = os.path.relpath(real, folder).split(os.sep)
                return ".git" not in parts and self.project_settings not in parts
        return False

    @property
    def _command_seconds(self) -> int:
        """For a command whose caller sets no limit. One that hangs leaves time to deal with it."""
        return max(120, int(self.plan.timeout / 2))

    def _lent(self) -> dict[str, Event]:
        known = self.user_servers(self.plan) if self.plan.servers else {}
        if missing := [name for name in self.plan.servers if name not in known]:
            raise Failure(f"Your {self.title} settings have no MCP server {', '.join(missing)}.")
        return {name: known[name] for name in self.plan.servers}

    def _write(self, name: str, text: str) -> str:
        """Write one of the driver's own files, which only its owner can read. Returns its path."""
        path = os.path.join(self.places.own, name)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text.encode())
        return path

    def _write_servers(self, name: str, text: str) -> str:
        """As `_write`, for a file that describes lent servers, and so may hold their keys."""
        os.makedirs(self.places.secrets, 0o700, exist_ok=True)
        return self._write(os.path.join(self.places.secrets, name), text)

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
