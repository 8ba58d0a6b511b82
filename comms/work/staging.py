"""A worktree's files as a tree: all that it holds, but for what set-up and checks left there.

This never runs `git add`, which would run Git inside any repository that a worker made.
"""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from comms.protocol.errors import CommsError
from comms.protocol.work_records import Worktree
from comms.work import faults, includes, layout, merging
from comms.work.git import Difference, Git, Killed, literal
from comms.work.site import Site, Status


class Staged(NamedTuple):
    """A worktree's files as a tree."""

    tree: str
    status: Status
    start: str
    changed: list[Difference]  # from `start`
    refused: dict[str, str]  # paths that are in no tree, each with its fault
    left_out: list[str]
    ignored: list[str]


class Unrecorded(NamedTuple):
    status: Status
    changed: list[str]
    refused: list[str]
    ignored: list[str]
    litter: list[str]  # what appeared during set-up or a check, and Git does not ignore


class Unaddable(CommsError):
    """Git refuses a file, as for its line ends, or a filter does. No commit holds the edits."""


def stage(site: Site, git: Git, worktree: Worktree, tip: str | None) -> Staged:
    """Bring `git`'s index to what the worktree holds."""
    status = fresh_status(site, git)
    work = site.work(status)
    refused = {}
    ignored = []
    deleted = []
    written = []
    for path, kind in work.items():
        new = kind == "untracked"
        if kind == "ignored" or (new and includes.covers(site.checkout.included, path)):
            ignored.append(path)
        elif kind == "in submodule":
            refused[path] = (
                f"{faults.some([path])} is in a submodule, so its change would not land."
            )
        elif path.endswith("/"):
            refused[path] = faults.nested(path)
        elif new and faults.is_too_large(git, path):
            refused[path] = faults.large(path)
        elif kind == "deleted":
            deleted.append(path)
        else:
            written.append(path)
    if not git.index:
        note_conflicts(site, [path for path, kind in work.items() if kind == "unmerged"])
    if deleted:
        git.words("update-index", "--force-remove", "-z", "--stdin", given=deleted)
    if written:
        _add(git, written)

    tree = git("write-tree")
    parents = [status.head, *filter(None, [merged_in(site)])]
    base = site.base_of(worktree, parents)
    if parents == [worktree.head] and not (written or deleted or status.staged):
        start = merging.start_of(git, base, status.head, tip)
    else:
        start = merging.start_after(git, base, parents, tip)
    changed = git.differences(start, tree)
    if dissolved := faults.dissolved(site, changed):
        git.words("update-index", "--force-remove", "-z", "--stdin", given=dissolved)
        return stage(site, git, worktree, tip)
    links = faults.links_out(git, changed)
    if dropped := links + faults.copies(site, changed):
        how = "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul"
        git.words("reset", *how, start, given=literal(dropped))
        tree = git("write-tree")
        changed = git.differences(start, tree)
    return Staged(tree, status, start, changed, refused, links, ignored)


def _add(git: Git, paths: Sequence[str]) -> None:
    try:
        git.words("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=paths)
    except Killed:
        raise
    except CommsError as error:
        git("update-index", "--force-write-index")  # a lock or a full disk fails this too
        raise Unaddable(error.code, f"Its files cannot be committed: {error.message}") from None


def fresh_status(site: Site, git: Git) -> Status:
    # This sees through the mark by which Git assumes that a file is unchanged.
    git.run("update-index", "-q", "--unmerged", "--really-refresh", allowed=(0, 1))
    return site.status(git)


def unrecorded(site: Site, worktree: Worktree, tip: str | None) -> Unrecorded:
    """What the worktree holds beyond its HEAD. This changes nothing."""
    with looking(site) as git:
        status = fresh_status(site, git)
        work = site.work(status)
        litter = [
            path
            for path, kind in status.paths.items()
            if kind == "untracked"
            and path not in work
            and not includes.covers(site.checkout.included, path)
        ]
        ignored = [path for path, kind in work.items() if kind == "ignored"]
        if not status.staged and len(ignored) == len(work):
            return Unrecorded(status, [], [], ignored, litter)
        try:
            staged = stage(site, git, worktree, tip)
        except Unaddable:
            return Unrecorded(status, sorted(work.keys() - set(ignored)), [], ignored, litter)
    changed = [each.path for each in site.git.differences(status.head, staged.tree)]
    return Unrecorded(status, changed, list(staged.refused), staged.ignored, litter)


@contextlib.contextmanager
def looking(site: Site) -> Iterator[Git]:
    """Git with a copy of the worktree's index, for a `stage` that changes nothing."""
    git = site.git
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy2(f"{site.private}/index", scratch)
        yield git.with_index(f"{scratch}/index")


def merged_in(site: Site) -> str:
    """The other side of a merge that is under way. It is a file even beside a reftable."""
    return layout.line(f"{site.private}/MERGE_HEAD")


def note_conflicts(site: Site, paths: Sequence[str]) -> None:
    if paths:
        site.write("conflicts", sorted({*paths, *(site.read("conflicts") or [])}))
