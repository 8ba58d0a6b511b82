"""What a worktree holds, and removing it. The broker decides whether it may go."""

import glob
import itertools
import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from comms.protocol.work_records import NAMED, Facts, Holdings, Step
from comms.work import attempts, faults, layout, merging, shell, staging
from comms.work.deleting import delete
from comms.work.git import Git
from comms.work.site import Site

KEPT = "kept"  # in the home


class _Found(NamedTuple):
    holdings: Holdings
    commits: list[str]  # each that only this worktree or its branch may hold
    ignored: list[str]
    litter: list[str]


def inspect(site: Site, step: Step) -> Facts:
    found = _look(site, step)
    holdings = found.holdings
    holdings.merged = all(_is_merged(site, step, commit) for commit in found.commits)
    holdings.kept = _kept_folders(site, step)
    files = [
        os.path.relpath(os.path.join(parent, name), folder)
        for folder in holdings.kept
        for parent, _, names in os.walk(folder)
        for name in names
    ]
    if len(files) > NAMED:  # so that a card still names all that it deletes
        files = list({"".join(path.partition("/")[:2]) for path in files})
    holdings.kept_files = faults.shown(sorted(files))
    return Facts(outcome="done", holdings=holdings)


def remove(site: Site, step: Step) -> Facts:
    if site.whole:
        attempts.settle(site, step)
    found = _look(site, step)
    holdings = found.holdings
    unseen = holdings.commit != step.commit or (holdings.uncommitted and not step.discard)
    if holdings.remains and (unseen or holdings.in_use):
        detail = "It is in use, or has changed since it was looked at, so it was not removed."
        return Facts(outcome="moved", code="STALE", detail=detail)
    if not step.discard:
        _keep(site, step, found.ignored)
        # Only its time marks a file as a check's, so a person may have saved it meanwhile.
        _move(site, found.litter, f"{step.folder}/logs/left-by-checks")
    kept = site.read("kept")
    branch = f"refs/heads/{step.worktree.branch}"
    site.for_landing().destroy()
    site.clear()
    layout.update_ref(site.origin, branch, None, None, "removed")
    site.destroy()
    if step.discard:
        for folder in _kept_folders(site, step):
            delete(folder)
    if step.discard or not kept:
        return Facts(outcome="done")
    return Facts(outcome="done", kept=kept["folder"], files=kept["files"])


def _look(site: Site, step: Step) -> _Found:
    worktree = step.worktree
    branch = f"refs/heads/{worktree.branch}"
    branch_tip, tip = site.origin.resolve(branch, attempts.target_of(step.checkout))
    commits = [branch_tip or worktree.head or worktree.base]
    uncommitted: list[str] = []
    ignored: list[str] = []
    litter: list[str] = []
    if site.whole:
        found = staging.unrecorded(site, worktree, tip)
        if not site.git.contains(commits[0], found.status.head):
            commits.insert(0, found.status.head)
        uncommitted = found.changed + found.refused
        ignored = found.ignored
        litter = found.litter
    checked_out = bool(branch_tip and layout.holder(site.origin, worktree.branch))
    holdings = Holdings(
        remains=bool(branch_tip) or os.path.lexists(site.path) or os.path.lexists(site.notes),
        merged=False,
        commit=commits[0],
        uncommitted=faults.shown(uncommitted),
        ignored=faults.shown_ignored(site.git, ignored) if ignored else [],
        in_use=checked_out or (site.whole and bool(layout.working_in([site.path]))),
    )
    return _Found(holdings, commits, ignored, litter)


def _is_merged(site: Site, step: Step, commit: str) -> bool:
    worktree = step.worktree
    if commit == worktree.base:
        return True
    # A detached HEAD keeps nothing: it is how people try a commit out.
    target = step.checkout.target or site.origin.ask("symbolic-ref", "--quiet", "--short", "HEAD")
    tips = site.origin.resolve(f"refs/heads/{target}") if target else []
    if worktree.origin != step.checkout.origin:  # a child's work goes into its parent's
        tips += _head_of(site.origin, site.common, worktree.origin)
    base = site.base_of(worktree, [commit])
    return any(merging.is_merged(site.origin, base, commit, tip) for tip in tips if tip)


def _head_of(git: Git, common: str, tree: str) -> list[str | None]:
    names = [os.path.basename(each) for each, path in layout.linked(common).items() if path == tree]
    return git.resolve(*(f"worktrees/{name}/HEAD" for name in names))


def _first_kept(site: Site, step: Step) -> str:
    return os.path.join(shell.home_of(step), KEPT, os.path.basename(site.path))


def _kept_folders(site: Site, step: Step) -> list[str]:
    first = glob.escape(_first_kept(site, step))
    return glob.glob(first) + sorted(glob.glob(f"{first}.*"))


def _keep(site: Site, step: Step, ignored: list[str]) -> None:
    """Move them to a new folder in the home. A repeat goes on with the same folder."""
    if not ignored:
        return
    if not (kept := site.read("kept")):
        first = _first_kept(site, step)
        names = itertools.chain([first], (f"{first}.{number}" for number in itertools.count(2)))
        folder = next(name for name in names if not os.path.lexists(name))
        kept = {"folder": folder, "files": faults.shown_ignored(site.git, ignored)}
        site.write("kept", kept)
    _move(site, ignored, kept["folder"])


def _move(site: Site, paths: Sequence[str], folder: str) -> None:
    for path in (name.rstrip("/") for name in paths):
        moved = os.path.join(folder, path)
        os.makedirs(os.path.dirname(moved), exist_ok=True)
        shutil.move(os.path.join(site.path, path), moved)
