"""`python -m comms.broker HOME`: detach, take the home's lock and serve.

The starter reads one msgpack verdict from stdout: `{"ready": bool}` or `{"error": ...}`.
"""

import contextlib
import fcntl
import gc
import os
import resource
import socket
import sys
import time

from comms.protocol import limits, wire
from comms.protocol.errors import CommsError
from comms.system.home import LOCK, SOCKET, Home

_LOCK_TRIES = 50


def detach(home: Home) -> None:
    if os.fork():
        os._exit(0)  # the starter reaps this parent, and is left with no child
    os.setsid()
    os.umask(0o077)
    for name in os.listdir("/dev/fd"):
        if int(name) > 2:
            with contextlib.suppress(OSError):
                os.close(int(name))
    os.chdir(home.path)  # sockets are bound by bare name, so a long path does no harm
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * limits.CONNECTIONS  # a socket each, a watch on each shell, and room to spare
    wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def tell_starter(**verdict: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, wire.pack(verdict))
    os.dup2(2, 1)


def take_lock(home: Home) -> bool:
    """Hold the home's lock until this process ends. The last broker gets a moment to leave.

    It is the flock that filelock takes, whose import would add a tenth to a start.
    """
    for _ in range(_LOCK_TRIES):
        descriptor = home.open(LOCK, os.O_RDWR)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_nlink:  # a file that was deleted meanwhile locks nothing
                return True
        os.close(descriptor)
        time.sleep(0.01)
    return False


def serve(home: Home) -> None:
    if not take_lock(home):
        return tell_starter(ready=False)
    with socket.socket(socket.AF_UNIX) as listener:
        # Listening first lets other starters queue up during the slow imports.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(SOCKET)
        listener.bind(SOCKET)
        listener.listen(limits.CONNECTIONS)

        from .life import run

        run(home, listener, on_ready=lambda: tell_starter(ready=True))
        # Python's own teardown is slow, and the next broker may be waiting for the lock.
        os._exit(0)


def main() -> None:
    gc.disable()  # until the imports are done
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # a plugin would be shown every message
    home = Home(sys.argv[1])
    try:
        detach(home)
        serve(home)
    except CommsError as error:
        tell_starter(error=error)
        os._exit(1)  # closing a refused store would write its journal into it
    except OSError as error:
        tell_starter(error=home.unusable(error))


if __name__ == "__main__":
    main()
