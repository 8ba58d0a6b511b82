"""A change as a patch that `git apply` takes, whatever the person's config says."""

import os
import tempfile

from comms.protocol.work_records import Checkout, Worktree
from comms.work import attempts, merging, staging
from comms.work.git import Crew, Git
from comms.work.site import Site

_PLAIN = (
    *("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--find-renames"),
    *("--submodule=short", "--ignore-submodules=dirty", "--src-prefix=a/", "--dst-prefix=b/"),
)
_SETTINGS = ("diff.context=3", "diff.suppressBlankEmpty=false")


def between(folder: str, start: str, commit: str, *options: str, limit: int = -1) -> bytes:
    """Up to `limit` bytes of it. `options` are git diff's."""
    with tempfile.NamedTemporaryFile() as patch:
        command = "diff", *_PLAIN, *options, f"--output={patch.name}", start, commit, "--"
        Git(folder, Crew())(*command, settings=_SETTINGS)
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
    start = merging.start_of(site.origin, worktree.base, commit, tip)
    return between(checkout.origin, start, commit, *options, limit=limit)


def uncommitted(folder: str) -> bytes:
    """A checkout's edits since HEAD, staged or not, and then the names of its untracked files."""
    git = Git(folder, Crew())
    head = git.resolve("HEAD")[0] or git("hash-object", "-t", "tree", os.devnull)
    patch = git.run("diff-index", "--patch", *_PLAIN, head, "--").output  # `diff` writes the index
    listing = "ls-files", "--others", "--exclude-standard", "--full-name", ":/"
    if untracked := git.run(*listing, settings=["core.quotePath=false"]).output:
        patch += b"\nNew files that Git does not track yet:\n" + untracked
    return patch
