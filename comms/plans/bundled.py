"""The profiles that come with comms: a scout, a reviewer and a writer for each host."""

from typing import Any

from comms.hosts import registry

ROLES: dict[str, dict[str, Any]] = {
    "scout": {
        "timeout": 1800,
        "instructions": "You are a scout. Answer from what the code and documents say, and change"
        " nothing. Give a path and line for each fact, and say what you looked for and did not"
        " find.",
    },
    "reviewer": {
        "reviews": True,
        "timeout": 1800,
        "instructions": "You are a reviewer. Read the work itself, not only its description, and"
        " change nothing. Give each fault, the worst first, with its path and line"
        " and an input that shows it.",
    },
    "writer": {
        "write": True,
        "instructions": "You are a writer. Make the whole change that is asked for and no other, in"
        " the project's own style, and run the checks that cover it. Do not push or merge.",
    },
}


def tables() -> dict[str, dict[str, Any]]:
    """Each by its name, as it would stand in config.toml."""
    found = {}
    for host in registry.hosts():
        if host.driver:
            for role, table in ROLES.items():
                found[f"{host.name}-{role}"] = {"host": host.name, **table}
    return found
