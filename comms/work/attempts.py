"""An attempt is a commit: recording one, and bringing a worktree to another."""

import os
import re
from collections.abc import Sequence

from comms.protocol.errors import CommsError
from comms.protocol.work_records import NAMED, Checkout, Facts, Snapshot, Step, Worktree
from comms.work import byproducts, faults, layout, merging, staging
from comms.work.git import Git
from comms.work.site import Site

_BY_HAND = "Keep what was left in the worktree"


def record(site: Site, step: Step) -> Snapshot:
    try:
        return _record_all(site, step)
    except staging.Unaddable as refusal:
        return _of_branch(site, step, refusal.message)


def _of_branch(site: Site, step: Step, *known_faults: str) -> Snapshot:
    worktree = step.worktree
    branch_tip, tip = site.origin.resolve(f"refs/heads/{worktree.branch}", target_of(step.checkout))
    commit = branch_tip or worktree.head or worktree.base
    start = merging.start_of(site.origin, site.base_of(worktree, [commit]), commit, tip)
    found = faults.of(site, site.origin.differences(start, commit), commit)
    return _snapshot(site.origin, start, commit, [*known_faults, *found])


def _record_all(site: Site, step: Step) -> Snapshot:
    """Afterwards a commit holds every edit, so a `switch` loses none."""
    if not site.whole:
        return _of_branch(site, step)
    settle(site, step)
    worktree = step.worktree
    branch = f"refs/heads/{worktree.branch}"
    branch_tip, tip = site.origin.resolve(branch, target_of(step.checkout))
    staged = staging.stage(site, site.git, worktree, tip)
    commit = _commit(site, staged, step.message or _BY_HAND)
    ours = (commit, staged.status.head, worktree.head or worktree.base, site.read("recorded"))
    if branch_tip and branch_tip not in ours and not site.git.contains(commit, branch_tip):
        commit = _take_in(site, worktree, commit, branch_tip)
        staged = staging.stage(site, site.git, worktree, tip)
        commit = _commit(site, staged, _BY_HAND)
    # If a person has the branch checked out, moving it would look like edits of theirs.
    if branch_tip != commit and not layout.holder(site.origin, worktree.branch):
        move_branch(site, branch, commit, branch_tip)
    if staged.start not in (commit, site.read("taken") or worktree.base):
        site.write("taken", staged.start)

    found = [*staged.refused.values(), *faults.of(site, staged.changed, staged.tree)]
    if any(os.path.isdir(f"{site.private}/{name}") for name in ("rebase-merge", "rebase-apply")):
        found.append("A rebase is unfinished in the worktree. Continue or abort it.")
    snapshot = _snapshot(site.git, staged.start, commit, found)
    snapshot.left_out = faults.shown(staged.left_out)
    snapshot.ignored = faults.shown_ignored(site.git, staged.ignored)
    return snapshot


def merge(site: Site, step: Step) -> Facts:
    """Start a merge of the target, so that the worker has only files to edit."""
    settle(site, step)
    if other := staging.merged_in(site):
        files = [path for path, kind in site.status().paths.items() if kind == "unmerged"]
        return Facts(outcome="done", files=faults.shown(files), tip=other)
    try:
        snapshot = _record_all(site, step)
    except staging.Unaddable:
        return Facts(outcome="done")  # its worker mends that first
    (tip,) = site.origin.resolve(target_of(step.checkout))
    if tip and tip not in (snapshot.start, snapshot.commit):
        combined = merging.combine(site.origin, snapshot.start, snapshot.commit, tip)
        staging.note_conflicts(site, combined.conflicts)
        switch(site, combined.tree, snapshot.commit, other=tip, stages=combined.stages)
        files = combined.conflicts
    else:
        files = faults.unresolved(site, snapshot.commit)
    return Facts(outcome="done", files=faults.shown(files), tip=tip)


def replace(site: Site, step: Step, old: str, new: str) -> Snapshot:
    """Make `new` the attempt, unless somebody has gone on from `old` meanwhile."""
    snapshot = _record_all(site, step)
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
        site.write("taken", note["other"])
    site.drop("switching")


def _commit(site: Site, staged: staging.Staged, message: str) -> str:
    """HEAD, after committing the tree if that is new. HEAD ends detached, so no branch moves."""
    head = commit = staged.status.head
    other = staging.merged_in(site)
    if other and site.git.contains(head, other):
        other = ""  # the merge was committed just before a kill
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
