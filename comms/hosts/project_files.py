"""The settings and instructions that a driver reads for its host: the project's and the user's."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from comms.hosts import setting
from comms.hosts.dialect import dig
from comms.hosts.headless import Event, Failure
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan

# A worker must not run without the rules in a file that cannot be read.
_UNREADABLE = "Its host's settings cannot be read."


def folders(plan: Plan) -> list[str]:
    """From the top of the working tree down to the worker's folder."""
    found = [plan.cwd]
    while found[0] not in (plan.tree, "/"):
        found.insert(0, os.path.dirname(found[0]))
    return found


def with_origin(plan: Plan, folder: str) -> list[str]:
    """A folder of the worker's tree, and the same one in the person's checkout.

    A worktree has only the committed rules, and the worker can change those, so both count.
    """
    if not plan.origin:
        return [folder]
    return [folder, os.path.normpath(f"{plan.origin}/{os.path.relpath(folder, plan.tree)}")]


def project_files(plan: Plan, *names: str) -> list[str]:
    """Those of these files that exist, from the top of the tree down to the worker's folder."""
    return _existing(folders(plan), names)


def rule_files(plan: Plan, *names: str) -> list[str]:
    """As `project_files`, with those of the person's checkout."""
    return _existing(
        [each for folder in folders(plan) for each in with_origin(plan, folder)], names
    )


def _existing(places: list[str], names: Iterable[str]) -> list[str]:
    paths = [os.path.join(folder, name) for folder in places for name in names]
    return [path for path in paths if os.path.exists(path)]


def settings_in(paths: Iterable[str | Path]) -> list[Any]:
    """What these JSON files say. One that is missing says nothing."""
    try:
        return [setting.load(Path(path)) for path in paths]
    except CommsError as error:
        raise Failure(_UNREADABLE, error.message) from None


def servers_in(path: str | Path) -> dict[str, Event]:
    (settings,) = settings_in([path])
    return dig(settings, "mcpServers") or {}


def toml_in(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Failure(_UNREADABLE, f"{path}: {error}") from None
