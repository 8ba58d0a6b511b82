"""What the machine needs for the bare operation: P, E and F."""

import contextlib
import socket
import sys
import time

from .timing import TEXT, paced, process_time

_ECHO = """
import socket, sys
peer = socket.socket(fileno=int(sys.argv[1]))
while data := peer.recv(4096):
    peer.sendall(data)
"""
_RELAY = """
import selectors, socket, sys
a, b = (socket.socket(fileno=int(fd)) for fd in sys.argv[1:])
selector = selectors.DefaultSelector()
selector.register(a, selectors.EVENT_READ, b)
selector.register(b, selectors.EVENT_READ, a)
while True:
    for key, _ in selector.select():
        key.data.sendall(key.fileobj.recv(4096) or sys.exit())
"""


def python_start(box):
    return process_time(box, sys.executable, "-c", "pass")


@contextlib.contextmanager
def _echo(box):
    """Gives a function that sends 200 bytes through a relay process to another, and back."""
    (mine, near), (far, theirs) = socket.socketpair(), socket.socketpair()
    for script, sockets in ((_RELAY, (near, far)), (_ECHO, (theirs,))):
        fds = [sock.fileno() for sock in sockets]
        box.spawn(sys.executable, "-c", script, *map(str, fds), pass_fds=fds)
        for sock in sockets:
            sock.close()
    payload = TEXT.encode()

    def round_trip():
        mine.sendall(payload)
        mine.recv(4096)

    with mine:
        round_trip()
        yield round_trip


def echo_times(box, rounds):
    with _echo(box) as round_trip:
        return paced(round_trip, rounds)


def echo_rate(box, rounds=10_000):
    with _echo(box) as round_trip:
        start = time.perf_counter()
        for _ in range(rounds):
            round_trip()
        return rounds / (time.perf_counter() - start)
