import contextlib
import json
import os
import socket
import sys
from pathlib import Path

import psutil
import pytest

from support.hosts import processes
from support.sandbox import PATIENCE

# A worker that a test can drive: it reports on a socket, then runs each line that it is sent.
PUPPET = """
import json, os, socket, subprocess, sys
text = sys.stdin.read()
sock = socket.socket(socket.AF_UNIX)
sock.connect(sys.argv[1])
line = sock.makefile("rw")
def comms(*args):
    done = subprocess.run(["comms", *args, "--json"], capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)
print(json.dumps([text, os.getpid(), os.getppid()]), file=line, flush=True)
for order in line:
    print(json.dumps(eval(order), default=str), file=line, flush=True)
"""


class Puppet:
    def __init__(self, sock):
        sock.settimeout(PATIENCE)
        self._sock, self._line = sock, sock.makefile("rw")
        self.text, pid, supervisor = json.loads(self._line.readline())
        self.process, self.supervisor = psutil.Process(pid), psutil.Process(supervisor)

    def begin(self, expression):
        print(expression, file=self._line, flush=True)

    def answer(self):
        return json.loads(self._line.readline())

    def do(self, expression):
        self.begin(expression)
        return self.answer()

    def comms(self, *args):
        """The exit status and JSON of a command run inside the worker."""
        return self.do(f"comms(*{args!r})")

    def leave_behind(self, options=""):
        return psutil.Process(self.do(f"subprocess.Popen(['sleep', '600'], {options}).pid"))

    def finish(self, result="done"):
        self.begin(f"(print({result!r}, end=''), sys.exit())")

    def close(self):
        with contextlib.suppress(OSError):
            self._line.close()
        self._sock.close()


class Team:
    """Writes the config, and meets each puppet as it starts."""

    def __init__(self, box):
        self._box, self._puppets = box, []
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(box.root / "puppets"))
        self._listener.listen(64)
        self._listener.settimeout(PATIENCE)
        self.puppet = [sys.executable, "-Sc", PUPPET, str(box.root / "puppets")]
        self.configure()

    def configure(self, settings="", **profiles):
        profiles = {
            "upper": {"command": ["tr", "a-z", "A-Z"]},
            "sh": {"command": ["sh"]},
            "reader": {"command": self.puppet},
            "writer": {"command": self.puppet, "write": True},
            "lead": {"command": self.puppet, "spawn": ["lead", "reader", "upper", "writer"]},
            **profiles,
        }
        lines = [settings]
        for name, table in profiles.items():
            lines += [f"[profiles.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in table.items())]
        self._box.home.mkdir(exist_ok=True)
        (draft := self._box.home / "draft").write_text("\n".join(lines))
        os.replace(draft, self._box.home / "config.toml")

    def meet(self):
        self._puppets.append(puppet := Puppet(self._listener.accept()[0]))
        return puppet

    def repository(self, name):
        (folder := Path(self._box.cwd, name, ".git")).mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        return folder.parent

    def close(self):
        processes.kill_working_in(self._box.root)
        for puppet in self._puppets:
            puppet.close()
        self._listener.close()


@pytest.fixture
def team(box):
    with contextlib.closing(Team(box)) as made:
        yield made


@pytest.fixture
async def boss(team, join):
    """A session whose person says Yes."""
    return await join("boss")
