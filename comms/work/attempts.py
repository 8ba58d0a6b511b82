"""An attempt is a commit: all that a worktree holds, but for what set-up and checks left there.

This never runs `git add`, which would run Git inside any repository that a worker made.
"""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from comms.protocol.errors import CommsError
from comms.protocol.work_records import NAMED, Checkout, Facts, Snapshot, Step, Worktree
from comms.work import byproducts, faults, includes, layout, merging
from comms.work.git import Difference, Git, literal
from comms.work.site import Site, Status

_BY_HAND = "Keep what was left in the worktree"


class Staged(NamedTuple):
    """A worktree's files as a tree."""

    tree: str
    status: Status
    start: str
    changed: list[Difference]  # from `start`
    refused: dict[str, str]  # paths that are in no tree, each with its fault
    left_out: list[str]
    ignored: list[str]


def record(site: Site, step: Step) -> Snapshot:
    worktree = step.worktree
    branch = f"refs/heads/{worktree.branch}"
    if site.whole:
        settle(site, step)
    branch_tip, tip = site.origin.resolve(branch, target_of(step.checkout))
    if not site.whole:
        commit = branch_tip or worktree.head or worktree.base
        start = merging.start_of(site.origin, worktree.base, commit, tip)
        found = faults.of(site, site.origin.differences(start, commit), commit)
        return _snapshot(site.origin, start, commit, found)

    staged = stage(site, site.git, worktree, tip)
    commit = _commit(site, staged, step.message or _BY_HAND)
    ours = (commit, staged.status.head, worktree.head or worktree.base, site.read("recorded"))
    if branch_tip and branch_tip not in ours and not site.git.contains(commit, branch_tip):
        commit = _take_in(site, worktree, commit, branch_tip)
        staged = stage(site, site.git, worktree, tip)
        commit = _commit(site, staged, _BY_HAND)
    # If a person has the branch checked out, moving it would look like edits of theirs.
    if branch_tip != commit and not layout.holder(site.origin, worktree.branch):
        move_branch(site, branch, commit, branch_tip)

    found = [*staged.refused.values(), *faults.of(site, staged.changed, staged.tree)]
    if any(os.path.isdir(f"{site.private}/{name}") for name in ("rebase-merge", "rebase-apply")):
        found.append("A rebase is unfinished in the worktree. Continue or abort it.")
    snapshot = _snapshot(site.git, staged.start, commit, found)
    snapshot.left_out = faults.shown(staged.left_out)
    snapshot.ignored = faults.shown(staged.ignored)
    return snapshot


def merge(site: Site, step: Step) -> Facts:
    """Start a merge of the target, so that the worker has only files to edit."""
    settle(site, step)
    if other := merged_in(site):
        files = [path for path, kind in site.status().paths.items() if kind == "unmerged"]
        return Facts(outcome="done", files=faults.shown(files), tip=other)
    snapshot = record(site, step)
    (tip,) = site.origin.resolve(target_of(step.checkout))
    if tip and not site.git.contains(snapshot.commit, tip):
        combined = merging.combine(site.origin, snapshot.start, snapshot.commit, tip)
        _note_conflicts(site, combined.conflicts)
        switch(site, combined.tree, snapshot.commit, other=tip, stages=combined.stages)
        files = combined.conflicts
    else:
        files = faults.unresolved(site, snapshot.commit)
    return Facts(outcome="done", files=faults.shown(files), tip=tip)


def replace(site: Site, step: Step, old: str, new: str) -> Snapshot:
    """Make `new` the attempt, unless somebody has gone on from `old` meanwhile."""
    snapshot = record(site, step)
    if snapshot.commit != old:
        return snapshot
    if site.whole:
        switch(site, new, new)
    elif not layout.holder(site.origin, step.worktree.branch):
        branch = f"refs/heads/{step.worktree.branch}"
        move_branch(site, branch, new, site.origin.resolve(branch)[0])
    return record(site, step)


def target_of(checkout: Checkout) -> str:
    return f"refs/heads/{checkout.target}" if checkout.target else "HEAD"


def move_branch(site: Site, branch: str, commit: str, old: str | None) -> None:
    layout.update_ref(site.origin, branch, commit, old or "", "an attempt")
    site.write("recorded", commit)


def stage(site: Site, git: Git, worktree: Worktree, tip: str | None) -> Staged:
    """Bring `git`'s index to what the worktree holds."""
    # This sees through the mark by which Git assumes that a file is unchanged.
    git.run("update-index", "-q", "--unmerged", "--really-refresh", allowed=(0, 1))
    status = site.status(git)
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
        _note_conflicts(site, [path for path, kind in work.items() if kind == "unmerged"])
    if deleted:
        git.words("update-index", "--force-remove", "-z", "--stdin", given=deleted)
    if written:
        git.words("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=written)

    tree = git("write-tree")
    start = merging.start_of(git, worktree.base, status.head, tip, merged_in(site))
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


@contextlib.contextmanager
def looking(site: Site) -> Iterator[Git]:
    """Git with a copy of the worktree's index, for a `stage` that changes nothing."""
    git = site.git
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy2(f"{site.private}/index", scratch)
        yield git.with_index(f"{scratch}/index")


def switch(
    site: Site, tree: str, head: str, other: str | None = None, stages: Sequence[str] = ()
) -> None:
    """Bring a worktree that has just been recorded to another tree."""
    site.write("switching", {"tree": tree, "head": head, "other": other, "stages": stages})
    _finish_switch(site)


def settle(site: Site, step: Step) -> None:
    """Finish what a step that was cut short left undone in a whole worktree."""
    site.clear_locks()
    _finish_switch(site)
    byproducts.after_checks(site, step)


def _finish_switch(site: Site) -> None:
    if not (note := site.read("switching")):
        return
    site.fill(note["tree"])
    site.git("update-ref", "--no-deref", "HEAD", note["head"])
    if stages := note["stages"]:
        nothing = "0" * len(note["head"])
        paths = dict.fromkeys(stage.partition("\t")[2] for stage in stages)
        entries = [*(f"0 {nothing}\t{path}" for path in paths), *stages]
        site.git.words("update-index", "-z", "--index-info", given=entries)
    if note["other"]:
        with open(f"{site.private}/MERGE_HEAD", "w") as file:
            file.write(f"{note['other']}\n")
    site.drop("switching")


def merged_in(site: Site) -> str:
    """The other side of a merge that is under way. It is a file even beside a reftable."""
    return layout.line(f"{site.private}/MERGE_HEAD")


def _note_conflicts(site: Site, paths: Sequence[str]) -> None:
    if paths:
        site.write("conflicts", sorted({*paths, *(site.read("conflicts") or [])}))


def _commit(site: Site, staged: Staged, message: str) -> str:
    """HEAD, after committing the tree if that is new. HEAD ends detached, so no branch moves."""
    head = commit = staged.status.head
    other = merged_in(site)
    if other or site.git.resolve(f"{head}^{{tree}}") != [staged.tree]:
        commit = site.git.commit(staged.tree, [head, other] if other else [head], message)
    if commit != head or staged.status.attached:
        site.git("update-ref", "--no-deref", "-m", "comms: an attempt", "HEAD", commit, head)
    for name in ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"):
        layout.remove(f"{site.private}/{name}")
    return commit


def _take_in(site: Site, worktree: Worktree, commit: str, theirs: str) -> str:
    """A person has committed on the branch, from another checkout."""
    if commit != (site.read("recorded") or worktree.head) and not site.git.contains(theirs, commit):
        start = site.git.ask("merge-base", commit, theirs) or worktree.base
        combined = merging.combine(site.origin, start, commit, theirs)
        if not combined.clean:
            files = faults.some(combined.conflicts)
            cause = f"{worktree.branch} and its worktree have each changed {files}."
            raise CommsError("MERGE_CONFLICT", cause, f"Merge {worktree.branch} in {site.path}.")
        theirs = site.git.commit(combined.tree, [commit, theirs], f"Merge {worktree.branch}")
    switch(site, theirs, theirs)
    return theirs


def _snapshot(git: Git, start: str, commit: str, found: Sequence[str]) -> Snapshot:
    how = "-r", "--find-renames", "--no-color", "--stat=80", f"--stat-count={NAMED}"
    drawn = git.run("diff-tree", *how, start, commit, settings=["core.quotePath=false"]).output
    stat = drawn.decode(errors="replace").rstrip()
    totals = stat.rpartition("\n")[2]  # Git never translates this line

    def counted(word: str) -> int:
        match = re.search(rf"(\d+) {word}", totals)
        return int(match[1]) if match else 0

    return Snapshot(
        commit=commit,
        start=start,
        files=counted("file"),
        insertions=counted("insertion"),
        deletions=counted("deletion"),
        stat=stat,
        faults=found[:NAMED],
    )
