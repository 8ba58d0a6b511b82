"""Brokers forked from one process that has already done their imports.

Those imports are most of what a short test costs. A broker from here is the real one in a process
of its own: it detaches, takes the lock and opens the store as any other does. A command starts its
broker the ordinary way, and so does a test that is marked `cold`.
"""

import gc
import json
import os
import socket
import subprocess
import sys
import threading

NAME = "comms.broker-nursery"  # the last argument of the nursery, and so of each of its brokers


class Nursery:
    def __init__(self):
        self._python, self._lock = sys.executable, threading.Lock()
        self._socket, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-E", "-P", __file__, NAME],
                stdin=subprocess.PIPE,  # its end tells the nursery that the tests have gone
                stdout=theirs,
                cwd="/",
                env={"LANG": "C.UTF-8"},
                start_new_session=True,
            )

    def serve(self, monkeypatch):
        """Start the brokers that this process asks for, until the patch is undone."""
        from comms.client import starter

        ordinary = starter.spawn_broker

        def spawn_broker(home, env, stdout, stderr):
            if sys.executable != self._python:  # an interpreter with a fault, or another release
                return ordinary(home, env, stdout, stderr)
            with self._lock:
                order = json.dumps([home.path, env]).encode()
                socket.send_fds(self._socket, [order], [stdout, stderr])
                return int(self._socket.recv(32))

        monkeypatch.setattr(starter, "spawn_broker", spawn_broker)

    def close(self):
        self._process.communicate()
        self._socket.close()


def _become_broker(home, env, stdout, stderr):
    from comms.broker.__main__ import main

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = [home]
    main()


def _main():
    import select

    gc.disable()
    import comms.broker.__main__
    import comms.broker.life  # noqa: F401

    orders = socket.socket(fileno=os.dup(1))
    while sys.stdin not in select.select([sys.stdin, orders], [], [])[0]:
        order, streams, _, _ = socket.recv_fds(orders, 1 << 16, 2)
        if (pid := os.fork()) == 0:
            orders.close()
            return _become_broker(*json.loads(order), *streams)
        for stream in streams:
            os.close(stream)
        os.waitpid(pid, 0)  # which ends as soon as the broker has detached
        orders.send(str(pid).encode())


if __name__ == "__main__":
    _main()
