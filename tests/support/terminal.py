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


class _Screen(pyte.Screen):
    """With the alternate screen, which pyte lacks and full-screen programs use."""

    _main = None

    def set_mode(self, *modes, **options):
        if 1049 in modes and not self._main:
            self._main = dict(self.buffer), self.cursor.x, self.cursor.y
            self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes, **options):
        if 1049 in modes and self._main:
            self.buffer.clear()
            lines, self.cursor.x, self.cursor.y = self._main
            self.buffer.update(lines)
            self._main = None
        super().reset_mode(*modes, **options)


class Terminal:
    """`Terminal(box)` is a bash at its prompt; `Terminal(box, "hub")` runs `comms hub`.

    `program` is another argv to run, and `typed` is in the keyboard's buffer before it starts.
    """

    def __init__(
        self, box, *args, session=None, columns=100, rows=40, env=None, typed="", program=None
    ):
        self._fd, tty = os.openpty()
        self._keep = os.fdopen(self._fd, "rb", buffering=0)
        fcntl.ioctl(tty, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.screen = _Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""  # every byte that reached the terminal
        self.type(typed)
        argv = [COMMS, *args] if args else program or ["bash", "--norc", "--noprofile"]
        env = {"PS1": "[$?]$ ", **({"COMMS_SESSION": session} if session else {}), **(env or {})}
        streams = {"stdin": tty, "stdout": tty, "stderr": tty, "start_new_session": False}
        self.process = box.spawn(sys.executable, "-Sc", _CONTROL, *argv, env=env, **streams)
        self.process.stdout = self._keep  # the sandbox closes it
        os.close(tty)
        if not (args or program):
            self.wait("[0]$")

    @property
    def text(self):
        rows, columns = range(self.screen.lines), range(self.screen.columns)
        lines = ("".join([self.screen.buffer[y][x].data for x in columns]) for y in rows)
        return "\n".join(line.rstrip() for line in lines).rstrip()

    @property
    def colours(self):
        cells = [cell for line in self.screen.buffer.values() for cell in line.values()]
        return {colour for cell in cells for colour in (cell.fg, cell.bg)} - {"default"}

    @property
    def settings(self):
        return termios.tcgetattr(self._fd)

    def wait_raw(self):
        """Until a program has taken the keyboard, which it may do with no output."""
        deadline = time.monotonic() + PATIENCE
        while self.settings[3] & termios.ICANON:
            assert time.monotonic() < deadline, self.text
            self._read(time.monotonic() + 0.02)

    def click(self, text):
        """The left button, on the first line that shows the text."""
        line = next(n for n, each in enumerate(self.text.split("\n")) if text in each)
        place = f"{self.text.splitlines()[line].index(text) + 1};{line + 1}"
        self.type(f"\x1b[<0;{place}M\x1b[<0;{place}m")

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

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
