"""A change as a patch that `git apply` takes, whatever the person's config says."""

import os
import tempfile
from collections.abc import Sequence

from comms.protocol.work_records import Checkout, Worktree
from comms.work import attempts, merging, staging
from comms.work.git import Crew, Git
from comms.work.site import Site

_PLAIN = (
    *("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--find-renames"),
    *("--submodule=short", "--ignore-submodules=dirty", "--src-prefix=a/", "--dst-prefix=b/"),
)
_SETTINGS = ("diff.context=3", "diff.suppressBlankEmpty=false")


def between(
    folder: str, start: str, commit: str, *options: str, limit: int = -1, but: Sequence[str] = ()
) -> bytes:
    """Up to `limit` bytes of it, `but` for those files. `options` are git diff's."""
    with tempfile.NamedTemporaryFile() as patch:
        command = "diff", *_PLAIN, *options, f"--output={patch.name}", start, commit
        Git(folder, Crew())(*command, "--", *_excluded(but), settings=_SETTINGS)
        return patch.read(limit)


def live(worktree: Worktree, checkout: Checkout, *options: str, limit: int = -1) -> bytes:
    """What an attempt would hold if it were recorded now. Its worker may still be at work."""
    site = Site(worktree.path, checkout, Crew())
    branch_tip, tip = site.origin.resolve(
        f"refs/heads/{worktree.branch}", attempts.target_of(checkout)
    )
    if site.whole:
        with staging.looking(site) as git:
            staged = staging.stage(site, git, worktree, tip)
        return between(checkout.origin, staged.start, staged.tree, *options, limit=limit)
    commit = branch_tip or worktree.head or worktree.base
    start = merging.start_of(site.origin, site.base_of(worktree, [commit]), commit, tip)
    return between(checkout.origin, start, commit, *options, limit=limit)


def files_between(folder: str, start: str, commit: str) -> list[str]:
    return [each.path for each in Git(folder, Crew()).differences(start, commit)]


def uncommitted_files(folder: str) -> list[str]:
    """The tracked ones. Counting their lines leaves out those that were only touched."""
    git = Git(folder, Crew())
    counted = git.words("diff-index", "--numstat", "-z", "--no-renames", _head(git), "--")
    return [line.split("\t", 2)[2] for line in counted]


def uncommitted(folder: str, but: Sequence[str] = ()) -> bytes:
    """A checkout's edits since HEAD, staged or not, and then the names of its untracked files."""
    git = Git(folder, Crew())
    # `git diff` would write the index.
    patch = git.run("diff-index", "--patch", *_PLAIN, _head(git), "--", *_excluded(but)).output
    listing = "ls-files", "--others", "--exclude-standard", "--full-name", ":/"
    if untracked := git.run(*listing, settings=["core.quotePath=false"]).output:
        patch += b"\nNew files that Git does not track yet:\n" + untracked
    return patch


def _head(git: Git) -> str:
    return git.resolve("HEAD")[0] or git("hash-object", "-t", "tree", os.devnull)


def _excluded(paths: Sequence[str]) -> list[str]:
    return [f":(top,exclude,literal){path}" for path in paths]
