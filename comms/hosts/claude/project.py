"""What a Claude Code worker takes from its project: the instructions, and the rules that forbid.

A worker loads only the user's settings, because a project's can run hooks and helpers, and in
print mode nobody is asked whether to trust them. That also drops the project's deny rules and its
CLAUDE.md, so both are handed over apart.
"""

import json
import os
import re

from comms.hosts.headless import Failure
from comms.hosts.project_files import folders, with_origin
from comms.protocol.worker_records import Plan

_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
# In a rule, /path starts from the project that has the rule, and //path from the root.
_FROM_PROJECT = re.compile(r"(Read|Edit|Write|NotebookEdit|Glob|Grep)\((?:(/)(?!/)|\./)(.*)\)")


def denials(plan: Plan) -> list[str]:
    """The deny rules of the worker's folder and those above it in the tree.

    What the project would ask a person about is denied too.
    """
    rules = []
    for folder in folders(plan):
        sources = with_origin(plan, folder)
        for source in sources:
            for name in _SETTINGS:
                for rule in forbidding(os.path.join(source, name)):
                    rules += [_anchored(rule, each) for each in sources]
    return list(dict.fromkeys(rules))


def within(tool: str, folder: str, pattern: str) -> str:
    """The rule for a tool on the paths in a folder that match."""
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", folder)
    return f"{tool}(/{literal}/{pattern})"


def forbidding(path: str) -> list[str]:
    if not os.path.isfile(path):
        return []
    try:
        with open(path, encoding="utf-8-sig") as file:
            permissions = json.loads(file.read().strip() or "{}").get("permissions", {})
        rules = permissions.get("deny", []) + permissions.get("ask", [])
        return [rule.strip() for rule in rules]
    except (OSError, ValueError, AttributeError, TypeError) as error:
        # Claude Code would skip the file in silence, and the worker would run without its rules.
        raise Failure("Its deny rules cannot be read.", f"{path}: {error}") from None


def _anchored(rule: str, folder: str) -> str:
    if not (match := _FROM_PROJECT.fullmatch(rule)):
        return rule
    return within(match[1], folder, match[3])
