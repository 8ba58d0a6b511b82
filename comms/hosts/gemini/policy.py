"""The policy of a Gemini CLI worker: its profile's tools, less what its people forbid.

It outranks the user's own policies and settings, so it has to repeat what those forbid. With nobody
to ask, a rule that asks is one that denies.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from comms.hosts.dialect import dig
from comms.hosts.gemini.setup import config_folder
from comms.hosts.headless import SERVER
from comms.hosts.project_files import rule_files, settings_in, toml_in
from comms.protocol.worker_records import Plan

Rule = dict[str, Any]

# Priorities. The user's own rules keep their order, between _GRANTED and _FORBIDDEN.
_GRANTED = 1
_FORBIDDEN = 998
_ALWAYS = 999
# Gemini CLI gives no sign of when such a command ends.
_BACKGROUND = {"toolName": "run_shell_command", "argsPattern": '"is_background":true'}
_WITH_COMMAND = re.compile(r"(?:run_shell_command|ShellTool)\((.+)\)")


def of(plan: Plan) -> str:
    """As TOML."""
    tools = plan.tools or []
    granted: list[Rule] = [{"toolName": tool, "allowRedirection": True} for tool in tools]
    granted += [{"toolName": "*", "mcpName": name} for name in plan.servers]
    rules = [
        {"toolName": "*", "decision": "deny", "priority": 0},
        *({**rule, "decision": "allow", "priority": _GRANTED} for rule in granted),
        *_users_rules(plan),
        *({**rule, "decision": "deny", "priority": _FORBIDDEN} for rule in _forbidden(plan)),
        {"toolName": "*", "mcpName": SERVER, "decision": "allow", "priority": _ALWAYS},
    ]
    return "\n".join(map(_toml, rules))


def _users_rules(plan: Plan) -> Iterator[Rule]:
    """One that allows counts only for what the profile allows, as an exception to a denial."""
    rules = _rules_in(config_folder())
    # At the same priority, a denial wins.
    rules.sort(key=lambda rule: (rule.get("priority", 0), rule.get("decision") != "allow"))
    for rank, rule in enumerate(rules, _GRANTED + 1):
        priority = min(rank, _FORBIDDEN)
        named = rule.get("toolName", "*")
        named = [named] if isinstance(named, str) else named
        if rule.get("decision") != "allow":
            yield {**rule, "decision": "deny", "priority": priority}
        elif "mcpName" in rule:
            if rule["mcpName"] in plan.servers:
                yield {**rule, "priority": priority}
        else:
            for tool in plan.tools or ():
                if tool in named or "*" in named:
                    yield {**rule, "toolName": tool, "priority": priority}


def _forbidden(plan: Plan) -> Iterator[Rule]:
    yield _BACKGROUND
    in_project = [Path(folder) for folder in rule_files(plan, ".gemini")]
    in_project = [folder for folder in in_project if folder != config_folder()]
    for folder in in_project:
        yield from (rule for rule in _rules_in(folder) if rule.get("decision") != "allow")
    paths = [folder / "settings.json" for folder in (config_folder(), *in_project)]
    for settings in settings_in(paths):
        for key in ("exclude", "confirmationRequired"):
            for entry in dig(settings, "tools", key) or ():
                if match := _WITH_COMMAND.fullmatch(entry):
                    yield {"toolName": "run_shell_command", "commandPrefix": match[1]}
                else:
                    yield {"toolName": entry}


def _rules_in(folder: Path) -> list[Rule]:
    paths = sorted(folder.glob("policies/*.toml"))
    return [rule for path in paths for rule in toml_in(path).get("rule", [])]


def _toml(rule: Rule) -> str:
    return "".join(["[[rule]]\n", *(f"{key} = {_value(value)}\n" for key, value in rule.items())])


def _value(value: object) -> str:
    """A rule holds texts, numbers, lists and flat tables, and TOML writes all but these as JSON."""
    if isinstance(value, dict):
        pairs = [f"{_value(key)} = {_value(each)}" for key, each in value.items()]
        return "{" + ", ".join(pairs) + "}"
    return json.dumps(value, ensure_ascii=False)
