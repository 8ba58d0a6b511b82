"""A sandbox whose processes can be given faults from outside, and bare clients to probe it with."""

import contextlib
import ctypes
import os
import sqlite3
import sys
import time
from pathlib import Path

import psutil

from support.clients import Wire
from support.python import python_with
from support.sandbox import PATIENCE, Sandbox

HERE = Path(__file__).resolve().parent
SOURCE = os.environ.get("FAULTS_SOURCE")  # where mutants.py has put a broken copy of comms


def eventually(condition, what):
    """Wait for something that announces itself to nobody, such as a file or another's child."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def obey_modes():
    """A `preexec_fn` after which root, too, cannot write to a read-only file."""
    drop_from_bounding_set, override_modes = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, override_modes, 0, 0, 0) == 0


def new_id():
    return f"m-{os.urandom(8).hex()}"


class Probe(Wire):
    """A session on a bare connection. It never reconnects, so no crash of the broker is hidden."""

    def __init__(self, box, session, **hello):
        super().__init__(box)
        self.unasked = []  # answers to earlier calls, which came while it waited for a later one
        self.welcome = self.hello(session, **hello)["ok"]

    def answer(self, n):
        while (frame := self.read()) and frame["n"] != n:
            self.unasked.append(frame)
        assert frame, f"the broker hung up after {self.unasked[-1:]}"
        return frame

    def call(self, op, **args):
        return self.answer(self.begin(op, **args))

    def ok(self, op, **args):
        frame = self.call(op, **args)
        assert "ok" in frame, frame
        return frame["ok"]

    def refusal(self, op, **args):
        frame = self.call(op, **args)
        assert "error" in frame, frame
        return frame["error"]

    def send(self, to, text, **args):
        return self.ok("send", id=new_id(), to=to, text=text, **args)

    def approve(self, peer):
        if card := self.ok("pair", peer=peer, human=True)["card"]:
            self.ok("decide", request=card["id"], answer="yes", human=True)

    def drain(self):
        """Take and admit all that waits."""
        messages = []
        while taken := self.ok("take")["messages"]:
            self.ok("admit", ids=[message["id"] for message in taken])
            messages += taken
        return messages


class Rig(Sandbox):
    def __init__(self):
        super().__init__()
        self.store = self.home / "comms.db"
        self.switches = self.root / "faults"
        self.switches.mkdir()
        self.python = self.python_with((HERE / "inject.py").read_text(), "faulty")
        self._switched_on = set()
        self._probes = []

    def python_with(self, startup, name="python"):
        return python_with(self.root / name, startup, SOURCE)

    def switch(self, name, value=0):
        """Turn on a fault of inject.py, or with None turn it off."""
        if value is None:
            return (self.switches / name).unlink()
        self._switched_on.add(name)
        (self.switches / "next").write_text(str(int(value)))
        (self.switches / "next").rename(self.switches / name)

    def has_fired(self, name):
        return not (self.switches / name).exists()

    def never_fired(self):
        """The faults that were turned on and had no effect, so proved nothing."""
        return {
            name for name in self._switched_on if not (self.switches / f"{name}.fired").exists()
        }

    def probe(self, session, **hello):
        self._probes.append(probe := Probe(self, session, **hello))
        return probe

    def contacts(self):
        """Probes for `a` and `b`, which are approved contacts."""
        a, b = self.probe("a"), self.probe("b")
        a.approve("b")
        return a, b

    def broker(self):
        with contextlib.closing(Probe(self, None)) as probe:
            return psutil.Process(probe.welcome["status"]["broker"]["pid"])

    def crash(self):
        """Kill the broker, and wait until it has gone."""
        broker = self.broker()
        broker.kill()
        eventually(lambda: is_gone(broker), "the broker's death")

    def stop(self):
        self.run(None, "broker", "stop")

    def query(self, sql, *values):
        with contextlib.closing(sqlite3.connect(self.store, isolation_level=None)) as db:
            return db.execute(sql, values).fetchall()

    def texts(self, session, **options):
        return [message["text"] for message in self.json(session, "inbox", **options)["messages"]]

    def close(self):
        for probe in self._probes:
            probe.close()
        super().close()

    @contextlib.contextmanager
    def entered(self):
        """Move this process in too, since a broker that it starts inherits from it."""
        outside, python = dict(os.environ), sys.executable
        sys.executable = str(self.python)
        os.environ.clear()
        os.environ.update({k: v for k, v in outside.items() if k.startswith("PYTEST_")}, **self.env)
        try:
            with contextlib.chdir(self.cwd):
                yield self
        finally:
            self.close()
            sys.executable = python
            os.environ.clear()
            os.environ.update(outside)
