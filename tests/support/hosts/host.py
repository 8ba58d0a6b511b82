"""One installation of an agent host inside a sandbox, with its own config and scripted model."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from support.hosts.model import Model
from support.hosts.tui import Tui
from support.sandbox import PATIENCE

BIN = Path(__file__).resolve().parents[3] / ".hosts" / "bin"


class Host:
    """`set_up` adds comms to `host.config`.

    `start`, `headless` and `tui` share their options: `resume` (a session ID), `bypass` (the mode
    that asks no permission; Pi has no other), `args` and `env`.
    """

    kind: str  # the program's name
    bin = BIN  # the folder that has it
    api: object  # a module of support.hosts.apis
    transcripts: str  # a glob, under the config folder
    ready: object  # a text or pattern, on the screen once the TUI takes input
    busy: str  # on the screen during a turn
    card = "Approve?"  # on the screen while an approval card is open
    placeholder = None  # what an empty composer shows
    quit_command = "/quit"
    clear_command = "/new"
    compact_command = "/compact"
    compacted = None  # on the screen after that, if the host reports it to comms
    cut = None  # what it does with an answer that is cut, if its description says otherwise
    opening = ()  # the options before a first prompt that is given with the TUI's command line
    launchers = 0  # processes between the one that was started and the host itself
    escapes = 1
    forks = False  # whether `fork` is written
    worker_model = "scripted"  # the scripted model, as a profile names it

    def __init__(self, box):
        self.box = box
        self.program = self.bin / self.kind
        assert self.program.exists(), f"{self.kind} is missing: run tests/hosts/install.sh"
        self.config = Path(tempfile.mkdtemp(prefix=f"{self.kind}-", dir=box.root))
        self.tuis = []
        self.model = Model(self.api, self._screens, self.shell)
        # Codex will not install its helpers in a config folder that lies under TMPDIR.
        (temporary := box.root / "tmp").mkdir(exist_ok=True)
        self.env = {
            **box.env,
            "PATH": f"{self.bin}:{BIN}:{box.env['PATH']}",
            "SHELL": "/bin/bash",
            "TMPDIR": str(temporary),
            **self._configure(),
        }

    def shell(self, command):
        """The call to its shell tool."""
        return self.api.shell(command)

    def write(self, path, text):
        """The call to its tool that writes a file."""
        raise NotImplementedError

    def delegate(self, prompt):
        """The call that runs a subagent."""
        raise NotImplementedError

    def forbid(self, program):
        """Add a rule of the user's own against running a program."""
        raise NotImplementedError

    def composer(self, lines):
        """The lines of the screen that hold the draft. Most hosts draw a rule above and below."""
        rules = [index for index, line in enumerate(lines) if line.startswith("──")]
        return lines[rules[-2] + 1 : rules[-1]] if len(rules) > 1 else []

    def _configure(self):
        """Write a fresh config, and return the variables that point the host at it."""
        raise NotImplementedError

    def _arguments(self, prompt, resume, bypass, args):
        """The command line: headless with a prompt, the TUI when it is None."""
        raise NotImplementedError

    def _wait_for_tools(self, tui):
        """For a host whose TUI takes a prompt before its tools are there."""

    def _write_json(self, name, value):
        (self.config / name).write_text(json.dumps(value, indent=2) + "\n")

    def _add_json(self, name, **values):
        self._write_json(name, json.loads((self.config / name).read_text()) | values)

    def _screens(self):
        return "\n".join(f"--- {self.kind} screen\n{tui.screen()}" for tui in self.tuis)

    def describe(self):
        return "\n".join([*map(str, self.model.requests[-1:]), self._screens()])

    def set_up(self):
        """Put comms into this host, as a user would."""
        self.box.run(None, "setup", self.kind, "--apply", env=self.env)
        return self

    def answer(self, tui, yes):
        """Wait for the approval card, answer it, and return the screen that showed it."""
        screen = tui.wait(self.card)
        self._choose(tui, yes)
        tui.wait_gone(self.card)
        return screen

    def send_draft(self, tui):
        tui.press("Enter")

    def clear(self, tui):
        """Start a new conversation. The last words of the old one must be "end of ..."."""
        tui.submit(self.clear_command)
        tui.wait_gone("end of ")
        tui.wait_ready()
        self._wait_for_tools(tui)

    def interrupt(self, tui):
        """Stop the turn that runs. Some hosts want Esc twice."""
        tui.wait_busy()
        for _ in range(self.escapes):
            tui.escape()
            time.sleep(0.3)  # or else two would be read as one key
        tui.wait_idle()

    def fork(self, tui):
        """Go on in a copy of the conversation, and return the TUI that shows it."""
        raise NotImplementedError

    def _choose(self, tui, yes):
        tui.press(*["Down"] * yes, "Enter")

    def spawn(self, *args, env=None, **options):
        """Start the host's program with exactly these arguments and no terminal."""
        return self.box.spawn(self.program, *args, env={**self.env, **(env or {})}, **options)

    def run(self, *args, status=0, **options):
        """Run a command such as `plugin list`, and check its status unless that is None."""
        process = self.spawn(*args, **options)
        out, err = process.communicate(timeout=PATIENCE)
        self.model.check()
        assert status in (None, process.returncode), (process.returncode, out, err)
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def start(self, prompt, *, resume=None, bypass=False, args=(), **options):
        """Start a headless run and return its Popen."""
        return self.spawn(*self._arguments(prompt, resume, bypass, args), **options)

    def headless(self, prompt, *, resume=None, bypass=False, args=(), **options):
        """Run a prompt headless to its end."""
        return self.run(*self._arguments(prompt, resume, bypass, args), **options)

    def tui(self, *, resume=None, bypass=False, args=(), env=None, size=(120, 40), wait=True):
        """Start the TUI and, unless told not to, wait until it takes input and has its tools."""
        argv = [self.program, *self._arguments(None, resume, bypass, args)]
        self.tuis.append(tui := Tui(self, argv, {**self.env, **(env or {})}, size))
        if wait:
            tui.wait_ready()
            self._wait_for_tools(tui)
        return tui

    def tui_with(self, prompt, **options):
        """Start the TUI with its first prompt, as `claude "TEXT"` does, and wait for nothing."""
        return self.tui(args=[*self.opening, prompt], wait=False, **options)

    def session_id(self, text="", timeout=PATIENCE):
        """The ID of the latest session whose transcript holds `text`, once there is one.

        Hosts save late, so before a kill wait here for the last text that a resume must have.
        """
        needle = json.dumps(text, ensure_ascii=False)[1:-1].encode()
        deadline = time.monotonic() + timeout
        while True:
            paths = self.config.glob(self.transcripts)
            if saved := [path for path in paths if needle in self._saved(path)]:
                return self._session_of(max(saved, key=lambda path: path.stat().st_mtime))
            assert time.monotonic() < deadline, f"{self.kind} saved no session with {text!r}"
            time.sleep(0.05)

    def _saved(self, path):
        """The part of a transcript that a resume reads."""
        return path.read_bytes()

    def _session_of(self, transcript):
        """Most hosts end the file's name with the session's UUID."""
        return transcript.stem[-36:]

    def close(self):
        for tui in self.tuis:
            tui.close()
        self.model.close()
