"""Which Codex window shows a thread.

Codex's windows are clients of one shared daemon, which runs the MCP server, the hooks and the
agent's commands, all with the environment of whichever window came first. It tells a server nothing
of the window, not even as a thread ends. But a thread first reaches comms with its
first prompt, and so its window is the one whose terminal has just had input.
"""

import json
import os
import subprocess
import time

import psutil

from comms.hosts.dialect import Window
from comms.protocol.errors import CommsError
from comms.system import folders, interpreter

_WAY_OUT = "Start this one with codex --no-daemon."
JUST_NOW = 12  # Linux moves a terminal's time of last input in steps of 8 seconds
_NO_CLIENT = {"app-server", "exec", "--no-daemon", "--remote"}


def find(host_pid: int, folder: str) -> Window | None:
    """`host_pid` runs the thread. None if no window is known to show it."""
    try:
        arguments = psutil.Process(host_pid).cmdline()
    except psutil.Error:
        return None
    if "app-server" not in arguments:
        return Window(pid=host_pid)
    if "--managed-daemon" not in arguments:
        return None  # an editor's own, with a tab for each thread
    return choose(_ask_for_clients(), folder, time.time())


def choose(windows: list[Window], folder: str, now: float) -> Window | None:
    """If several could be the one, its `pid` is 0. A scope is never guessed."""
    typed_in = [each for each in windows if now - each.input_at < JUST_NOW]
    here = [each for each in typed_in or windows if folder and folders.same(each.folder, folder)]
    candidates = here or typed_in
    if not candidates:
        return None
    if len({(each.scope, each.home) for each in candidates}) > 1:
        cause = "Codex windows with different COMMS_SCOPE or COMMS_HOME could each be this one."
        fix = f"Try again in {JUST_NOW} seconds, or start this one with codex --no-daemon."
        raise CommsError("SCOPE_MISMATCH", cause, fix)
    if len(candidates) == 1:
        return candidates[0]
    return Window(**{**vars(candidates[0]), "pid": 0})


def _ask_for_clients() -> list[Window]:
    """psutil lists the terminals once in a process's life, and windows are opened later."""
    listed = subprocess.run(
        interpreter.command(__name__), stdin=subprocess.DEVNULL, capture_output=True
    )
    return [Window.load(json.loads(line)) for line in listed.stdout.splitlines()]


def _clients() -> list[Window]:
    """The user's Codex windows that use the same daemon as this server."""
    found = []
    for process in psutil.process_iter(["name", "uids"]):
        name, owner = process.info["name"] or "", process.info["uids"]
        if not (name.startswith("codex") and owner and owner.real == os.getuid()):
            continue
        try:
            terminal, environment = process.terminal(), process.environ()
            if not terminal or _NO_CLIENT.intersection(process.cmdline()):
                continue
            if environment.get("CODEX_HOME", "") != os.environ.get("CODEX_HOME", ""):
                continue
            folder = process.cwd()
            home = os.path.expanduser(environment.get("COMMS_HOME") or "~/.comms")
            window = Window(
                pid=process.pid,
                shared=True,
                folder=folders.storable(folder),
                scope=environment.get("COMMS_SCOPE", ""),
                home=os.path.join(folder, home),
                input_at=os.stat(terminal).st_atime,
                way_out=_WAY_OUT,
            )
        except (psutil.Error, OSError):
            continue  # it has just ended
        found.append(window)
    return found


if __name__ == "__main__":
    for client in _clients():
        print(json.dumps(client.dump()))
