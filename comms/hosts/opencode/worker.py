"""OpenCode as a worker: an agent of comms' own, whose permissions are the profile's tools.

It runs without plugins and without the project's configuration, since both can run any code. That
also drops the project's instructions and its rules that forbid, so those are handed over apart.

This is what its two major versions share. worker1.py and worker2.py hold the dialogue of each.
"""

import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from comms.hosts import steps
from comms.hosts.acp import AcpDriver
from comms.hosts.dialect import dig
from comms.hosts.headless import SERVER, Driver, Event, Failure
from comms.hosts.opencode import HOST, rules
from comms.hosts.opencode.setup import config_folder
from comms.hosts.project_files import rule_files, settings_in
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan

AGENT = "comms-worker"
_SETTINGS = ("opencode.json", "opencode.jsonc")


class OpenCode(AcpDriver):
    title = "OpenCode"
    reading = ("read", "grep", "glob")
    writing = ("bash", "edit")  # one permission, `edit`, covers all its tools that change a file
    optional = ("webfetch", "websearch")
    shell = "bash"
    fetch = "webfetch"
    project_skills = (".opencode/skills", ".claude/skills")

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        return ["acp"]

    @classmethod
    def installed(cls, plan: Plan) -> type[Driver]:
        program = plan.argv[0]
        if "/" in program:
            program = os.path.join(plan.cwd, program)
        try:
            version = steps.version_number(HOST.name, program)
        except CommsError as error:
            raise Failure("OpenCode could not start.", error.message) from None
        major = version.partition(".")[0]
        if major not in ("1", "2"):
            raise Failure(f"comms does not know this major version of OpenCode: {version}.")
        driver: type[Driver] = getattr(HOST.part(f"worker{major}"), f"OpenCode{major}")
        return driver

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        tables = [
            dig(each, "mcp", "servers") or dig(each, "mcp") or {} for each in _user_settings()
        ]
        return {name: server for table in tables for name, server in table.items()}

    def unreadable(self, paths: Sequence[str]) -> list[str]:
        reading = rules.permissions(["read"], [], self._project(), _user_settings())["read"]
        return [path for path in paths if rules.denies(reading, path, f"{self.plan.tree}/{path}")]

    def _project(self) -> list[Any]:
        """What the project's settings say."""
        names = (*_SETTINGS, *(f".opencode/{name}" for name in _SETTINGS))
        return settings_in(rule_files(self.plan, *names))

    def _permissions(self) -> Event:
        tools = self.plan.tools or []
        granted = rules.permissions(tools, self.plan.servers, self._project(), _user_settings())
        if denied := [tool for tool in tools if "allow" not in granted[tool].values()]:
            self.commands = self.commands and self.shell not in denied
            self.caveats.append(f"The user's rules deny you these tools: {', '.join(denied)}.")
            self.note("trouble", f"Your OpenCode rules deny it, or ask about: {', '.join(denied)}.")
        return {**granted, f"{SERVER}_comms_*": "allow"}

    def _spent(self, tokens: Event, cost: float | None) -> None:
        """By one request."""
        self._count(
            input_tokens=tokens["input"] + sum(tokens["cache"].values()),
            output_tokens=tokens["output"] + tokens["reasoning"],
            cost_usd=cost,
        )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    return port


def _user_settings() -> list[Any]:
    paths: list[str | Path] = [config_folder() / name for name in ("config.json", *_SETTINGS)]
    if custom := os.environ.get("OPENCODE_CONFIG"):
        paths.append(custom)
    if folder := os.environ.get("OPENCODE_CONFIG_DIR"):
        paths += [os.path.join(folder, name) for name in _SETTINGS]
    return settings_in(paths)
