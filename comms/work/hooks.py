"""What an ordinary `git commit` would do in the person's checkout: hooks, name and signature."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from comms.work import layout
from comms.work.deleting import delete
from comms.work.git import Git, hook_name
from comms.work.site import Site

OF_A_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_LOCKS = shutil.ignore_patterns("*.lock")
_AUTHORSHIP = r"^(user|author|committer|gpg)\."
_FALSE = ("false", "no", "off", "0")


class Hooks(NamedTuple):
    folder: str
    relative: bool  # its setting would name another folder in a worktree
    names: list[str]
    configured: list[str]  # the names of all hooks in Git's config, for any event
    signs: bool
    has_author: bool


@contextlib.contextmanager
def on_branch(site: Site, branch: str, commit: str) -> Iterator[None]:
    """Meanwhile the worktree seems to be on that branch, at that commit, with refs of its own.

    Hooks read the branch's name, as for a ticket, and lint-staged keeps a backup in the stash. The
    person's branches and stash are behind the fence. After an error the worktree is of no more use.
    """
    git = site.git
    ref = f"refs/heads/{branch}"
    own = _copy_refs(site)
    _point(f"{site.path}/.git", f"gitdir: {_copy_private(site)}")
    # A newer Git can keep the refs somewhere else, and then these would be the person's.
    if os.path.isdir(f"{own}/refs/heads") or os.path.isdir(f"{own}/reftable"):
        git("update-ref", "--no-deref", ref, commit)
        git("symbolic-ref", "HEAD", ref)
    yield
    head = git("rev-parse", "HEAD")
    _point(f"{site.path}/.git", f"gitdir: {site.private}")
    git("update-ref", "--no-deref", "HEAD", head)


def _point(path: str, line: str) -> None:
    layout.remove(path)  # a hook may have put a link there
    with open(path, "xb") as file:
        file.write(os.fsencode(f"{line}\n"))


def _copy_private(site: Site) -> str:
    """A private folder that the person's Git does not list, so their branch stays theirs to use."""
    own = f"{site.private}/private"
    delete(own)
    left_out = shutil.ignore_patterns("common", "modules")
    shutil.copytree(site.private, own, symlinks=True, ignore=left_out)
    _point(f"{own}/commondir", "../common")  # libgit2 needs the dots
    _point(f"{own}/gitdir", f"{site.path}/.git")
    return own


def _copy_refs(site: Site) -> str:
    """A common folder with a copy of the repository's refs, and links to all the rest."""
    own = f"{site.private}/common"
    delete(own)
    os.mkdir(own)
    for name in os.listdir(site.common):
        theirs = f"{site.common}/{name}"
        if name in ("refs", "reftable"):
            shutil.copytree(theirs, f"{own}/{name}", ignore=_LOCKS)
        elif name in ("packed-refs", "config"):
            shutil.copyfile(theirs, f"{own}/{name}")
        elif name != "logs" and not name.endswith(".lock"):
            os.symlink(theirs, f"{own}/{name}")
    with open(f"{own}/config", "a") as config:  # what it includes is relative to the original
        config.write('\n[include]\npath = "../../../config"\n')
    return own


def authorship(origin: Git, worktree: Git) -> list[str]:
    """The settings of name and key that hold only in the person's checkout, as on its branch."""
    theirs, here = (dict(git.config(_AUTHORSHIP)) for git in (origin, worktree))
    return [f"{key}={value}" for key, value in theirs.items() if here.get(key) != value]


def of(git: Git) -> Hooks:
    settings = git.config(r"^(core\.hookspath|commit\.gpgsign|user\.(name|email)|hook\..+\.event)$")
    last = dict(settings)
    named = os.path.expanduser(last.get("core.hookspath", ""))
    folder = os.path.join(git.folder, named or f"{layout.common(git.folder)}/hooks")
    names = [name for name in OF_A_COMMIT if os.access(f"{folder}/{name}", os.X_OK)]
    # A newer Git also runs those that its config names.
    configured = [(hook_name(key), event) for key, event in settings if key.startswith("hook.")]
    names += [f"{event} ({name})" for name, event in configured if event in OF_A_COMMIT]
    return Hooks(
        folder=folder,
        relative=bool(named) and not os.path.isabs(named),
        names=names,
        configured=sorted({name for name, _ in configured}),
        signs=last.get("commit.gpgsign", "false").lower() not in _FALSE,
        has_author="user.name" in last and "user.email" in last,
    )
