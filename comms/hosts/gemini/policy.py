"""The policy of a Gemini CLI worker: its profile's tools, less what its people forbid.

It outranks the user's own policies and settings, so it has to repeat what those forbid. With nobody
to ask, a rule that asks is one that denies.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from comms.hosts.dialect import dig
from comms.hosts.gemini.setup import config_folder
from comms.hosts.headless import SERVER, Failure
from comms.hosts.project_files import rule_files, settings_in, toml_in
from comms.protocol.worker_records import Plan

Rule = dict[str, Any]

# Priorities. The user's own rules keep their order, between _GRANTED and _FORBIDDEN.
_GRANTED = 1
_FORBIDDEN = 998
_ALWAYS = 999
# Gemini CLI gives no sign of when such a command ends.
_BACKGROUND = {"toolName": "run_shell_command", "argsPattern": '"is_background":true'}
_EVERY_SERVER = "mcp_*"
_WHOLE_SERVER = re.compile(r"mcp_(.+)_\*")
_WITH_COMMAND = re.compile(r"(?:run_shell_command|ShellTool)\((.+)\)")


def of(plan: Plan, read_only: Sequence[str]) -> str:
    """As TOML. `read_only` are folders that it is given only so that it can read them."""
    forbidden = list(_forbidden(plan))
    for folder in read_only:
        pattern = re.escape(f'"file_path":"{folder}/')
        forbidden.append({"toolName": ["write_file", "replace"], "argsPattern": pattern})
    tools = plan.tools or []
    granted: list[Rule] = [{"toolName": tool, "allowRedirection": True} for tool in tools]
    granted.append({"toolName": _EVERY_SERVER})  # it starts only comms' and those that are lent
    own = {"toolName": "*", "mcpName": SERVER} if plan.servers else {"toolName": _EVERY_SERVER}
    rules = [
        {"toolName": "*", "decision": "deny", "priority": 0},
        *({**rule, "decision": "allow", "priority": _GRANTED} for rule in granted),
        *_users_rules(plan),
        *({**rule, "decision": "deny", "priority": _FORBIDDEN} for rule in forbidden),
        {**own, "decision": "allow", "priority": _ALWAYS},
    ]
    rules += [twin for rule in rules for twin in _for_calls(rule)]
    return "\n".join(map(_toml, rules))


def unreadable(plan: Plan, paths: Sequence[str]) -> list[str]:
    """Those files in its tree for which the highest rule that fits denies `read_file`."""
    ranked = [*_users_rules(plan), *({**rule, "decision": "deny"} for rule in _forbidden(plan))]
    reading = [
        rule for rule in ranked if {"read_file", "*"} & {*_tools_of(rule)} and "mcpName" not in rule
    ]

    def is_denied(name: str) -> bool:
        arguments = '{"file_path":' + json.dumps(name, ensure_ascii=False) + "}"
        fitting = [rule for rule in reading if _fits(rule.get("argsPattern", ""), arguments)]
        return bool(fitting) and fitting[-1]["decision"] == "deny"

    return [path for path in paths if is_denied(path) or is_denied(f"{plan.tree}/{path}")]


def _fits(pattern: str, arguments: str) -> bool:
    try:
        return bool(re.search(pattern, arguments))
    except re.error as error:  # it is JavaScript's, which has a few forms that Python lacks
        raise Failure("A Gemini CLI policy cannot be read.", f"{pattern}: {error}") from None


def _for_calls(rule: Rule) -> Iterator[Rule]:
    """Over ACP, a rule that names an MCP server decides what is listed, but matches no call.

    A call matches its tool's full name, or the pattern for every server. So a rule that denies a
    whole server by its arguments is widened to all. One with no condition has hidden its tools.
    """
    for tool in _tools_of(rule):
        server = rule.get("mcpName")
        if match := _WHOLE_SERVER.fullmatch(tool):
            server = match[1]
            tool = "*"
        twin = {key: value for key, value in rule.items() if key != "mcpName"}
        if server in (None, "*"):
            continue
        if tool != "*":
            yield {**twin, "toolName": f"mcp_{server}_{tool}"}
        elif rule["decision"] == "deny" and "argsPattern" in rule:
            yield {**twin, "toolName": _EVERY_SERVER}


def _tools_of(rule: Rule) -> list[str]:
    named = rule.get("toolName", "*")
    return [named] if isinstance(named, str) else list(named)


def _users_rules(plan: Plan) -> Iterator[Rule]:
    """One that allows counts only for what the profile allows, as an exception to a denial."""
    rules = _rules_in(config_folder())
    # At the same priority, a denial wins.
    rules.sort(key=lambda rule: (rule.get("priority", 0), rule.get("decision") != "allow"))
    for rank, rule in enumerate(rules, _GRANTED + 1):
        priority = min(rank, _FORBIDDEN)
        named = _tools_of(rule)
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
