"""A temporary home, an environment built from nothing, and the processes started in it."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from . import nursery

BIN = Path(sys.executable).parent
COMMS = str(BIN / "comms")
PATIENCE = 60


def _home_served(process):
    argv = process.cmdline()
    if nursery.NAME in argv:
        return process.cwd()
    return argv[-1] if "comms.broker" in argv else None


class Sandbox:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="comms-")).resolve()
        self.home = self.root / ".comms"
        self.cwd = self.root / "project"
        self.cwd.mkdir()
        self.env = {
            "HOME": str(self.root),
            "PATH": f"{BIN}:{os.defpath}",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TMPDIR": str(self.root),
        }
        self.python = Path(sys.executable)
        self.processes = []

    def spawn(self, *argv, env=None, **options):
        """Start a program with no terminal. It ends with the sandbox."""
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "cwd": self.cwd,
            "start_new_session": True,
            **options,
        }
        process = subprocess.Popen(argv, env={**self.env, **(env or {})}, **options)
        self.processes.append(process)
        return process

    def start(self, session, *args, env=None, python=None, **options):
        """Start `comms ARGS` as a session (None for no session), with no human."""
        identity = {"COMMS_SESSION": session} if session else {}
        command = str((python or self.python).with_name("comms"))
        return self.spawn(command, *args, env={**identity, **(env or {})}, **options)

    def run(self, session, *args, input=None, status=0, **options):
        """Run a command to its end and check its exit status, unless `status` is None."""
        process = self.start(session, *args, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(input, timeout=PATIENCE)
        assert "Traceback" not in str(err), err
        assert status in (None, process.returncode), (process.returncode, out, err)
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def json(self, session, *args, **options):
        return json.loads(self.run(session, *args, "--json", **options).stdout)

    def brokers(self):
        """The brokers of this sandbox: each has its home inside it."""
        found = []
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if (home := _home_served(process)) and Path(home).is_relative_to(self.root):
                    found.append(process)
        return found

    def kill_broker(self):
        for broker in self.brokers():
            with contextlib.suppress(psutil.NoSuchProcess):
                broker.kill()

    def delete_home(self):
        """`rm` does not mind that a broker, on noticing, removes some of the files itself."""
        subprocess.run(["rm", "-rf", self.home], check=True)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        with contextlib.suppress(psutil.NoSuchProcess):
                            child.kill()
                process.kill()
                process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()
        self.kill_broker()
        shutil.rmtree(self.root, ignore_errors=True)
