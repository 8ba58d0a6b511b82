"""Who a process acts as, and whether a person is at it.

An agent's shell commands carry a mark: a variable that holds its conversation's ID. Variables are
inherited, which is what makes a mark stick, and also how one ends up in the wrong place:

- One agent starts another, whose commands then carry both marks. The one set last counts.
- An agent starts a tmux server, and every later pane gets its mark. A pane is no longer the
  agent's once someone has attached from outside any agent.

Both are rare, so only they pay for a look at other processes.
"""

from __future__ import annotations

import os

from comms.protocol.errors import CommsError
from comms.system import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MARK = "COMMS_AGENT"  # set by a host's adapter
WORKER = "COMMS_WORKER"  # set by a supervisor, beside the mark
FENCED = "COMMS_FENCED"  # inside a fence: the home whose broker must be started from outside
# Some hosts let no adapter set a variable for one conversation, but set one themselves.
HOST_MARKS = (
    "CODEX_THREAD_ID",
    "COPILOT_AGENT_SESSION_ID",
    "QWEN_CODE_SESSION_ID",
    "GEMINI_CLI_IN_SHELL",
)
# These may name no conversation that an adapter knows: a Copilot subagent makes up an ID, and
# Gemini's is just "1". The broker then looks among the command's ancestors for such a host.
_LOOSE_MARKS = {"COPILOT_AGENT_SESSION_ID": "copilot", "GEMINI_CLI_IN_SHELL": "gemini"}
_NO_ID = "GEMINI_CLI_IN_SHELL"
FIRST_NAMESPACE = "pid:[4026531836]"  # the kernel gives the machine's own this fixed number


def agent_session() -> str | None:
    """The native ID of the agent conversation that this process runs inside, if any."""
    return _native_id(_standing()[0])


def worker() -> str | None:
    """The worker that this process runs inside, if any."""
    worker_id = os.environ.get(WORKER) or None
    if worker_id and _from_tmux_server(WORKER) and _pane_is_theirs()[0]:
        return None
    return worker_id


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def has_human() -> bool:
    return os.isatty(2) and has_terminal() and not _standing()[1]


def pid_namespace() -> str:
    """What this process's pids are relative to. Empty on a system that has no such thing."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""


def surroundings() -> dict[str, Any]:
    """What every hello says about the process."""
    try:
        cwd = folders.storable(os.getcwd())
    except FileNotFoundError:
        cwd = ""  # talking needs no folder
    return {
        "pid": os.getpid(),
        "namespace": pid_namespace(),
        "cwd": cwd,
        "scope": os.environ.get("COMMS_SCOPE", ""),
        "marked": _standing()[1],
    }


def of_command(session: str | None = None) -> dict[str, Any]:
    """The hello of a command: it acts as its agent, the session it names, or its terminal."""
    hello = surroundings()
    if mark := _standing()[0]:
        native = _native_id(mark)
        if session not in (None, native):
            cause = f"Commands inside this agent session act as {native or 'that agent'}."
            raise CommsError("USAGE", cause, "Leave out --session.")
        return {**hello, "session": native, "native": native, "inside": _LOOSE_MARKS.get(mark)}
    leader = None
    if has_terminal():
        leader = os.getsid(0) or 1  # 0: the leader is outside this namespace, which pid 1 heads
    if session is None:
        session = os.environ.get("COMMS_SESSION") or None
    if session is not None:
        return {**hello, "session": session, "shell": leader or os.getppid()}
    if leader is None:
        return hello
    if hello["namespace"] not in ("", FIRST_NAMESPACE):
        hello["shell_start"] = _start_of(leader)  # the broker may be unable to see it
    return {**hello, "terminal": True, "shell": leader}


def _native_id(mark: str | None) -> str | None:
    return os.environ[mark] if mark and mark != _NO_ID else None


def _start_of(pid: int) -> str:
    from comms.system import processes

    process = processes.current().read(pid)
    return process.start if process else ""


def _standing() -> tuple[str | None, bool]:
    """The mark that says whom this process acts as, and whether it has no person."""
    marks = [name for name in (*HOST_MARKS, MARK) if os.environ.get(name)]
    if not marks:
        return None, False
    own = [name for name in marks if not _from_tmux_server(name)]
    if len(own) < len(marks):
        theirs, person = _pane_is_theirs()
        if theirs and not own:
            return None, not person
        if theirs:
            marks = own
    # A worker is one session, whatever hosts run inside it.
    if MARK in marks and os.environ[MARK] == os.environ.get(WORKER):
        return MARK, True
    return _set_last(marks), True


def _set_last(marks: list[str]) -> str:
    """Going up the ancestors, the first mark to drop out is the one that was set last."""
    if len(marks) == 1:
        return marks[0]
    from comms.system import processes

    table = processes.current()
    for ancestor in table.ancestors(os.getpid()):
        if not (environment := table.environment(ancestor.pid)):
            continue  # withheld, which says nothing
        for name in marks:
            if environment.get(name) != os.environ[name]:
                return name
    return marks[0]


def _from_tmux_server(name: str) -> bool:
    """Whether this is a pane that got the variable from its server's own environment."""
    if "TMUX" not in os.environ or not has_terminal():
        return False
    from comms.system import processes, tmux

    server = tmux.server_of(os.environ)
    if server is None:
        return False
    return processes.current().environment(server).get(name) == os.environ[name]


def _pane_is_theirs() -> tuple[bool, bool]:
    """Whether a person has taken over this pane's tmux session, and whether they are at the pane.

    The agent can still open panes out of their sight, so only the one in front has a person.
    """
    from comms.system import tmux

    pane = tmux.this_pane()
    if not pane or not pane.ever_attached or not all(map(_is_outside_agents, pane.clients)):
        return False, False
    return True, pane.in_front and bool(pane.clients)


def _is_outside_agents(pid: int) -> bool:
    from comms.system import processes

    table = processes.current()
    if not table.environment(pid):
        return False  # withheld, so not proved
    for each in (pid, *(ancestor.pid for ancestor in table.ancestors(pid))):
        environment = table.environment(each)
        if any(environment.get(name) for name in (*HOST_MARKS, MARK)):
            return False
    return True
