"""What tmux knows of the pane that this process runs in."""

from __future__ import annotations

import os

from comms.protocol.records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_SECONDS = 5


class Pane(Record):
    ever_attached: bool  # some client has been attached to its tmux session
    in_front: bool  # it is where the keys of that session's clients go
    clients: list[int]  # the pids of those attached now


def server_of(environment: Mapping[str, str]) -> int | None:
    """The pid of the server whose pane has this environment. $TMUX is `SOCKET,PID,SESSION`."""
    parts = environment.get("TMUX", "").rsplit(",", 2)
    return int(parts[1]) if len(parts) == 3 and parts[1].isdecimal() else None


def this_pane() -> Pane | None:
    """None if its server does not answer."""
    import subprocess

    socket, pane = os.environ["TMUX"].rsplit(",", 2)[0], os.environ.get("TMUX_PANE", "")
    state = "#{window_active}#{pane_active}#{session_last_attached}"
    argv = ["tmux", "-S", socket, "display-message", "-p", "-t", pane, state]
    argv += [";", "list-clients", "-t", pane, "-F", "#{client_pid}"]
    try:
        said = subprocess.check_output(
            argv, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_SECONDS
        )
        flags, *clients = said.split()
        return Pane(
            ever_attached=bool(int(flags[2:] or 0)),
            in_front=flags.startswith(b"11"),
            clients=[int(pid) for pid in clients],
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
