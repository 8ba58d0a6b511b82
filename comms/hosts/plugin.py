"""A plugin in the layout that several hosts install: a folder in the home, written by setup.

It is written rather than shipped because it names this interpreter: a host's PATH may lack comms.
"""

import dataclasses
import json
import os
import shlex
import shutil
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from comms import __version__
from comms.hosts.description import Description
from comms.hosts.due import unless_due
from comms.hosts.steps import SetupStep, holds, run_host, skills
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.system import durable, interpreter
from comms.system.home import Home

NAME = "comms"  # of the plugin, its marketplace and its server
ID = f"{NAME}@{NAME}"
# How long a host is told to let a call run. An ask ends by itself before that.
CALL_SECONDS = int(limits.TIMEOUT_MAX) + 3600
HOOK_SECONDS = 60  # a first prompt's hook waits for the server, for less than this
OWN_TOOLS = "comms_[a-z]+"  # a pattern for the end of their names

Groups = list[dict[str, Any]]  # an event's hooks, each group with the matcher that it may have
Hooks = Mapping[str, Groups]


def hook_line(host: Description, *args: str) -> list[str]:
    return interpreter.command("comms.ui", "hook", "--host", host.name, *args)


def server_line(host: Description) -> list[str]:
    return interpreter.command("comms.ui", "mcp", "--host", host.name)


def command(host: Description, *args: str, **options: Any) -> dict[str, Any]:
    """A command hook. With `exec`, its parent is the host, and that names the server to tell."""
    line = shlex.join(["exec", *hook_line(host, *args)])
    return {"type": "command", "command": line, **options}


def around_tools(
    hook: dict[str, Any], cheap: dict[str, Any], editors: Iterable[str], *others: str
) -> tuple[Groups, Groups]:
    """What a host runs before a tool, and after one.

    comms hears of its own tools and of the `others` each time, and of an editor before it writes.
    """
    always = "|".join([f".*{OWN_TOOLS}", *others])
    before = [{"matcher": f"^({always}|{'|'.join(editors)})$", "hooks": [hook]}]
    after = [
        {"matcher": f"^({always})$", "hooks": [hook]},
        {"matcher": f"^(?!({always})$)", "hooks": [cheap]},
    ]
    return before, after


def when_due(hook: dict[str, Any]) -> dict[str, Any]:
    """A hook that `command` made, cut short unless the server has a use for it."""
    return {**hook, "command": unless_due("PPID") + hook["command"]}


class Plugin:
    def __init__(
        self, home: Home, host: Description, server: Mapping[str, Any], hooks: Hooks
    ) -> None:
        self.host, self.folder = host, Path(home / "plugins", host.name)
        program, *arguments = server_line(host)
        start = {"command": program, "args": arguments, **server}
        inside = {
            ".mcp.json": _json({"mcpServers": {NAME: start}}),
            "hooks/hooks.json": _json({"hooks": hooks}),
            **skills(),
        }
        # Hosts keep a copy of each version, so other contents need another version.
        self.version = f"{__version__}-{zlib.crc32(_json(inside).encode()):x}"
        about = {"name": NAME, "description": "Talk to the other agent sessions on this machine"}
        inside[".claude-plugin/plugin.json"] = _json({**about, "version": self.version})
        market = {**about, "owner": {"name": NAME}, "plugins": [{**about, "source": f"./{NAME}"}]}
        self._home = home
        self._files = {f"{NAME}/{name}": text for name, text in inside.items()}
        self._files[".claude-plugin/marketplace.json"] = _json(market)

    def writing(self) -> list[SetupStep]:
        def write() -> None:
            self._home.prepare()
            for name, text in self._files.items():
                durable.write(self.folder / name, text.encode())

        if all(holds(self.folder / name, text) for name, text in self._files.items()):
            return []
        return [SetupStep(f"Write the plugin (MCP server, hooks, skills) to {self.folder}", write)]

    def deleting(self) -> list[SetupStep]:
        step = SetupStep(f"Delete {self.folder}", lambda: shutil.rmtree(self.folder))
        return [step] if os.path.isdir(self.folder) else []

    def installer(self, *args: str) -> SetupStep:
        """A step of the host's own installer."""
        line = shlex.join([self.host.program, "plugin", *args])
        return SetupStep(f"Run {line}", lambda: run_host(self.host, "plugin", *args))

    def registering(self, source: object, remove: bool) -> list[SetupStep]:
        """`source` is the folder of the marketplace that the host knows by our name, if any."""
        ours = not remove and source == str(self.folder)
        steps = []
        if source and not ours:
            steps.append(self.installer("marketplace", "remove", NAME))
        if not (remove or ours):
            steps.append(self.installer("marketplace", "add", str(self.folder)))
        return steps


def changing(settings: Path, by_hand: str, steps: list[SetupStep]) -> list[SetupStep]:
    """These steps, marked as changes to the user's settings."""
    return [dataclasses.replace(step, settings=settings, by_hand=by_hand) for step in steps]


def read(path: Path) -> str:
    """A host's settings file, which may not exist yet."""
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise unreadable(path, error.strerror) from None
    except UnicodeDecodeError:
        raise unreadable(path, "it is not UTF-8") from None


def unreadable(path: Path, why: object) -> CommsError:
    return CommsError("SETUP_FAILED", f"Cannot read {path}: {why}.")


def _json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
