"""One program in a terminal: a tmux server of its own, on a private socket."""

import re
import subprocess
import tempfile
import time

import psutil

from support.hosts import processes
from support.sandbox import PATIENCE

CONFIG = """\
set -g remain-on-exit on
set -g status off
set -g default-terminal tmux-256color
set -s escape-time 0
set -s extended-keys on
"""


class Terminal:
    def __init__(self, box, argv, env=None, size=(120, 40)):
        folder = tempfile.mkdtemp(prefix="tmux-", dir=box.root)
        with open(f"{folder}/config", "w") as config:
            config.write(CONFIG)
        self._command = ["tmux", "-u", "-S", f"{folder}/socket", "-f", config.name]
        self._options = {"env": {**box.env, **(env or {})}, "cwd": box.cwd, "encoding": "utf-8"}
        columns, rows = map(str, size)
        # `env` stops tmux from handing a one-word command to a shell.
        pids = self._tmux(
            *("new-session", "-d", "-x", columns, "-y", rows, "-P", "-F", "#{pid} #{pane_pid}"),
            *("env", *argv),
        )
        server, self.pid = map(int, pids.split())
        self._server = psutil.Process(server)
        self._started = []

    def _tmux(self, *args, input=""):
        done = subprocess.run(
            [*self._command, *args],
            input=input,
            capture_output=True,
            timeout=PATIENCE,
            **self._options,
        )
        assert done.returncode == 0, f"tmux {args[0]}: {done.stderr}"
        return done.stdout

    def screen(self, history=False):
        """The visible text, after what has scrolled away if `history`."""
        return self._tmux("capture-pane", "-p", "-J", *(["-S", "-"] if history else [])).rstrip()

    @property
    def running(self):
        return self._tmux("display-message", "-p", "#{pane_dead}").strip() == "0"

    def write(self, text):
        """Send text as keystrokes, without waiting for it to show."""
        # As an argument of send-keys, a final semicolon would be read as tmux's own.
        self._tmux("load-buffer", "-", ";", "paste-buffer", "-d", "-r", input=text)

    def press(self, *keys):
        """Press keys by their tmux names: Enter, Escape, Down, C-o, y."""
        self._tmux("send-keys", *keys)

    def wait(self, match, timeout=PATIENCE):
        """Return the screen once it shows a text or compiled pattern, or satisfies a predicate."""
        deadline = time.monotonic() + timeout
        while True:
            running, screen = self.running, self.screen()
            if _matches(match, screen):
                return screen
            assert running, f"the program ended without showing {match!r}:\n{self.screen(True)}"
            assert time.monotonic() < deadline, f"no {match!r} in {timeout} s:\n{screen}"
            time.sleep(0.05)

    def press_until(self, key, effect):
        """For a dialog that has just opened: hosts drop the keys that come in its first moments."""
        again = 0

        def pressed(screen):
            nonlocal again
            if not (shown := _matches(effect, screen)) and time.monotonic() > again:
                self.press(key)
                again = time.monotonic() + 3
            return shown

        return self.wait(pressed)

    def wait_gone(self, text, timeout=PATIENCE):
        return self.wait(lambda screen: not _matches(text, screen), timeout)

    def wait_exit(self, timeout=PATIENCE):
        self.wait(lambda screen: not self.running, timeout)

    def remember_processes(self):
        """Note what runs now: once its parent is gone, a child can no longer be traced here."""
        self._started += processes.family(self._server)

    def kill(self):
        """kill -9 the program alone, leaving its children to notice as they would after a crash."""
        self.remember_processes()
        processes.kill(chain := self._program())
        # Until init has reaped an orphan, Copilot CLI takes its session for one in use.
        psutil.wait_procs(chain[1:], timeout=10)

    def _program(self):
        return [psutil.Process(self.pid)]

    def close(self):
        self.remember_processes()
        processes.kill(self._started)


def _matches(match, screen):
    if isinstance(match, re.Pattern):
        return match.search(screen)
    return match(screen) if callable(match) else match in screen
