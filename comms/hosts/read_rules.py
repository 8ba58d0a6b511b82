"""Rules such as `Read(./secrets/**)`, as Claude Code and Qwen Code write them.

The host enforces these on its own tools. comms applies them to the text that it hands a model
itself, and reads them widely: where a rule might cover a file, it does.
"""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from comms.hosts.project_files import with_origin
from comms.protocol.worker_records import Plan

_RULE = re.compile(r"(?:\*|Read|ReadFile|ReadFileTool|read_file)(?:\((.*)\))?")


def covered(plan: Plan, rules: Iterable[str], paths: Sequence[str]) -> list[str]:
    """Those of the paths, which start at the top of the worker's tree, that any rule names."""
    matches = (_RULE.fullmatch(rule.strip()) for rule in rules)
    patterns = [match[1] or "*" for match in matches if match]
    return [path for path in paths if any(_covers(plan, each, path) for each in patterns)]


def _covers(plan: Plan, pattern: str, path: str) -> bool:
    if pattern.startswith(("//", "~/")):
        pattern = os.path.expanduser(pattern.removeprefix("/"))
        names = [f"{tree}/{path}" for tree in with_origin(plan, plan.tree)]
    else:  # it starts from one folder or another, so here from any
        pattern = "*/" + pattern.removeprefix("./").removeprefix("/")
        names = [f"/{path}"]
    # A star of fnmatch also crosses slashes, and `**/` may stand for no folder at all.
    pattern = re.sub(r"\\(.)", r"[\1]", pattern.replace("**/", "*")).rstrip("/")
    return any(fnmatchcase(name, each) for name in names for each in (pattern, f"{pattern}/*"))
