"""Copilot CLI as a worker: it is given only the profile's tools, and may use them all.

Nothing keeps it from running a project's hooks, even in a folder that is not trusted. So a profile
without the shell is refused where there are any.

Over plain ACP it sends its own remarks and errors as if its model had written them, and a failed
turn ends like any other. So the driver subscribes to its raw events, and takes those from there.
"""

import json
import os
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms.hosts import plugin
from comms.hosts.acp import AcpDriver
from comms.hosts.copilot.setup import config_folder
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER, SERVER, THINKING, Event, Failure
from comms.hosts.project_files import project_files, servers_in, settings_in
from comms.protocol.worker_records import Plan

_PROGRAMS = (".github/hooks", ".github/extensions")
_SETTINGS = (
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
)
_SERVERS = (".mcp.json", ".github/mcp.json")
_EVENTS = [
    *("assistant.message_delta", "assistant.message", "assistant.usage"),
    *("model.call_failure", "assistant.turn_retry", "session.error"),
]


class Copilot(AcpDriver):
    title = "Copilot CLI"
    reading = ("view", "grep", "glob", "rg")
    writing = ("bash", "read_bash", "stop_bash", "list_bash", "create", "edit", "apply_patch")
    optional = ("web_fetch",)
    shell = "bash"
    fetch = "web_fetch"
    allowed: ClassVar[Mapping[str, str | None]] = {
        "--reasoning-effort": "none|minimal|low|medium|high|xhigh|max",
        "--max-ai-credits": r"\d+(\.\d+)?",
        "--no-custom-instructions": None,
    }
    aliases = ("auto",)
    project_skills = (".github/skills", ".claude/skills")
    capabilities: ClassVar[Event] = {"_meta": {"github.com/copilot": {"events": _EVENTS}}}
    _streamed = ""  # the ID of the last message that came in pieces
    _whole = 0  # how many of those pieces belong to requests that ended well
    _finish = ""  # why the last request ended

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        tools = plan.tools or []
        arguments = [
            *("--acp", "--no-auto-update", "--no-remote", "--disable-builtin-mcps"),
            f"--available-tools={','.join([*tools, SERVER, *plan.servers])}",
            *("--allow-all-tools", "--disallow-temp-dir"),
        ]
        if "web_fetch" in tools or plan.write:
            arguments.append("--allow-all-urls")
        if plan.model:
            arguments += ["--model", plan.model]
        return arguments

    @staticmethod
    def thinking(effort: str, args: Sequence[str]) -> list[str]:
        return [] if "--reasoning-effort" in args else ["--reasoning-effort", THINKING[effort]]

    @staticmethod
    def refusal(plan: Plan) -> str | None:
        if "bash" in (plan.tools or ()):
            return None
        for path in project_files(plan, *_PROGRAMS, *_SETTINGS):
            if _starts_programs(path):
                return f"it would run the project's own programs, which {path} names"
        return None

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        return servers_in(config_folder() / "mcp-config.json")

    def configure(self) -> list[str]:
        self._fault: Event = {}  # of the last request that failed
        own = {
            "command": MCP_SERVER[0],
            "args": MCP_SERVER[1:],
            "tools": ["*"],
            "timeout": plugin.CALL_SECONDS * 1000,
        }
        servers = {**self._lent(), SERVER: own}
        path = self._write_servers("servers.json", json.dumps({"mcpServers": servers}))
        others = list(self.user_servers(self.plan))
        for settings in settings_in(project_files(self.plan, *_SERVERS)):
            others += dig(settings, "mcpServers") or settings
        return [
            *("--additional-mcp-config", f"@{path}"),
            *(f"--disable-mcp-server={name}" for name in others if name not in servers),
        ]

    def hear(self, event: Event) -> None:
        match event:
            case {"method": "github.com/copilot/sessionEvent", "params": params}:
                if self.busy:
                    self._echo()
                    self._happened(params["type"], params.get("data") or {})
            case {"params": {"update": {"sessionUpdate": "agent_message_chunk"}}}:
                pass
            case _:
                super().hear(event)

    def _happened(self, kind: str, data: Event) -> None:
        match kind:
            case "assistant.message_delta":
                self._streamed = data["messageId"]
                self._wrote(data["deltaContent"])
            case "assistant.message":  # none comes for the part before a cut
                if data.get("messageId") != self._streamed:
                    self._wrote(data.get("content", ""))
                self._end_message()
                self._whole = 0
            case "assistant.usage":
                self._whole = len(self._words)
                self._finish = data.get("finishReason", "")
                self._count(
                    input_tokens=data.get("inputTokens"), output_tokens=data.get("outputTokens")
                )
            case "model.call_failure":
                self._fault = data
            case "assistant.turn_retry":
                del self._words[self._whole :]
                self._retrying(self._fault.get("errorMessage", ""), self._fault.get("statusCode"))
            case "session.error":
                said = f"{data.get('errorType')}: {data.get('message')}"
                raise self._failure(said, data.get("statusCode"))

    def _allows(self, call: Event, asked: Event) -> bool:
        """With all its tools allowed, it asks about paths. Any other question is a policy's."""
        return asked.get("kind") == "read" and super()._allows(call, asked)

    def _ended(self, result: Event) -> None:
        if self._finish in ("length", "content_filter"):
            raise self._cut_off(filtered=self._finish == "content_filter")
        super()._ended(result)


def _starts_programs(path: str) -> bool:
    if os.path.isdir(path):
        return bool(os.listdir(path))
    try:
        (settings,) = settings_in([path])
    except Failure:
        return True  # not proved harmless
    return any(dig(settings, key) for key in ("hooks", "enabledPlugins"))
