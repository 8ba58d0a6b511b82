"""OpenCode as a worker: an agent of comms' own, whose permissions are the profile's tools.

It runs without plugins and without the project's configuration, since both can run any code. That
also drops the project's instructions and its rules that forbid, so those are handed over apart.
"""

import json
from pathlib import Path
from typing import Any

from comms.hosts import plugin
from comms.hosts.acp import SERVER, AcpDriver, project_files, settings_in
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER
from comms.hosts.opencode.setup import config_folder

_AGENT = "comms-worker"
_SETTINGS = ("opencode.json", "opencode.jsonc")
_SECRETS = {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}  # it asks about these

Rules = dict[str, str]  # a pattern and its action. The last that matches counts.


class OpenCode(AcpDriver):
    title = "OpenCode"
    reading = ("read", "grep", "glob")
    writing = ("bash", "edit")  # one permission, `edit`, covers all its tools that change a file
    optional = ("webfetch", "websearch")
    project_skills = (".opencode/skills", ".claude/skills")

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        return ["acp", "--pure"]

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    def configure(self, folder: str) -> list[str]:
        model = {"model": self.plan.model} if self.plan.model else {}
        server = {"type": "local", "command": MCP_SERVER, "timeout": plugin.CALL_SECONDS * 1000}
        config = {
            **model,
            "default_agent": _AGENT,
            "agent": {_AGENT: {**model, "mode": "primary", "permission": self._permissions()}},
            "mcp": {SERVER: server},
            "instructions": project_files(self.plan, "AGENTS.md"),
            "share": "disabled",
            # A project chooses which of these run, and brings the programs.
            "lsp": False,
            "formatter": False,
        }
        self.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
        self.environment["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        return []

    def _permissions(self) -> dict[str, str | Rules]:
        tools = (*(self.plan.tools or ()), "external_directory")
        rules: dict[str, Rules] = {tool: {"*": "allow"} for tool in tools}
        rules.get("read", {}).update(_SECRETS)
        for permissions in self._users_permissions():
            for tool, ours in rules.items():
                theirs = dig(permissions, tool)
                if not isinstance(theirs, dict):
                    theirs = {"*": theirs}
                for pattern in [each for each, action in theirs.items() if action == "deny"]:
                    ours.pop(pattern, None)  # so that it comes last
                    ours[pattern] = "deny"
        return {"*": "deny", **rules, f"{SERVER}_comms_*": "allow"}

    def _users_permissions(self) -> list[Any]:
        in_project = project_files(self.plan, *_SETTINGS, *(f".opencode/{n}" for n in _SETTINGS))
        paths: list[str | Path] = [*(config_folder() / name for name in _SETTINGS), *in_project]
        return [dig(settings, "permission") for settings in settings_in(paths)]
