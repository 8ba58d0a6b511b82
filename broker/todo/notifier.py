"""Runs the config's `notify` command when something needs the person, or mail comes for them.

The command gets one line of fixed words, IDs and slugged names, never a subject or a text, since it
may pass that on to a shell or a phone. It runs after the commit, on a thread, one at a time; what
happens meanwhile is joined into the next line. So a flood of mail costs one run every few seconds.
"""

import contextlib
import os
import signal
import threading
import time

from comms.protocol.inert import one_line, slug
from comms.protocol.todo_records import Item
from comms.system.config import ConfigFile

from ..mail.asks import Asks
from ..mail.rows import Row
from ..server.cycle import Cycle
from ..sessions.directory import Directory
from ..store import undo

_GAP_SECONDS = 2.0
_RUN_SECONDS = 10.0
_WATCHING_SECONDS = 30.0  # a person who asked this recently is still looking at the terminal
_SAID_AT_ONCE = 8
_STDERR_BYTES = 500
_WORDS = {
    "card": "A card waits for you, for {session} ({id})",
    "question": "{peer} has a question ({id})",
    "held": "Mail for {session} from {peer} is held ({id})",
    "guard": "The loop guard stopped {session} ({id})",
    "mail": "Mail waits for the closed terminal {session} ({id})",
}
_OTHERWISE = "{id} needs you ({kind})"


class Notifier:
    def __init__(self, config: ConfigFile, cycle: Cycle, directory: Directory, asks: Asks) -> None:
        self._config = config
        self._loop = cycle.loop
        self._sessions = directory.sessions
        self._asks = asks
        self._next: list[str] = []  # what the next line says
        self._more = 0  # and how much it only counts
        self._running = False

    @property
    def is_set(self) -> bool:
        return bool(self._config.lenient().notify)

    def announce(self, item: Item) -> None:
        words = _WORDS.get(item.kind, _OTHERWISE).format(
            id=item.id,
            kind=item.kind,
            session=slug(item.session.name) if item.session else "a machine",
            peer=slug(item.peer.name) if item.peer else "",
        )
        undo.on_commit(self._say, words)

    def stored(self, row: Row) -> None:
        recipient = self._sessions[row.recipient]
        if not recipient.is_persons:
            return
        if row.quiet or row.state == "held" or recipient.paused or recipient.presence == "offline":
            return
        sender = self._sessions[row.sender]
        if row.ask and sender.kind == "worker":
            return  # it is announced as a question
        wait = self._asks.settled_by(row)
        if wait and row.stored_at - wait.request.stored_at < _WATCHING_SECONDS:
            return
        what = "An ask" if row.ask else "Mail"
        undo.on_commit(self._say, f"{what} for {slug(recipient.name)} from {slug(sender.name)}")

    def _say(self, words: str) -> None:
        if words in self._next or len(self._next) == _SAID_AT_ONCE:
            self._more += 1
        else:
            self._next.append(words)
        if not self._running:
            self._running = True
            self._loop.call_soon(self._run_next)  # so that one cycle's news makes one line

    def _run_next(self) -> None:
        line = "; ".join(self._next)
        if self._more:
            line += f" (and {self._more} more)"
        self._next = []
        self._more = 0
        command = self._config.lenient().notify
        self._running = bool(line and command)
        if self._running:
            argv = [os.path.expanduser(command[0]), *command[1:], line]
            threading.Thread(target=self._run, args=(argv,), daemon=True).start()

    def _run(self, argv: list[str]) -> None:
        try:
            failure = run_bounded(argv, _RUN_SECONDS)
        except (OSError, ValueError) as error:
            failure = str(error)
        if failure:
            with contextlib.suppress(OSError):  # the disk may be full
                os.write(2, f"notify: {one_line(failure)}\n".encode(errors="replace"))
        time.sleep(_GAP_SECONDS)
        self._loop.call_soon_threadsafe(self._run_next)


def run_bounded(argv: list[str], seconds: float) -> str:
    """Why it failed, if it did. Its children end with it, once their stderr has closed."""
    import selectors
    import subprocess

    deadline = time.monotonic() + seconds
    said = b""
    with (
        subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process,
        selectors.DefaultSelector() as selector,
    ):
        assert process.stderr
        selector.register(process.stderr, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0 and selector.select(left):
            if not (chunk := os.read(process.stderr.fileno(), 1 << 16)):
                break
            said = (said + chunk)[:_STDERR_BYTES]
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(0.0, deadline - time.monotonic()))
        status = process.returncode
        # No other group can get this number while a member of ours lives.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    if status == 0:
        return ""
    how = f"ran for {seconds:g} s, and was ended" if status is None else f"exited with {status}"
    return f"{argv[0]} {how}. {said.decode(errors='replace')}".strip()
