"""One worktree of comms', and the notes that let any step on it be repeated.

The notes lie in a folder beside it, out of its worker's reach. Each is written before the change
that it announces, and dropped after it:

    unfinished   it is being made or removed, so nothing in it is anybody's work
    switching    its files are being brought to another commit
    checking     checks are running, and this is what it held before them

The others last: `byproducts` (what set-up and checks left), `submodules` (those that comms made),
`conflicts` (files that may hold conflict markers), `recorded` (where comms put the branch), `taken`
(the latest commit of the target that was merged in) and `kept` (where a removal moves its worker's
ignored files).
"""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from comms.protocol.errors import CommsError
from comms.protocol.work_records import Checkout, Worktree
from comms.system import durable, folders
from comms.work import layout, submodules
from comms.work.deleting import delete
from comms.work.git import Crew, Git

Note = Literal[
    "unfinished",
    "switching",
    "checking",
    "byproducts",
    "submodules",
    "conflicts",
    "recorded",
    "taken",
    "kept",
]
Kind = Literal["changed", "deleted", "unmerged", "untracked", "ignored", "in submodule"]
Stamps = dict[str, str]  # for each path, what tells whether it has been written to since

_WHY_LOCKED = "comms works here"  # `git worktree prune` in a container would drop an unlocked one
# Merely running a Python project's tests fills these, and nobody wants them kept.
_CACHES = re.compile(r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache)/")
_SHA1_DIGITS = 40
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=traditional"),
    "--ignore-submodules=dirty",  # or Git would run Git in each, under that repository's config
)


class Status(NamedTuple):
    head: str
    attached: bool  # HEAD names a branch
    staged: bool  # the index differs from HEAD
    paths: dict[str, Kind]  # where the files differ from the index; a repository ends with a slash


class Site:
    def __init__(self, path: str, checkout: Checkout, crew: Crew) -> None:
        if not os.path.isdir(checkout.origin):
            cause = f"The checkout that this work belongs to is gone: {checkout.origin}."
            raise CommsError("GIT_FAILED", cause, "Move it back, or use Git where it is now.")
        self.path = path
        self.checkout = checkout
        self.crew = crew
        crew.named_hooks = checkout.named_hooks
        self.origin = Git(checkout.origin, crew)
        self.common = layout.common(checkout.origin)
        self.private = f"{self.common}/worktrees/{os.path.basename(path)}"
        self.notes = f"{path}.notes"

    def for_landing(self) -> "Site":
        """The worktree in which this one's change is put on the target."""
        return Site(f"{self.path}-landing", self.checkout, self.crew)

    @property
    def whole(self) -> bool:
        return os.path.isdir(self.path) and not os.path.exists(f"{self.notes}/unfinished")

    @property
    def git(self) -> Git:
        """With no .git file, or with another, Git would act on some other repository."""
        at_home = folders.same(layout.private(self.path), self.private)
        if not at_home or not folders.same(layout.common(self.path), self.common):
            cause = f"{self.path} is no longer a worktree of {self.checkout.origin}."
            fix = "Run git worktree repair in the checkout, or move that folder and its files away."
            raise CommsError("GIT_FAILED", cause, fix)
        return Git(self.path, self.crew)

    def read(self, note: Note) -> Any:
        try:
            with open(f"{self.notes}/{note}", "rb") as file:
                return json.load(file)
        except FileNotFoundError:
            return None

    def write(self, note: Note, value: object) -> None:
        durable.write(f"{self.notes}/{note}", json.dumps(value).encode())

    def drop(self, note: Note) -> None:
        layout.remove(f"{self.notes}/{note}")

    def base_of(self, worktree: Worktree, commits: Sequence[str]) -> str:
        """The last that these took from the target. It is not their work, even if the target has
        dropped it since.
        """
        taken: str | None = self.read("taken")
        if taken and any(self.origin.contains(commit, taken) for commit in commits):
            return taken
        return worktree.base

    def make(self, commit: str) -> None:
        """Make it afresh, on a detached HEAD. It is `unfinished` until the caller drops that."""
        self.clear()
        self._mark_unfinished()
        self.drop("byproducts")
        self.drop("submodules")
        self.drop("switching")
        self.drop("checking")
        command = "worktree", "add", "--detach", "--no-checkout", "--lock", "--reason", _WHY_LOCKED
        with layout.alone(self.common, self.crew):
            self.origin(*command, self.path, commit)
        # git-crypt's filter looks for its keys in the private folder of each working tree.
        if os.path.isdir(keys := f"{layout.private(self.checkout.origin)}/git-crypt"):
            os.symlink(os.path.realpath(keys), f"{self.private}/git-crypt")
        self.fill(commit)

    def fill(self, tree: str) -> None:
        """Bring the index and the tracked files to that tree, whatever they hold."""
        self.git("read-tree", "--reset", "-u", tree)
        if made := submodules.fill(self.git, self.checkout.origin, f"{self.private}/modules"):
            self.write("submodules", made)

    def destroy(self) -> None:
        self.clear()
        delete(self.notes)

    def _mark_unfinished(self) -> None:
        """This note is empty, so that a full disk does not stop a removal."""
        durable.make_folder(os.path.dirname(self.notes))
        durable.make_folder(self.notes)
        os.close(os.open(f"{self.notes}/unfinished", os.O_CREAT, 0o600))
        durable.sync(self.notes)

    def clear(self) -> None:
        """Remove all but its notes."""
        if os.path.lexists(self.path):
            self._mark_unfinished()
        delete(self.path)
        # Not with `git worktree remove`, which refuses one that is half made or half removed.
        # Its name is its worker's ID, so the private folder can be no other worktree's.
        with layout.alone(self.common, self.crew):
            delete(self.private)

    def clear_locks(self) -> None:
        names = "index.lock", "HEAD.lock", "reftable/tables.list.lock"
        layout.clear_locks([f"{self.private}/{name}" for name in names], [self.path])

    def status(self, git: Git | None = None) -> Status:
        git = git or self.git
        found = _status(git)
        for path in submodules.below(git, self.read("submodules") or []):
            found.paths.update(self._in_submodule(path))
        return found

    def _in_submodule(self, path: str) -> dict[str, Kind]:
        folder = os.path.join(self.path, path)
        ours = path in (self.read("submodules") or [])
        if not ours or not folders.inside(layout.private(folder), self.private):
            return {f"{path}/": "ignored"}  # no commit holds what is in it, and Git must not look
        inside = _status(self.git.at(folder), with_staged=True).paths
        kinds: dict[Kind, Kind] = {"ignored": "ignored"}
        return {f"{path}/{name}": kinds.get(kind, "in submodule") for name, kind in inside.items()}

    def stamp(self, path: str) -> str:
        try:
            found = os.lstat(os.path.join(self.path, path))
        except (FileNotFoundError, NotADirectoryError):
            return ""
        return f"{found.st_size} {found.st_mtime_ns}"

    def work(self, status: Status) -> dict[str, Kind]:
        """Those of its paths that are neither as set-up or a check left them, nor caches."""
        byproducts: Stamps = self.read("byproducts") or {}
        return {
            path: kind
            for path, kind in status.paths.items()
            if not (kind == "ignored" and _CACHES.search(path))
            and (path not in byproducts or byproducts[path] != self.stamp(path))
        }


def _status(git: Git, with_staged: bool = False) -> Status:
    head = ""
    attached = False
    staged = False
    paths: dict[str, Kind] = {}
    for entry in git.words(*_STATUS):
        sign, _, rest = entry.partition(" ")
        if entry.startswith("# branch.oid "):
            head = entry.rpartition(" ")[2]
        elif entry.startswith("# branch.head "):
            attached = not entry.endswith(" (detached)")
        elif sign == "?":
            paths[rest] = "untracked"
        elif sign == "!":
            paths[rest] = "ignored"
        elif sign == "u":
            paths[rest.split(" ", 9)[9]] = "unmerged"
        elif sign == "1":
            signs, _, _, index_mode, mode, _, blob, path = rest.split(" ", 7)
            in_index, in_file = signs[0], signs[1]
            staged = staged or in_index != "."
            if in_file == "M" and mode == index_mode and _holds(f"{git.folder}/{path}", blob):
                in_file = "."
            if in_file != "." or (with_staged and in_index != "."):
                paths[path] = "deleted" if in_file == "D" else "changed"
    return Status(head, attached, staged, paths)


def _holds(path: str, blob: str) -> bool:
    """Whether the file has exactly the blob's bytes.

    Git calls such a file modified if it was committed before a rule for its line ends, or a filter
    such as Git LFS, applied to it.
    """
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    header = b"blob %d\0" % os.path.getsize(path)
    digest = hashlib.sha1(header) if len(blob) == _SHA1_DIGITS else hashlib.sha256(header)
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == blob
    except OSError:  # Git will say why, when the file is added
        return False
