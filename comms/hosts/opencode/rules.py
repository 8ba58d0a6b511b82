"""The permissions of an OpenCode worker: its profile's tools, less what its people forbid.

OpenCode reads rules in order, and the last that matches counts. Both a rule's tool and its pattern
may hold wildcards. With nobody to ask, a rule that asks is one that denies.
"""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from comms.hosts.dialect import dig

_OUTSIDE = "external_directory"
_RENAMED = {"bash": "shell"}  # in version 2
_SECRETS = {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}  # it asks about these

Patterns = dict[str, str]  # each with its action


class Rule(NamedTuple):
    tool: str
    pattern: str
    denies: bool


def permissions(
    tools: Sequence[str], servers: Sequence[str], project: Sequence[Any], user: Sequence[Any]
) -> dict[str, Patterns]:
    """`project` and `user` are what their settings files say."""
    layers = [*(list(_rules([settings])) for settings in project), list(_rules(user))]
    granted = {"*": {"*": "deny"}}
    for tool in (f"{name}_*" for name in servers):
        granted[tool] = _patterns(tool, "allow", layers)
        # A server's tools are not known here, so a rule that may name some of them is passed on.
        for rule in itertools.chain(*layers):
            if rule.denies and rule.tool not in tools and not fnmatchcase(tool, rule.tool):
                granted.pop(rule.tool, None)  # so that it comes last
                granted[rule.tool] = {"*": "deny"}
    for tool in tools:
        granted[tool] = _patterns(tool, "allow", layers)
    # It asks before a tool goes outside the tree, and the driver answers by the kind of act.
    granted.pop(_OUTSIDE, None)
    granted[_OUTSIDE] = _patterns(_OUTSIDE, "ask", layers)
    return granted


def denies(patterns: Patterns, *names: str) -> bool:
    """Whether they deny one thing, which a pattern may call by any of these names."""
    matching = [
        action
        for pattern, action in patterns.items()
        if any(fnmatchcase(name, os.path.expanduser(pattern)) for name in names)
    ]
    return matching[-1] == "deny"


def as_list(granted: dict[str, Any]) -> list[dict[str, str]]:
    """The same permissions as version 2 takes them."""
    return [
        {"action": _RENAMED.get(tool, tool), "resource": pattern, "effect": action}
        for tool, patterns in granted.items()
        for pattern, action in _table(patterns).items()
    ]


def _patterns(tool: str, granted: str, layers: list[list[Rule]]) -> Patterns:
    """An allowing rule counts only as an exception to a denial before it, in the same layer."""
    ordered: list[Rule] = []
    final: list[Rule] = []  # denials that their own layer makes no exception to
    for layer in layers:
        own = [rule for rule in layer if fnmatchcase(tool, rule.tool)]
        ordered += itertools.dropwhile(lambda rule: not rule.denies, own)
        final += itertools.takewhile(lambda rule: rule.denies, reversed(own))
    actions = [(rule.pattern, "deny" if rule.denies else granted) for rule in (*ordered, *final)]
    if tool == "read":
        actions += [each for each in _SECRETS.items() if each[1] == "deny" or not actions]
    patterns = {"*": granted}
    for pattern, action in actions:
        patterns.pop(pattern, None)  # so that it comes last
        patterns[pattern] = action
    return patterns


def _rules(files: Iterable[Any]) -> Iterator[Rule]:
    for settings in files:
        agent = dig(settings, "default_agent") or "build"
        for source in (settings, dig(settings, "agent", agent), dig(settings, "agents", agent)):
            for tool, enabled in (dig(source, "tools") or {}).items():  # the older way to say it
                yield Rule("edit" if tool in ("write", "patch") else tool, "*", not enabled)
            for tool, patterns in _table(dig(source, "permission") or {}).items():
                for pattern, action in _table(patterns).items():
                    yield Rule(tool, pattern, action != "allow")
            for rule in dig(source, "permissions") or ():  # as version 2 says it
                yield from _of_version_2(rule)


def _of_version_2(rule: Any) -> Iterator[Rule]:
    tool = dig(rule, "action") or "*"
    old_names = [old for old, new in _RENAMED.items() if fnmatchcase(new, tool)]
    for name in (tool, *old_names):
        yield Rule(name, dig(rule, "resource") or "*", dig(rule, "effect") != "allow")


def _table(value: Any) -> dict[str, Any]:
    """One action stands for that action on everything."""
    return value if isinstance(value, dict) else {"*": value}
