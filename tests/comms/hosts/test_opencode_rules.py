"""The user's and the project's rules, as an OpenCode worker is given them."""

from fnmatch import fnmatchcase

import pytest

from comms.hosts.opencode import rules

TOOLS = ["read", "bash", "edit"]


def action(tool, subject, user=None, project=None, servers=()):
    """What OpenCode would do: the last rule that matches counts."""
    granted = rules.permissions(TOOLS, servers, [project or {}], [user or {}])
    matching = [
        said
        for name, patterns in granted.items()
        for pattern, said in patterns.items()
        if fnmatchcase(tool, name) and fnmatchcase(subject, pattern)
    ]
    return matching[-1]


@pytest.mark.parametrize(
    "user",
    [
        {"permission": {"*": "deny", "read": "allow"}},
        {"permission": {"bash": "ask"}},
        {"permission": {"b*": {"*": "allow", "rm *": "ask"}}},
        {"tools": {"bash": False}},
        {"agent": {"build": {"permission": {"bash": "deny"}}}},
    ],
)
def test_a_rule_that_denies_or_asks_holds_however_it_is_written(user):
    assert action("bash", "rm x", user) == "deny"
    assert action("read", "app.py", user) == "allow"


def test_an_allowing_rule_is_only_an_exception_to_its_own_files_denials():
    user = {"permission": {"bash": {"*": "ask", "git *": "allow"}, "webfetch": "allow"}}
    project = {"permission": {"bash": {"git push *": "deny"}, "edit": "allow"}}
    assert action("bash", "git status", user, project) == "allow"
    assert action("bash", "git push origin", user, project) == "deny"
    assert action("webfetch", "anywhere", user, project) == "deny"
    lifting = {"permission": {"bash": {"x": "deny", "*": "allow"}}}
    assert action("bash", "rm x", user, lifting) == "deny"


def test_files_of_secrets_stay_unread():
    assert action("read", "a/.env") == "deny"
    assert action("read", "a/.env.example") == "allow"
    assert action("read", "a/.env.example", {"permission": {"read": "deny"}}) == "deny"


def test_a_lent_servers_tools_are_held_to_the_rules_too():
    user = {"permission": {"db_drop*": "ask", "*_delete": "deny"}}
    tools = ("db_query", "db_drop_table", "db_delete", "other_query")
    assert [action(tool, "*", user, servers=["db"]) for tool in tools] == ["allow", *["deny"] * 3]
