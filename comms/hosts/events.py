"""What a host reports about a session's turns, and what comms answers, in no host's own words.

A host's `Dialect` turns a hook's input into an `Event`, and a `HookAnswer` into the hook's output.
The MCP server decides everything in between. A command hook only carries the event to it, as one
line of JSON over a socket in the home, and prints the line that comes back.

A server that is running outlives an upgrade of comms, so a new field here needs a default.
"""

from __future__ import annotations

from comms.protocol.records import Record
from comms.system import identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

WORKER = identity.WORKER
HOOK_TOOL = "comms_hook"  # for hooks that call the server as a tool. No model is offered it.

# The events, under the names that most hosts give them.
STARTED = "SessionStart"
ENDED = "SessionEnd"
PROMPTED = "UserPromptSubmit"
BEFORE_TOOL = "PreToolUse"
AFTER_TOOL = "PostToolUse"
TOOL_FAILED = "PostToolUseFailure"
STOPPING = "Stop"  # the model has finished, and the answer may make it go on
INTERRUPTED = "Interrupt"  # the turn was cut short
TURN_FAILED = "StopFailure"
IDLE = "Notification"
COMPACTED = "PostCompact"  # for a host that reports no new start then
WAIT = "Wait"  # no host's event: the hook that stays until there is a wake

OF_TOOLS = (BEFORE_TOOL, AFTER_TOOL, TOOL_FAILED)


def sockets_folder() -> str:
    """The home's folder of the servers' sockets, each of which is named HOST_PID-SERVER_PID.

    Containers can share a home and have the same pids, so each PID namespace has its own.
    """
    namespace = identity.pid_namespace()
    if namespace in ("", identity.FIRST_NAMESPACE):
        return "hooks"
    return "hooks-" + "".join(filter(str.isdecimal, namespace))


class Event(Record):
    name: str
    session: str  # the host's own ID for the conversation
    at: float  # on the monotonic clock: hooks run side by side, so they can arrive out of order
    attended: bool  # whether a dialog would reach a person
    child: bool = False  # it comes from a subagent
    call: str = ""  # the host's ID for a tool call
    tool: str = ""
    prompt: str = ""  # only its start
    title: str = ""  # the name that the person gave the conversation
    cleared: bool = False  # it started by /clear or /new, not by a launch, a resume or a fork
    blank: bool = False  # it started with no history: by those, or by a launch
    compacted: bool = False  # it goes on from a summary of its history
    previous: str = ""  # the conversation that /clear or /new left, if the host says
    delegates: bool = False  # the tool runs a subagent, whose events pass for the main agent's
    writes: Sequence[str] = ()  # the files that the tool changes, as absolute paths
    model: str = ""
    folder: str = ""


class HookAnswer(Record):
    """Only `shown` may hold a peer's words: a host gives all the rest the system's voice."""

    context: str = ""  # for the model, in the turn that runs anyway
    block: str = ""  # why the prompt or the tool is refused, or why the model must not stop yet
    shown: str = ""  # for the person alone
    wake: str = ""  # for the waiting hook: the words that start a turn
