"""`.worktreeinclude`: ignored files, such as `.env`, that each new worktree gets a copy of."""

import os
import shutil
import tempfile
from collections.abc import Sequence

from comms.protocol.errors import CommsError
from comms.system import folders
from comms.work.git import Git, joined, split

FILE = ".worktreeinclude"
_MOST = 1_000  # names on one card


def listed(git: Git) -> list[str]:
    """What its patterns match and Git ignores. A folder that matches whole is named once."""
    path = os.path.join(git.folder, FILE)
    if not os.path.isfile(path):
        return []
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as patterns:
        print(_text(path), file=patterns, flush=True)
        matching = "ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns.name}"
        matched = {*git.words(*matching), *git.words(*matching, "--directory")}
    asked = joined(f"./{name}" for name in matched)  # so that no name is read as a pathspec's magic
    ignored = git.run("check-ignore", "-z", "--stdin", stdin=asked, allowed=(0, 1))
    names: list[str] = []
    for name in sorted(name.removeprefix("./") for name in split(ignored.output)):
        if not covers(names[-1:], name):
            names.append(name)
    # A copy of a virtualenv still runs the original, and imports the person's own files.
    names = [name for name in names if not _is_in_a_virtualenv(git.folder, name)]
    if len(names) > _MOST:
        cause = f"{path} matches {len(names):,} files, which is more than a card can name."
        raise CommsError("CONFIG_INVALID", cause, "Name their folders, or have set-up make them.")
    return [folders.storable(name) for name in names]


def covers(included: Sequence[str], path: str) -> bool:
    return any(path == name or (name.endswith("/") and path.startswith(name)) for name in included)


def copy(included: Sequence[str], origin: str, worktree: str) -> None:
    """A link is copied as what it leads to, so that no write goes through to the person's file."""
    for name in included:
        source = os.path.join(origin, name)
        copied = os.path.join(worktree, name)
        if os.path.lexists(copied) or not folders.inside(copied, worktree):
            continue  # the target tracks something there
        if os.path.isdir(source):
            shutil.copytree(source, copied, symlinks=True)
        elif os.path.isfile(source):
            os.makedirs(os.path.dirname(copied), exist_ok=True)
            shutil.copy2(source, copied)


def _is_in_a_virtualenv(origin: str, name: str) -> bool:
    while name := os.path.dirname(name):
        if os.path.exists(os.path.join(origin, name, "pyvenv.cfg")):
            return True
    return False


def _text(path: str) -> str:
    """Git would take other bytes, or lines that end in CR alone, for patterns that never match."""
    try:
        with open(path, encoding="utf-8") as file:
            return file.read()
    except UnicodeDecodeError:
        raise CommsError("CONFIG_INVALID", f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    except OSError as error:
        raise CommsError("CONFIG_INVALID", f"{path}: {error.strerror}.") from None
