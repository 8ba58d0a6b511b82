"""Runs the config's `notify` command when a card, mail or the loop guard needs the person.

The command gets one line of fixed words and slugged names, never a subject or a text, since it may
pass that on to a shell or a phone. It runs after the commit, on a thread, one at a time; what
happens meanwhile is joined into the next line. So a flood of mail costs one run every few seconds.
"""

import contextlib
import os
import threading
import time

from comms.protocol.inert import slug
from comms.system.config import ConfigFile

from ..consent.projection import Projection
from ..consent.requests import Requests
from ..server.cycle import Cycle
from ..server.session import Session
from ..store import undo
from .asks import Asks
from .rows import Row

_GAP_SECONDS = 2.0
_RUN_SECONDS = 10.0
_WATCHING_SECONDS = 30.0  # a person who asked this recently is still looking at the terminal
_PERSONS_KIND = "shell"  # of a terminal's session, with or without the console


class Notifier:
    def __init__(
        self,
        config: ConfigFile,
        cycle: Cycle,
        projection: Projection,
        requests: Requests,
        asks: Asks,
    ) -> None:
        self._config, self._loop, self._requests, self._asks = config, cycle.loop, requests, asks
        self._sessions, self._holds = projection.directory.sessions, projection.holds
        self._known_requests = {request.id for request in requests.open.values()}
        self._guarded: set[str] = set()
        self._latest = ""
        self._unsaid = 0
        self._running = False

    def stored(self, row: Row) -> None:
        recipient = self._sessions[row.recipient]
        if recipient.kind != _PERSONS_KIND or recipient.agent or recipient.machine:
            return
        if row.quiet or row.state == "held" or recipient.paused or recipient.presence == "offline":
            return
        wait = self._asks.settled_by(row)
        if wait and row.stored_at - wait.request.stored_at < _WATCHING_SECONDS:
            return
        sender, verb = slug(self._sessions[row.sender].name), "An ask" if row.ask else "Mail"
        undo.on_commit(self._say, f"{verb} for {slug(recipient.name)} from {sender}")

    def changed(self, session: Session) -> None:
        if not session.batches:
            self._guarded.discard(session.id)
        elif session.id not in self._guarded and self._holds.of(session) == "loop_guard":
            self._guarded.add(session.id)
            undo.on_commit(self._say, f"The loop guard stopped {slug(session.name)}")

    def look_for_cards(self) -> None:
        """Runs at the end of a cycle. Requests stand in the order in which they were made."""
        if not self._requests.open:
            return
        if next(reversed(self._requests.open.values())).id in self._known_requests:
            return
        for request in self._requests.open.values():
            session = self._sessions.get(request.session)
            if request.id in self._known_requests or not session:
                continue
            # Otherwise it is on the screen of the person whose own command has just caused it.
            if request.stored or session.agent:
                undo.on_commit(self._say, f"A card waits for you, for {slug(session.name)}")
        self._known_requests = {request.id for request in self._requests.open.values()}

    def _say(self, line: str) -> None:
        self._latest, self._unsaid = line, self._unsaid + 1
        if not self._running:
            self._run_next()

    def _run_next(self) -> None:
        count, self._unsaid = self._unsaid, 0
        command = self._config.lenient().notify
        self._running = bool(count and command)
        if self._running:
            line = self._latest if count == 1 else f"{self._latest} (and {count - 1} more)"
            argv = [os.path.expanduser(command[0]), *command[1:], line]
            threading.Thread(target=self._run, args=(argv,), daemon=True).start()

    def _run(self, argv: list[str]) -> None:
        import subprocess

        try:
            subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                timeout=_RUN_SECONDS,
                check=True,
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            with contextlib.suppress(OSError):  # the disk may be full
                os.write(2, f"notify: {error}\n".encode(errors="replace"))
        time.sleep(_GAP_SECONDS)
        self._loop.call_soon_threadsafe(self._run_next)
