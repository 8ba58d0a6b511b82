"""The link processes: one for the relay, and one for each machine that a command reaches.

The broker starts them, and again after a pause whenever one ends. A link attaches as a client, with
a call that stays open: its progress carries the keys and the envelopes' bodies out, and its end
tells the link to stop. At the far end of a command, `comms net stdio` attaches in the same way.
"""

import contextlib
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from comms.net import files, twins
from comms.net.sequence import Seq
from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations.net import RELAY, Attach
from comms.system import interpreter
from comms.system.home import Home

from ..server.changes import Changes
from ..server.connection import Call
from ..server.cycle import Cycle
from ..store import undo
from ..store.database import unpack_words
from ..store.undo import Undoable, UndoableDict
from .machines import Machine, Machines

_RESTART_SECONDS = (0.1, 0.5, 2.0, 5.0, 15.0, 30.0)
_STEADY_SECONDS = 10.0
_STOP_SECONDS = 15.0


@dataclass(eq=False, slots=True)
class _Attached(Undoable):
    call: Call
    token: str
    place: str
    up: bool = False


@dataclass(eq=False, slots=True)
class _Child:
    process: subprocess.Popen[bytes]
    terms: object  # what it was started for
    started_at: float
    said: bytes = b""
    attached: _Attached | None = None
    stopping: bool = False


def link_of(machine: Machine) -> str:
    return RELAY if machine.route == "relay" else machine.id


class Links:
    def __init__(
        self,
        home: Home,
        cycle: Cycle,
        changes: Changes,
        machines: Machines,
        on_carrier: Callable[[str, bool], None],
    ) -> None:
        """`on_carrier` hears that a link's carrier has come up, or is down."""
        self._home, self._cycle, self._changes = home, cycle, changes
        self._machines, self._on_carrier = machines, on_carrier
        self._attached: UndoableDict[str, _Attached] = UndoableDict()
        self.problems: UndoableDict[str, str | None] = UndoableDict()
        # Processes do not roll back, so these change only outside a cycle's work.
        self._children: dict[str, _Child] = {}
        self._failures: dict[str, int] = {}
        self._resting: set[str] = set()

    # Attached links

    def attach(self, call: Call, request: Attach) -> None:
        name = request.link
        machine = self._machines.find(name)
        if name != RELAY and not (machine and link_of(machine) == name):
            cause = "The machine that runs this command is not paired here, or was removed."
            raise CommsError("UNKNOWN_MACHINE", cause)
        earlier = self._attached.get(name)
        if machine and machine.route == "inbound" and earlier and earlier.token != request.token:
            if request.place != earlier.place:
                self._set_problem(name, twins.noticed(request.place))
            cause = "Another home is connected with that machine's key."
            return call.fail(CommsError("NET_FAILED", cause, twin=earlier.place))
        self.stop(name)
        self._attached[name] = _Attached(call, request.token, request.place)
        if child := self._children.get(name):
            child.attached = self._attached[name]
        call.park(lambda: self._detach(name))
        self._brief(name)

    def brief_all(self) -> None:
        """The paired machines have changed."""
        for name in list(self._attached):
            machine = self._machines.find(name)
            if name == RELAY or (machine and link_of(machine) == name):
                self._brief(name)
            else:
                self.stop(name)
        self.reconcile_soon()

    def _brief(self, name: str) -> None:
        served = [machine for machine in self._machines.paired() if link_of(machine) == name]
        terms: dict[str, object] = {}
        if name != RELAY:
            command, env = unpack_words(served[0].command), unpack_words(served[0].env)
            terms = {"command": command, "env": env, "cwd": served[0].cwd}
        self._attached[name].call.progress(machines=[each.keys for each in served], **terms)

    def require_link(self, call: Call) -> str:
        for name, attached in self._attached.items():
            if attached.call.connection is call.connection:
                return name
        raise CommsError("BAD_INPUT", "Only an attached link can say that.")

    def carrying(self, call: Call, up: bool, problem: str | None) -> None:
        name = self.require_link(call)
        self._set_problem(name, problem)
        if not (up and self._attached[name].up):
            self._attached[name].up = up
            self._changes.touch()
            self._on_carrier(name, up)

    def is_up(self, name: str) -> bool:
        attached = self._attached.get(name)
        return attached is not None and attached.up

    def carries(self, machine: Machine) -> bool:
        return not machine.removed and self.is_up(link_of(machine))

    def send(self, machine: Machine, body: bytes, span: tuple[Seq, Seq] | None) -> None:
        self._attached[link_of(machine)].call.progress(to=machine.id, body=body, span=span)

    def stop(self, name: str) -> None:
        if attached := self._attached.get(name):
            attached.call.reply(Done())
            self._detach(name)

    def stop_all(self) -> None:
        for name in list(self._attached):
            self._attached.pop(name).call.reply(Done())
        undo.on_commit(self._end_unattached)

    def _detach(self, name: str) -> None:
        if self._attached.pop(name).up:
            self._changes.touch()
            self._on_carrier(name, False)

    def _set_problem(self, name: str, problem: str | None) -> None:
        if self.problems.get(name) != problem:
            self.problems[name] = problem
            self._changes.touch()

    # Processes

    def reconcile_soon(self) -> None:
        """Once this cycle has committed, start the links that are wanted and end the rest."""
        undo.on_commit(self._reconcile)

    def is_wanted(self, name: str) -> bool:
        return name in self._wanted()

    def _wanted(self) -> dict[str, object]:
        wanted: dict[str, object] = {
            machine.id: (machine.command, machine.env, machine.cwd)
            for machine in self._machines.paired()
            if machine.route == "command"
        }
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            stat = os.stat(self._home / files.RELAY)
            wanted[RELAY] = stat.st_ino, stat.st_mtime_ns
        return wanted

    def _reconcile(self) -> None:
        if self._cycle.stopped.is_set():
            return
        wanted = self._wanted()
        for name, child in self._children.items():
            if wanted.get(name) != child.terms and not child.stopping:
                self._end(name, child)
        for name, terms in wanted.items():
            if name not in self._children and name not in self._resting:
                self._start(name, terms)

    def _start(self, name: str, terms: object) -> None:
        loop, command = self._cycle.loop, interpreter.command("comms.net", self._home.path, name)
        try:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        except OSError as error:
            return self._rest(name, f"Cannot start the link: {error.strerror}.")
        assert process.stdout
        child = self._children[name] = _Child(process, terms, loop.time())
        loop.add_reader(process.stdout, self._listen, name, child)

    def _listen(self, name: str, child: _Child) -> None:
        """A link writes to its stdout only why it is giving up."""
        stdout = child.process.stdout
        assert stdout
        if data := os.read(stdout.fileno(), 4096):
            child.said = (child.said + data)[:1000]
            return
        self._cycle.loop.remove_reader(stdout)
        stdout.close()
        child.process.kill()  # it is leaving, and the broker cannot wait for a slow exit
        child.process.wait()
        del self._children[name]
        if child.stopping or self._cycle.loop.time() - child.started_at > _STEADY_SECONDS:
            self._failures.pop(name, None)
        said = child.said.decode(errors="replace").strip()
        died = None if child.stopping else "The link ended, and is starting again."
        self._rest(name, said or died)

    def _rest(self, name: str, problem: str | None) -> None:
        def wake() -> None:
            self._resting.discard(name)
            self._reconcile()

        failures = self._failures.get(name, 0)
        self._failures[name] = failures + 1
        self._resting.add(name)
        self._cycle.loop.call_later(
            _RESTART_SECONDS[min(failures, len(_RESTART_SECONDS) - 1)], wake
        )
        self._cycle.run(self._set_problem, name, problem)

    def _end(self, name: str, child: _Child) -> None:
        child.stopping = True
        # One that has been told to stop needs a moment for its command or its server.
        self._cycle.loop.call_later(_STOP_SECONDS if child.attached else 0, child.process.kill)
        if child.attached:
            self._cycle.run(self._stop_call, name, child.attached)

    def _stop_call(self, name: str, attached: _Attached) -> None:
        if self._attached.get(name) is attached:
            self.stop(name)

    def _end_unattached(self) -> None:
        """One that is still starting would take the broker's going for a crash, and revive it."""
        for child in self._children.values():
            if not child.attached:
                child.process.kill()
