"""An attempt's change in Git: showing it, and merging it. Blocking, and unaware of the broker.

The change is the attempt's branch as it stands, with whatever a person has added to it. Once the
branch is gone, or its worker has moved on, it is the commit at which the attempt ended.

A merge is worked out in Git's object store, where a conflict or a kill leaves no trace. Only a
finished commit is brought into the working tree, as a fast-forward, which Git refuses before it
would overwrite a file. So the person's tree is never left half merged.
"""

import contextlib
import fcntl
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence

from comms.protocol.errors import CommsError
from comms.protocol.task_records import Attempt, Merged
from comms.protocol.worker_records import Worktree
from comms.system.worktrees import add_all, author_settings, git, run_git

# Whatever the person's config says, the result is a patch that `git apply` takes.
_PATCH = (
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)
_UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
}
_CONFLICT = 1  # an exit status of git merge-tree
_NAMED = 8  # files in one error


def diff(attempt: Attempt, *options: str, limit: int = -1) -> bytes:
    """What merging would bring, or has brought, up to `limit` bytes. `options` are git diff's."""
    worktree = _worktree(attempt)
    tip = _tip(attempt)
    start = _start(worktree, tip)
    with tempfile.TemporaryDirectory() as scratch:
        patch, index = os.path.join(scratch, "patch"), os.path.join(scratch, "index")
        command = "diff", *_PATCH, "--find-renames", *options, f"--output={patch}"
        if _is_checked_out(attempt):
            # New files show only once an index names them, and the worker's own must not change.
            shutil.copy2(os.path.join(_git_folder(worktree.path), "index"), index)
            add_all(worktree.path, "--intent-to-add", index=index)
            git(worktree.path, *command, start, "--", index=index)
        else:
            git(worktree.origin, *command, start, tip, "--")
        with open(patch, "rb") as file:
            return file.read(limit)


def awaits_merge(attempt: Attempt | None) -> bool:
    """Whether it has a branch whose change has not come into its origin's HEAD.

    A squash or a cherry-pick counts as a merge, and a deleted branch leaves nothing to wait for.
    """
    if not (attempt and attempt.worktree and _branch_tip(attempt.worktree)):
        return False
    tree, tip = attempt.worktree.origin, _tip(attempt)
    if _contains(tree, "HEAD", tip):
        return False
    _, merged, _ = run_git(tree, "merge-tree", "--write-tree", "HEAD", tip)
    return merged.strip() != git(tree, "rev-parse", "HEAD^{tree}")


def merge(attempt: Attempt, task_id: str, title: str) -> Merged:
    """Merge it into the tree that it came from, or change nothing and raise."""
    worktree = _worktree(attempt)
    tree = worktree.origin
    with _alone_in(tree):
        tip, head = _tip(attempt), git(tree, "rev-parse", "HEAD")
        into = git(tree, "rev-parse", "--abbrev-ref", "HEAD")
        if _is_checked_out(attempt):
            _check_committed(worktree)
        _check_on_a_branch(tree, into)  # first, since a detached HEAD may be at this very tip
        if not awaits_merge(attempt) and (_branch_tip(worktree) or _contains(tree, head, tip)):
            return Merged(tree=tree, into=into, commit=head, changed=False)
        _check_ready(worktree, into)
        commit = tip
        if not _contains(tree, tip, head):
            merged = _merged_tree(worktree, task_id, into, head, tip)
            message = f"Merge {task_id}: {title}".removesuffix(": ")
            arguments = merged, "-p", head, "-p", tip, "-m", message
            commit = git(tree, "commit-tree", *arguments, settings=author_settings(tree))
        _advance(tree, commit)
        return Merged(tree=tree, into=into, commit=commit, changed=True)


def _worktree(attempt: Attempt) -> Worktree:
    if not attempt.worktree:
        cause = f"{attempt.worker.name} had no worktree, so it has no change of its own."
        fix = (
            "git diff shows the shared tree, and accept needs no --merge."
            " Next time, run the task with --worktree."
        )
        raise CommsError("NO_CHANGE", cause, fix)
    if not os.path.isdir(attempt.worktree.origin):
        cause = f"The tree that its change belongs to is gone: {attempt.worktree.origin}."
        fix = f"Use Git on the branch {attempt.worktree.branch}, where the repository is now."
        raise CommsError("GIT_FAILED", cause, fix)
    return attempt.worktree


def _is_checked_out(attempt: Attempt) -> bool:
    return not attempt.moved_on and os.path.isfile(os.path.join(_worktree(attempt).path, ".git"))


def _branch_tip(worktree: Worktree) -> str:
    branch = f"refs/heads/{worktree.branch}"
    return run_git(worktree.origin, "rev-parse", "--verify", "--quiet", branch)[1].strip()


def _tip(attempt: Attempt) -> str:
    worktree = _worktree(attempt)
    ended_at = worktree.head or worktree.base
    if attempt.moved_on:
        return ended_at
    return _branch_tip(worktree) or ended_at


def _start(worktree: Worktree, tip: str) -> str:
    """Where its own work begins. That moves on when the branch takes in its origin's commits."""
    shared = run_git(worktree.origin, "merge-base", "HEAD", tip)[1].strip()
    if shared and shared != tip and _contains(worktree.origin, shared, worktree.base):
        return shared
    return worktree.base


def _contains(tree: str, commit: str, ancestor: str) -> bool:
    return run_git(tree, "merge-base", "--is-ancestor", ancestor, commit)[0] == 0


def _git_folder(tree: str) -> str:
    return git(tree, "rev-parse", "--absolute-git-dir")


@contextlib.contextmanager
def _alone_in(tree: str) -> Iterator[None]:
    """Merges into one tree take turns, so that each is worked out on the last one's result."""
    folder = os.open(_git_folder(tree), os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # a network file system may not lock folders
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _changed_files(tree: str, untracked: str) -> list[str]:
    status = git(tree, "status", "--porcelain", "-z", "--no-renames", f"-u{untracked}")
    return [entry[3:] for entry in status.split("\0") if entry]


def _check_committed(worktree: Worktree) -> None:
    """The diff shows uncommitted work too, so a merge without it would not be what was seen."""
    if files := _changed_files(worktree.path, "normal"):
        cause = f"Its worktree has uncommitted changes: {_some(files)}. Nothing was changed."
        raise CommsError("DIRTY_TREE", cause, f"Commit or discard them in {worktree.path}.")


def _check_on_a_branch(tree: str, into: str) -> None:
    state = _git_folder(tree)
    for name, what in _UNDER_WAY.items():
        if os.path.exists(os.path.join(state, name)):
            cause = f"{tree} is in the middle of {what}. Nothing was changed."
            raise CommsError("DIRTY_TREE", cause, "Finish or abort that, then accept again.")
    if into == "HEAD":
        cause = f"{tree} is on no branch. Nothing was changed."
        raise CommsError("DIRTY_TREE", cause, "Switch to the branch that should get the change.")


def _check_ready(worktree: Worktree, into: str) -> None:
    tree = worktree.origin
    if files := _changed_files(tree, "no"):
        cause = f"{tree} has uncommitted changes: {_some(files)}. Nothing was changed."
        raise CommsError("DIRTY_TREE", cause)
    if not _contains(tree, "HEAD", worktree.base):
        base = worktree.base[:10]
        cause = (
            f"{into} lacks the commit {base} that the attempt started from, so a merge would"
            " bring more than its diff shows. Nothing was changed."
        )
        fix = f"Switch back, or run git cherry-pick {base}..{worktree.branch}; then accept again."
        raise CommsError("MERGE_CONFLICT", cause, fix)


def _merged_tree(worktree: Worktree, task_id: str, into: str, head: str, tip: str) -> str:
    options = "--write-tree", "--name-only", "--no-messages", "-z"
    status, output, complaint = run_git(worktree.origin, "merge-tree", *options, head, tip)
    merged, *files = output.rstrip("\0").split("\0")
    if status == 0:
        return merged
    if status == _CONFLICT and merged:
        cause = f"{task_id} conflicts with {into} in {_some(files)}. Nothing was changed."
        by_hand = shlex.join(["git", "-C", worktree.path, "merge", into])
        if not os.path.isdir(worktree.path):
            by_hand = shlex.join(["git", "-C", worktree.origin, "merge", tip])
        fix = (
            f"Have it done again on today's {into}: comms task run {task_id} PROFILE --worktree."
            f" Or resolve it yourself, commit, and accept again: {by_hand}"
        )
        raise CommsError("MERGE_CONFLICT", cause, fix, files=files)
    cause = f"git merge-tree --write-tree, which needs Git 2.38, failed: {complaint[:200]}"
    fix = f"Nothing was changed. Run git merge {worktree.branch} yourself, then accept again."
    raise CommsError("GIT_FAILED", cause, fix)


def _advance(tree: str, commit: str) -> None:
    # A branch's `mergeOptions` could ask for a squash, and by default Git overwrites ignored files.
    options = "--ff-only", "--no-squash", "--no-overwrite-ignore", "--quiet"
    status, _, complaint = run_git(tree, "merge", *options, commit)
    if status:
        cause = f"Git would not update {tree}: {' '.join(complaint.split())[:500]}"
        fix = "Nothing was changed. Move what is in the way, or merge by hand; then accept again."
        raise CommsError("DIRTY_TREE", cause, fix)


def _some(files: Sequence[str]) -> str:
    named = ", ".join(files[:_NAMED])
    if len(files) > _NAMED:
        return f"{named} and {len(files) - _NAMED:,} more"
    return named
