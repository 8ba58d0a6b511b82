"""Gemini CLI as a worker: a policy of the highest rank denies all but the profile's tools.

It is told to distrust its folder, since in a trusted one it runs the project's hooks, and no flag
turns those off. The price is that it starts no MCP server there, so the worker has none of comms'
tools, and reads no GEMINI.md, which is handed over apart.
"""

import glob
import json
import sys
import tomllib
from typing import Any

from comms.hosts.acp import AcpDriver
from comms.hosts.gemini.setup import config_folder
from comms.hosts.headless import Failure, write_private
from comms.protocol.worker_records import Plan

_MACHINE = (
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)

Rule = dict[str, Any]


class Gemini(AcpDriver):
    title = "Gemini CLI"
    reading = ("read_file", "list_directory", "grep_search", "glob")
    writing = ("run_shell_command", "replace", "write_file")
    optional = ("web_fetch", "google_web_search")
    aliases = ("auto", "pro", "flash", "flash-lite")
    project_skills = (".gemini/skills",)
    unread_instructions = ("GEMINI.md",)

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        held = ["--acp", "--approval-mode", "default", "--extensions", "none"]
        return [*held, "--model", model] if model else held

    @staticmethod
    def refusal(plan: Plan) -> str | None:
        if plan.spawn:
            return "as a worker it has no tool to start others"
        if glob.glob(f"{_MACHINE}/policies/*.toml"):
            return f"it ignores a worker's policy while {_MACHINE}/policies has any"
        return None

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    def configure(self, folder: str) -> list[str]:
        self.environment["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
        rules: list[Rule] = [{"toolName": "*", "decision": "deny", "priority": 1}]
        for tool in self.plan.tools or ():
            allowed = {"toolName": tool, "decision": "allow", "priority": 2}
            rules.append({**allowed, "allowRedirection": True})
        # This policy outranks the user's own, so it has to repeat what those forbid.
        rules += [{**rule, "priority": 3} for rule in _users_denials()]
        policy = write_private(f"{folder}/policy.toml", "\n".join(map(_toml, rules)))
        return ["--admin-policy", policy]


def _users_denials() -> list[Rule]:
    rules = []
    for path in sorted(config_folder().glob("policies/*.toml")):
        try:
            rules += tomllib.loads(path.read_text(encoding="utf-8-sig")).get("rule", [])
        except (OSError, ValueError) as error:
            raise Failure("Its host's policies cannot be read.", f"{path}: {error}") from None
    return [rule for rule in rules if rule.get("decision") == "deny"]


def _toml(rule: Rule) -> str:
    return "".join(["[[rule]]\n", *(f"{key} = {_value(value)}\n" for key, value in rule.items())])


def _value(value: object) -> str:
    """A rule holds texts, numbers, lists and flat tables, and TOML writes all but these as JSON."""
    if isinstance(value, dict):
        pairs = [f"{_value(key)} = {_value(each)}" for key, each in value.items()]
        return "{" + ", ".join(pairs) + "}"
    return json.dumps(value, ensure_ascii=False)
