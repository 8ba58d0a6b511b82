"""A real pty with a shell or a program in it, and the screen that a person would see."""

import fcntl
import os
import re
import select
import struct
import sys
import termios
import time

import pyte

from .sandbox import COMMS, PATIENCE

KEYS = {"enter": "\r", "escape": "\x1b", "tab": "\t", "up": "\x1b[A", "down": "\x1b[B"}
KEYS |= {"pagedown": "\x1b[6~", "end": "\x1b[F", "c-c": "\x03", "c-d": "\x04"}
_CLEAR = b"\x1b[2J\x1b[H"
_CONTROL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    """`Terminal(box)` is a bash at its prompt; `Terminal(box, "hub")` runs `comms hub`."""

    def __init__(self, box, *args, session=None, columns=100, rows=40, env=None, typed=""):
        self._fd, tty = os.openpty()
        self._keep = os.fdopen(self._fd, "rb", buffering=0)
        fcntl.ioctl(tty, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""  # every byte that reached the terminal
        self.type(typed)
        argv = [COMMS, *args] if args else ["bash", "--norc", "--noprofile"]
        env = {"PS1": "[$?]$ ", **({"COMMS_SESSION": session} if session else {}), **(env or {})}
        streams = {"stdin": tty, "stdout": tty, "stderr": tty, "start_new_session": False}
        self.process = box.spawn(sys.executable, "-Sc", _CONTROL, *argv, env=env, **streams)
        self.process.stdout = self._keep  # the sandbox closes it
        os.close(tty)
        if not args:
            self.wait("[0]$")

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def type(self, text):
        os.write(self._fd, text.encode())

    def press(self, *keys):
        self.type("".join(KEYS.get(key, key) for key in keys))

    def enter(self, line):
        self.type(line + "\r")

    def wait(self, wanted):
        """Until the screen shows a text, matches a pattern or satisfies a function of its text."""
        deadline = time.monotonic() + PATIENCE
        if isinstance(wanted, str):
            wanted = re.compile(re.escape(wanted))
        while not (found := (wanted if callable(wanted) else wanted.search)(self.text)):
            assert self._read(deadline), f"never saw {wanted}:\n{self.text}"
        return found

    def wait_gone(self, text):
        self.wait(lambda screen: text not in screen)

    def start(self, line):
        """In a shell: run a line on a clear screen."""
        cleared = self.raw.count(_CLEAR)
        self.enter(f"printf '\\033[2J\\033[H'; {line}")
        self.wait(lambda screen: self.raw.count(_CLEAR) > cleared)

    def prompt(self):
        """In a shell: wait for the prompt, and give the last command's exit status."""
        return int(self.wait(re.compile(r"\[(\d+)\]\$\Z"))[1])

    def run(self, line, status=0):
        self.start(line)
        assert self.prompt() == status, self.text
        return self.text

    def exit_status(self):
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        assert b"Traceback" not in self.raw, self.text
        return self.process.wait(PATIENCE)

    def _read(self, deadline):
        if not select.select([self._fd], [], [], max(0, deadline - time.monotonic()))[0]:
            return False
        try:
            data = os.read(self._fd, 1 << 16)
        except OSError:  # Linux's way of saying that the other end has closed
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)
