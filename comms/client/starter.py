"""Start a broker, one starter at a time."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import sys
import time

import msgpack

from comms.client.dialing import dial
from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.system import identity, interpreter
from comms.system.home import LOG, SPAWN_LOCK, SUCCESSOR, Home

# The broker outlives its starter, so it gets only what Python needs: no keys and no session.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR")
# And what config's `notify` command needs to reach the desktop.
_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_INHERITED_PREFIXES = ("PYTHON", "LC_", "LD_", "DYLD_")
# Another starter may be suspended. Going ahead is safe: the broker's own lock admits only one.
TURN_SECONDS = 10.0
_SUCCESSOR_SECONDS = 5.0
_SILENT_DEATHS = 3


def make_way(home: Home, revision: int) -> None:
    """Leave the next start to a newer client. Older ones reconnect sooner, and would win it."""
    with (
        contextlib.suppress(OSError),
        open(home.open(SUCCESSOR, os.O_WRONLY | os.O_TRUNC), "w") as file,
    ):
        file.write(str(revision))


def _successor_is_due(home: Home) -> bool:
    try:
        with open(home / SUCCESSOR) as file:
            age = time.time() - os.fstat(file.fileno()).st_mtime
            return abs(age) < _SUCCESSOR_SECONDS and int(file.read()) > wire.REVISION
    except (OSError, ValueError):
        return False


class Starter:
    def __init__(self, home: Home, deadline: float) -> None:
        self._home, self._deadline = home, deadline
        self._since = time.monotonic()
        self._deaths = 0
        self.fenced = os.environ.get(identity.FENCED) == home.path

    def attempt(self) -> bool:
        """Whether a broker is ready now. False if another starter or broker is in the way."""
        home = self._home
        if self.fenced:
            return False  # the broker would inherit the fence, so its supervisor starts it
        try:
            home.prepare()
            if _successor_is_due(home):
                return False
            # A bare flock: importing filelock here would add a quarter to a cold start.
            with open(home.open(SPAWN_LOCK, os.O_WRONLY), "wb") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    if time.monotonic() - self._since < TURN_SECONDS:
                        return False
                if sock := dial(home):
                    sock.close()
                    return True
                return self._start()
        except OSError as error:
            raise home.unusable(error) from None

    def _start(self) -> bool:
        with open(self._home.open(LOG, os.O_RDWR | os.O_APPEND), "a+b") as log:
            start = log.seek(0, os.SEEK_END)
            if said := self._run(log.fileno()):
                verdict = msgpack.unpackb(said)
                if "error" in verdict:
                    raise CommsError.load(verdict["error"])
                return bool(verdict["ready"])
            log.seek(start)
            stderr = log.read().decode(errors="replace").strip()[-1500:]
        if stderr:
            raise CommsError("START_FAILED", f"The broker failed to start. It said:\n{stderr}")
        self._deaths += 1
        if self._deaths == _SILENT_DEATHS:
            cause = "The broker keeps ending without a word as it starts. Is it being killed?"
            raise CommsError("START_FAILED", cause)
        return False

    def _run(self, log: int) -> bytes:
        """The broker forks away at once, then writes its verdict and closes the pipe."""
        read_end, write_end = os.pipe()
        with open(read_end, "rb") as pipe:
            with open(write_end, "wb"):
                pid = spawn_broker(self._home, _inherited(), write_end, log)
            poller = select.poll()
            poller.register(pipe, select.POLLIN)
            if not poller.poll(max(0, self._deadline - time.monotonic()) * 1000):
                raise CommsError("START_FAILED", "The broker did not become ready in time.")
            said = pipe.read()
        with contextlib.suppress(ChildProcessError):  # a starter may ignore SIGCHLD
            os.waitpid(pid, 0)
        return said


def _inherited() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED + _DESKTOP or name.startswith(_INHERITED_PREFIXES)
    }


def spawn_broker(home: Home, env: dict[str, str], stdout: int, stderr: int) -> int:
    try:
        return os.posix_spawn(
            sys.executable,
            interpreter.command("comms.broker", home.path),
            env,
            # In this order: in a starter with no standard streams, the log may be descriptor 1.
            file_actions=[
                (os.POSIX_SPAWN_DUP2, stderr, 2),
                (os.POSIX_SPAWN_DUP2, stdout, 1),
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            ],
            setsigmask=(),
        )
    except OSError as error:
        cause = f"Cannot run {sys.executable} for the broker: {error.strerror}."
        fix = "If comms was reinstalled, restart this program."
        raise CommsError("START_FAILED", cause, fix) from None
