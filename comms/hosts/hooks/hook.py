"""`comms hook`. It runs around every tool call of Claude Code, so it imports next to nothing."""

from __future__ import annotations

import json
import os
import socket
import sys
import time

from comms.hosts.hooks.events import DOORS, WAIT, WORKER, Event
from comms.protocol.errors import CommsError
from comms.system.home import Home
from comms.system.identity import MARK

WAKE = 2  # the exit status by which a background hook wakes Claude Code
_START_SECONDS = 60  # how long a server may take to start, or to come back


def run(home: Home, wait: bool) -> int:
    """Carry the event on stdin to the host's server. Without a server there is nothing to say."""
    try:
        payload = json.loads(sys.stdin.buffer.read())
    except ValueError:
        payload = None
    event = Event.of(payload, os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1")
    host = os.getppid()  # the plugin's commands start with `exec`
    if wait:
        return _wait(home, host, event)
    if event.name == "SessionStart" and (path := os.environ.get("CLAUDE_ENV_FILE")):
        _mark_shell(path, os.environ.get(WORKER) or event.session)
    if answer := _report(home, host, event):
        print(json.dumps(answer))
    return 0


def _mark_shell(path: str, session: str) -> None:
    """Claude Code runs this file before each of its agent's shell commands."""
    import shlex

    with open(path, "a", encoding="utf-8") as file:
        file.write(f"export {MARK}={shlex.quote(session)}\n")


def _wait(home: Home, host: int, event: Event) -> int:
    # A headless run would wait for this hook instead of leaving it in the background.
    if not event.attended or event.child or os.environ.get(WORKER):
        return 0
    event.name = WAIT
    tries = 0
    while os.getppid() == host and tries < _START_SECONDS * 10:
        if (answer := _report(home, host, event)) is None:
            tries += 1
            time.sleep(0.1)
        elif "wake" in answer:
            print(answer["wake"], file=sys.stderr)
            return WAKE
        else:
            break
    return 0


def _report(home: Home, host: int, event: Event) -> dict[str, object] | None:
    """The answer, or None if no server gave one. Codex may run several, and all are told."""
    try:
        doors = [name for name in os.listdir(home / DOORS) if name.startswith(f"{host}-")]
    except OSError:
        return None
    answer = None
    for door in doors:
        try:
            with socket.socket(socket.AF_UNIX) as sock, sock.makefile("rb") as lines:
                home.connect(sock, f"{DOORS}/{door}")
                sock.sendall(json.dumps(event.dump()).encode() + b"\n")
                answer = json.loads(lines.readline())
        except (OSError, ValueError, CommsError):
            continue
    return answer
