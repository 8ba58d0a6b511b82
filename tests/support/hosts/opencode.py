import contextlib
import itertools
import json
import re
import socket
import sqlite3
import time

from support.hosts.apis import chat
from support.hosts.host import BIN, Host
from support.hosts.script import Call
from support.sandbox import PATIENCE


class OpenCode(Host):
    kind = "opencode"
    api = chat
    ready = "ctrl+p commands"
    compacted = "Compaction"
    busy = "esc interrupt"
    card = "Yes, approve"
    quit_command = "/exit"
    opening = ("--prompt",)
    escapes = 2
    forks = True
    table = "part"  # of its database, with what was said
    worker_model = "fake/scripted"

    def write(self, path, text):
        return Call("write", {"filePath": str(path), "content": text})

    def delegate(self, prompt):
        return Call("task", {"description": "help", "prompt": prompt, "subagent_type": "general"})

    def forbid(self, program):
        self._add_json("opencode/opencode.json", permission={"bash": {f"{program} *": "deny"}})

    def composer(self, lines):
        """It is a bar of lines at the left, which ends with a blank one and the agent's name."""
        ends = [index for index, line in enumerate(lines) if line.lstrip().startswith("╹")]
        above = reversed(lines[: ends[-1] - 2] if ends else [])
        bar = itertools.takewhile(lambda line: line.lstrip().startswith("┃"), above)
        texts = [line.strip("┃ ") for line in bar][::-1]
        # Above its blank first line lies the list of commands, if that is open.
        texts = texts[max((index for index, text in enumerate(texts) if not text), default=0) :]
        return [text for text in texts if not text.startswith("Ask anything")]

    def fork(self, tui):
        tui.submit("/fork")
        tui.wait("Full session")
        tui.press("Enter")
        tui.wait_gone("Full session")
        tui.wait_ready()
        return tui

    def _configure(self):
        self.folder.mkdir()
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"},
            "models": {"scripted": {}},
        }
        settings = {"model": "fake/scripted", "provider": {"fake": provider}, "snapshot": False}
        self._write_json("opencode/opencode.json", settings)
        # Before it loads any plugin, OpenCode waits for npm to fetch its own SDK, unless it seems
        # to be there. comms' plugin does not import it.
        (self.folder / "node_modules").mkdir()
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        self._write_json("opencode/package-lock.json", lock)
        return {
            "XDG_CONFIG_HOME": str(self.config),
            "XDG_DATA_HOME": str(self.config / "data"),
            "XDG_STATE_HOME": str(self.config / "state"),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }

    @property
    def folder(self):
        return self.config / "opencode"

    def _arguments(self, prompt, resume, bypass, args):
        options = [
            *(["--session", resume] if resume else []),
            *(["--auto"] if bypass else []),
            *args,
        ]
        return options if prompt is None else ["run", *options, prompt]

    def session_id(self, text="", timeout=PATIENCE):
        needle = json.dumps(text, ensure_ascii=False)[1:-1]
        found = f"SELECT session_id FROM {self.table} WHERE instr(data, ?)"
        query = f"{found} ORDER BY time_updated DESC"
        deadline = time.monotonic() + timeout
        while True:
            for path in self.config.glob("data/opencode/opencode*.db"):
                with contextlib.closing(sqlite3.connect(path)) as database:
                    if row := database.execute(query, [needle]).fetchone():
                        return row[0]
            assert time.monotonic() < deadline, f"opencode saved no session with {text!r}"
            time.sleep(0.05)


class OpenCode2(OpenCode):
    """The same command. Its screens and runs share a server, which the first of them starts."""

    bin = BIN.parent / "opencode2" / "bin"
    ready = "scripted fake"  # it takes a draft, and no prompt, before it knows its model
    compacted = re.compile(r"Compaction · \d+ in")
    cut = "goes on"
    table = "session_message"

    def shell(self, command):
        return Call("shell", {"command": command})

    def write(self, path, text):
        return Call("write", {"path": str(path), "content": text})

    def delegate(self, prompt):
        return Call("subagent", {"description": "help", "prompt": prompt, "agent": "general"})

    def forbid(self, program):
        rule = {"action": "shell", "resource": f"{program} *", "effect": "deny"}
        self._add_json("opencode/opencode.json", permissions=[rule])

    def _configure(self):
        variables = super()._configure()
        with socket.create_server(("127.0.0.1", 0)) as probe:  # tests run side by side
            self._write_json("opencode/service.json", {"port": probe.getsockname()[1]})
        return variables
