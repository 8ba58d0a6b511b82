"""Start a broker, one starter at a time."""

from __future__ import annotations

import fcntl
import os
import select
import sys
import time

import msgpack

from comms.errors import CommsError
from comms.home import LOG, SPAWN_LOCK, Home
from comms.launch import dial

# The broker outlives its starter, so it gets only what Python needs: no keys and no session.
_INHERITED = ("PYTHON", "PATH", "HOME", "LANG", "LC_", "LD_", "DYLD_", "TMPDIR")


def start_broker(home: Home, deadline: float) -> bool:
    """Whether a broker is ready now. False if another starter or broker is in the way."""
    try:
        home.prepare()
        # A bare flock: importing filelock here would add a quarter to a cold start.
        with open(home.open(SPAWN_LOCK, os.O_WRONLY), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if sock := dial(home):
                sock.close()
                return True
            return _spawn(home, deadline)
    except BlockingIOError:
        return False
    except OSError as error:
        raise home.unusable(error) from None


def _spawn(home: Home, deadline: float) -> bool:
    with open(home.open(LOG, os.O_RDWR | os.O_APPEND), "a+b") as log:
        start = log.seek(0, os.SEEK_END)
        read_end, write_end = os.pipe()
        with open(read_end, "rb") as pipe:
            with open(write_end, "wb"):
                pid = os.posix_spawn(
                    sys.executable,
                    [sys.executable, "-P", "-m", "comms.broker", home.path],
                    {key: value for key, value in os.environ.items() if key.startswith(_INHERITED)},
                    file_actions=[
                        (os.POSIX_SPAWN_DUP2, write_end, 1),
                        (os.POSIX_SPAWN_DUP2, log.fileno(), 2),
                        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    ],
                )
            # The broker forks away at once, then writes its verdict and closes the pipe.
            poller = select.poll()
            poller.register(pipe, select.POLLIN)
            if not poller.poll(max(0, deadline - time.monotonic()) * 1000):
                raise CommsError("START_FAILED", "The broker did not become ready in time.")
            said = pipe.read()
        os.waitpid(pid, 0)
        if not said:
            log.seek(start)
            stderr = log.read().decode(errors="replace").strip()[-1500:]
            raise CommsError("START_FAILED", f"The broker failed to start. It said:\n{stderr}")
    verdict = msgpack.unpackb(said)
    if "error" in verdict:
        raise CommsError.load(verdict["error"])
    return bool(verdict["ready"])
