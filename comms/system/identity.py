"""Who a process acts as, and whether a person is at it."""

from __future__ import annotations

import os

from comms.protocol.errors import CommsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A host adapter sets this to its session's ID in the environment of its agent's shell commands.
MARK = "COMMS_AGENT"


def agent_session() -> str | None:
    """The agent session that this process runs inside, if any."""
    # Codex lets no adapter set a variable for one session, but sets this one itself.
    return os.environ.get(MARK) or os.environ.get("CODEX_THREAD_ID") or None


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def has_human() -> bool:
    return os.isatty(2) and not agent_session() and has_terminal()


def surroundings() -> dict[str, Any]:
    """What every hello says about the process."""
    try:
        cwd = os.fsencode(os.getcwd()).decode(errors="replace")
    except FileNotFoundError:
        cwd = ""
    return {
        "pid": os.getpid(),
        "cwd": cwd,
        "scope": os.environ.get("COMMS_SCOPE", ""),
        "marked": agent_session() is not None,
    }


def of_command(session: str | None = None) -> dict[str, Any]:
    """The hello of a command: it acts as its agent, the session it names, or its terminal."""
    hello = surroundings()
    if agent := agent_session():
        if session not in (None, agent):
            cause = f"Commands inside this agent session act as {agent}."
            raise CommsError("USAGE", cause, "Leave out --session.")
        return {**hello, "session": agent}
    leader = os.getsid(0) if has_terminal() else None
    if session is None:
        session = os.environ.get("COMMS_SESSION") or None
    if session is not None:
        return {**hello, "session": session, "shell": leader or os.getppid()}
    return {**hello, "terminal": leader is not None, "shell": leader}
