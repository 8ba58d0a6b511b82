"""Copilot CLI as a worker: it is given only the profile's tools, and may use them all.

Nothing keeps it from running a project's hooks, even in a folder that is not trusted. So a profile
without the shell is refused where there are any.
"""

import json
import os
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms.hosts import plugin
from comms.hosts.acp import SERVER, AcpDriver, project_files, settings_in
from comms.hosts.copilot.setup import config_folder
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER, THINKING, Event, Failure
from comms.protocol.worker_records import Plan

_PROGRAMS = (".github/hooks", ".github/extensions")
_SETTINGS = (
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
)
_SERVERS = (".mcp.json", ".github/mcp.json")
# It sends these as if its model had written them.
_REMARKS = ("Info: Disabled tools: ", "Info: Unknown tool name in the tool allowlist: ")
_ERROR = "Error: "


class Copilot(AcpDriver):
    title = "Copilot CLI"
    reading = ("view", "grep", "glob", "rg")
    writing = ("bash", "read_bash", "stop_bash", "list_bash", "create", "edit", "apply_patch")
    optional = ("web_fetch",)
    allowed: ClassVar[Mapping[str, str | None]] = {
        "--reasoning-effort": "none|minimal|low|medium|high|xhigh|max",
        "--max-ai-credits": r"\d+(\.\d+)?",
        "--no-custom-instructions": None,
    }
    aliases = ("auto",)
    project_skills = (".github/skills", ".claude/skills")

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        arguments = [
            *("--acp", "--no-auto-update", "--no-remote", "--disable-builtin-mcps"),
            f"--available-tools={','.join([*tools, SERVER])}",
            *("--allow-all-tools", "--allow-all-paths"),
        ]
        if "web_fetch" in tools or write:
            arguments.append("--allow-all-urls")
        if model:
            arguments += ["--model", model]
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

    def configure(self, folder: str) -> list[str]:
        server = {
            "command": MCP_SERVER[0],
            "args": MCP_SERVER[1:],
            "tools": ["*"],
            "timeout": plugin.CALL_SECONDS * 1000,
        }
        arguments = ["--additional-mcp-config", json.dumps({"mcpServers": {SERVER: server}})]
        for settings in settings_in(project_files(self.plan, *_SERVERS)):
            for name in dig(settings, "mcpServers") or settings:
                if name != SERVER:
                    arguments.append(f"--disable-mcp-server={name}")
        return arguments

    def _wrote(self, piece: str) -> None:
        if piece.startswith(_REMARKS):
            return
        super()._wrote(piece)

    def _ended(self, result: Event) -> None:
        """A failed turn ends like any other, after one piece that holds the whole error.

        A model's own "Error:" would come as a few tokens, with more pieces to follow.
        """
        if self._words and self._words[-1].startswith(_ERROR):
            raise Failure(f"{self.title}'s turn ended in an error.", self._words[-1])
        super()._ended(result)


def _starts_programs(path: str) -> bool:
    if os.path.isdir(path):
        return bool(os.listdir(path))
    try:
        (settings,) = settings_in([path])
    except Failure:
        return True  # not proved harmless
    return any(dig(settings, key) for key in ("hooks", "enabledPlugins"))
