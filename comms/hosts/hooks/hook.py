"""`comms hook`. Its host waits for it at every prompt, so it imports next to nothing."""

from __future__ import annotations

import json
import os
import socket
import sys
import time

from comms.hosts.dialect import Dialect
from comms.hosts.events import PROMPTED, STARTED, WAIT, Event, sockets_folder
from comms.protocol.errors import CommsError
from comms.system import identity
from comms.system.home import Home

WAKE = 2  # the exit status by which a background hook wakes its host
_START_SECONDS = 60  # how long a server may take to start, or to come back


def run(home: Home, dialect: Dialect, wait: bool) -> int:
    """Carry the event on stdin to the host's server. Without a server there is nothing to say."""
    try:
        payload = json.loads(sys.stdin.buffer.read())
    except ValueError:
        payload = {}
    event = dialect.read(payload)
    host_pid = dialect.host_pid_in_hook()
    if wait:
        return _wait(home, host_pid, event)
    if event.name == STARTED:
        dialect.mark_shell(identity.MARK, identity.worker() or event.session)
    answer = _report(home, host_pid, event)
    if answer is None and event.name == PROMPTED and dialect.tools_lag and not identity.worker():
        answer = _report_once_started(home, host_pid, event)
    if answer:
        print(json.dumps(answer))
    return 0


def _report_once_started(home: Home, host_pid: int, event: Event) -> dict[str, object] | None:
    """Hold a first prompt back for the server, which in turn answers once its tools are listed."""
    from comms.hosts.hooks import starting

    began = time.monotonic()
    while starting.is_coming(host_pid, time.monotonic() - began):
        time.sleep(0.1)
        if (answer := _report(home, host_pid, event)) is not None:
            return answer
    return None


def _wait(home: Home, host: int, event: Event) -> int:
    # A headless run would wait for this hook instead of leaving it in the background.
    if not event.attended or event.child or identity.worker():
        return 0
    event.name = WAIT
    tries = 0
    parent = os.getppid()
    while os.getppid() == parent and tries < _START_SECONDS * 10:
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
    """The answer, or None if no server gave one. A host may run several, and all are told."""
    folder = sockets_folder()
    try:
        servers = [name for name in os.listdir(home / folder) if name.startswith(f"{host}-")]
    except OSError:
        return None
    answer = None
    for server in servers:
        try:
            with socket.socket(socket.AF_UNIX) as sock, sock.makefile("rb") as lines:
                home.connect(sock, f"{folder}/{server}")
                sock.sendall(json.dumps(event.dump()).encode() + b"\n")
                answer = json.loads(lines.readline())
        except (OSError, ValueError, CommsError):
            continue
    return answer
