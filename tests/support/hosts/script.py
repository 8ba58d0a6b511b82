"""What a scripted model sees and what it can do, the same for every host."""

import re
import threading
from dataclasses import dataclass, field

from support.sandbox import PATIENCE


@dataclass(frozen=True)
class Say:
    """Answer with this text.

    `end` is `stop`, or else `length` (cut at the token limit), `filter` (cut by the provider),
    `broken` (the connection drops after the text) or `unended` (the response ends there in good
    order, with no reason given, as when a gateway gives up).
    """

    text: str
    end: str = "stop"


@dataclass(frozen=True)
class Call:
    """Call a tool by its short name, such as `comms_ask`."""

    name: str
    arguments: dict = field(default_factory=dict)
    after: str = field(default="", compare=False)  # what the model says first


@dataclass(frozen=True)
class Shell:
    """Run a command through the host's own shell tool."""

    command: str
    after: str = ""


@dataclass(frozen=True)
class Fail:
    """Answer with an HTTP error.

    Hosts retry a 5xx, and Claude Code even a 400: to fail a whole turn, return this from `script`.
    """

    status: int = 400
    message: str = "scripted failure"
    resets_in: int | None = None  # seconds. With 429, it is a spent quota, as its provider says so.


class Hold:
    """Send nothing, not even headers, until released; then do `then`."""

    def __init__(self, then=None):
        self.then = then or Say("ok")
        self.reached = threading.Event()
        self.released = threading.Event()

    def wait(self, timeout=PATIENCE):
        """Wait until the host is blocked on this hold."""
        assert self.reached.wait(timeout), "the model never reached the hold"

    def release(self):
        self.released.set()


@dataclass(frozen=True)
class Tool:
    name: str  # as the host spells it
    description: str
    schema: dict
    namespace: str | None = None


@dataclass(frozen=True)
class Turn:
    role: str  # "system" (developer too), "user", "assistant" or "tool"
    text: str = ""
    calls: tuple[Call, ...] = ()  # of an assistant turn
    tool: str | None = None  # of a tool turn: the short name of the tool that gave this result

    def __str__(self):
        text = self.text if len(self.text) < 500 else f"{self.text[:250]} [...] {self.text[-250:]}"
        return " ".join(
            map(str, filter(None, [f"{self.role}:", self.tool, repr(text), self.calls]))
        )


@dataclass(frozen=True, repr=False)
class Request:
    turns: list[Turn]
    tools: dict[str, Tool]  # by short name
    body: dict

    @property
    def new(self):
        """The turns since the model last spoke. Hosts add their own, so the last says little."""
        spoken = [index for index, turn in enumerate(self.turns) if turn.role == "assistant"]
        return self.turns[spoken[-1] + 1 :] if spoken else self.turns

    @property
    def results(self):
        """Every tool result so far, in order."""
        return [turn for turn in self.turns if turn.role == "tool"]

    def count(self, text, role=None):
        """How often `text` appears in the turns' text. The model's tool arguments do not count."""
        return sum(turn.text.count(text) for turn in self.turns if role in (None, turn.role))

    def __contains__(self, text):
        return self.count(text) > 0

    def __repr__(self):
        return "\n".join([f"request offering {', '.join(self.tools)}", *map(str, self.turns)])


def short_name(name):
    """Drop a server's prefix, such as `mcp__comms__`, `mcp_comms_` or `comms-`."""
    ours = re.search(r"comms_[a-z]+$", name)
    return ours[0] if ours else name.rpartition("__")[2]
