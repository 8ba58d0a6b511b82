"""OpenCode as a worker: an agent of comms' own, whose permissions are the profile's tools.

It runs without plugins and without the project's configuration, since both can run any code. That
also drops the project's instructions and its rules that forbid, so those are handed over apart.

Over ACP it retries in silence, repeats a broken answer, ends a cut one like any other and gives the
usage of a turn's last request only. The server behind its ACP says all this in its events, so the
driver takes the model's words and their usage from there.
"""

import base64
import json
import os
import secrets
import socket
from pathlib import Path
from typing import Any, Literal

from comms.hosts import plugin
from comms.hosts.acp import AcpDriver
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER, SERVER, Event, Feed
from comms.hosts.opencode import rules
from comms.hosts.opencode.setup import config_folder
from comms.hosts.project_files import project_files, rule_files, settings_in
from comms.protocol.worker_records import Plan

_AGENT = "comms-worker"
_SETTINGS = ("opencode.json", "opencode.jsonc")
_FATAL = ("APIError", "ProviderAuthError")  # of these errors, only the event has the status


class OpenCode(AcpDriver):
    title = "OpenCode"
    reading = ("read", "grep", "glob")
    writing = ("bash", "edit")  # one permission, `edit`, covers all its tools that change a file
    optional = ("webfetch", "websearch")
    shell = "bash"
    fetch = "webfetch"
    project_skills = (".opencode/skills", ".claude/skills")
    _text = ""  # the ID of the part that holds the model's words
    _finish = ""  # why the last request ended
    _turn: Literal["asked", "running", "over"] = "over"  # as its events have it
    _result: Event | None = None  # of the prompt, which can overtake those

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        return ["acp", "--pure"]

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        tables = [dig(settings, "mcp") or {} for settings in _user_settings()]
        return {name: server for table in tables for name, server in table.items()}

    def configure(self) -> list[str]:
        self._started: set[str] = set()  # the calls that have been noted
        model = {"model": self.plan.model} if self.plan.model else {}
        lent = self._lent()
        servers: Event = {name: {"enabled": name in lent} for name in self.user_servers(self.plan)}
        servers[SERVER] = {"type": "local", "command": MCP_SERVER, "enabled": True}
        servers[SERVER]["timeout"] = plugin.CALL_SECONDS * 1000
        config = {
            **model,
            "default_agent": _AGENT,
            "agent": {_AGENT: {**model, "mode": "primary", "permission": self._permissions()}},
            "mcp": servers,
            "instructions": project_files(self.plan, "AGENTS.md"),
            "share": "disabled",
            "experimental": {"continue_loop_on_deny": True},
            # A project chooses which of these run, and brings the programs.
            "lsp": False,
            "formatter": False,
        }
        self.environment |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(self._command_seconds * 1000),
        }
        return self._serve()

    def _permissions(self) -> Event:
        names = (*_SETTINGS, *(f".opencode/{name}" for name in _SETTINGS))
        project = settings_in(rule_files(self.plan, *names))
        tools = self.plan.tools or []
        granted = rules.permissions(tools, self.plan.servers, project, _user_settings())
        if denied := [tool for tool in tools if "allow" not in granted[tool].values()]:
            self.commands = self.commands and self.shell not in denied
            self.caveats.append(f"The user's rules deny you these tools: {', '.join(denied)}.")
            self.note("trouble", f"Your OpenCode rules deny it, or ask about: {', '.join(denied)}.")
        return {**granted, f"{SERVER}_comms_*": "allow"}

    def _serve(self) -> list[str]:
        """It listens in any case. With a password, nobody else on this machine can drive it."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        password = secrets.token_hex()
        self.environment["OPENCODE_SERVER_USERNAME"] = SERVER
        self.environment["OPENCODE_SERVER_PASSWORD"] = password
        login = base64.b64encode(f"{SERVER}:{password}".encode()).decode()
        self.feed = Feed(port, "/global/event", {"Authorization": f"Basic {login}"})
        return ["--hostname", "127.0.0.1", "--port", str(port)]

    def hear(self, event: Event) -> None:
        match event:
            case {"payload": {"type": kind, "properties": {"sessionID": self._session} as facts}}:
                if self.busy:
                    self._happened(kind, facts)
            case {"error": {"data": {"errorName": name}}} if name in _FATAL:
                pass
            case _:
                super().hear(event)

    def _updated(self, update: Event) -> None:
        if number := update.get("toolCallId"):  # for a request for permission
            self._learn(number, update)
            if update.get("status") in ("completed", "failed"):
                del self._calls[number]

    def _happened(self, kind: str, facts: Event) -> None:
        match kind, facts:
            case "session.status", {"status": {"type": "busy"}}:
                self._turn = "running"
                self._echo()
            case "session.status", {"status": {"type": "retry", "message": said, "next": at}}:
                self._words.clear()
                self._retrying(said, at=at / 1000)
            case "session.status", {"status": {"type": "idle"}} if self._turn == "running":
                self._turn = "over"
                self._end_if_over()
            case "session.error", {"error": {"name": name, "data": data}} if name in _FATAL:
                raise self._failure(data.get("message", name), data.get("statusCode"))
            case "message.part.delta", {"partID": self._text, "delta": piece}:
                self._wrote(piece)
            case "message.part.updated", {"part": part}:
                self._changed(part)

    def _changed(self, part: Event) -> None:
        match part:
            case {"type": "text", "id": number}:
                self._text = number
            case {"type": "tool", "callID": number, "tool": tool, "state": state}:
                if state["status"] != "pending" and number not in self._started:
                    self._started.add(number)
                    self._end_message()
                    command = dig(state, "input", "command") if tool == self.shell else None
                    self._called(tool, state.get("input"), command)
                if state["status"] in ("completed", "error"):
                    self._returned(state.get("output", state.get("error", "")), "error" in state)
            case {"type": "step-finish", "tokens": tokens}:
                self._finish = part.get("reason", "")
                self._count(
                    input_tokens=tokens["input"] + sum(tokens["cache"].values()),
                    output_tokens=tokens["output"] + tokens["reasoning"],
                    cost_usd=part.get("cost"),
                )

    def _prompt(self) -> None:
        self._turn = "asked"
        super()._prompt()

    def _ended(self, result: Event) -> None:
        self._result = result
        self._end_if_over()

    def _end_if_over(self) -> None:
        if self._turn != "over" or (result := self._result) is None:
            return
        self._result = None
        if self._finish == "length":
            raise self._cut_off(filtered=False)
        super()._ended(result)


def _user_settings() -> list[Any]:
    paths: list[str | Path] = [config_folder() / name for name in ("config.json", *_SETTINGS)]
    if custom := os.environ.get("OPENCODE_CONFIG"):
        paths.append(custom)
    if folder := os.environ.get("OPENCODE_CONFIG_DIR"):
        paths += [os.path.join(folder, name) for name in _SETTINGS]
    return settings_in(paths)
