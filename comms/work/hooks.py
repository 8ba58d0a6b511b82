"""What an ordinary `git commit` would do in the person's checkout: hooks, name and signature."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from comms.system import durable
from comms.work import layout
from comms.work.deleting import delete
from comms.work.git import Git, hook_name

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
def own_refs(common: str, private: str) -> Iterator[None]:
    """Meanwhile the worktree has a copy of the repository's refs, and links to all the rest.

    Hooks such as lint-staged keep a backup in the stash, and the person's is behind the fence.
    """
    own = f"{private}/common"
    delete(own)
    os.mkdir(own)
    for name in os.listdir(common):
        if name in ("refs", "reftable"):
            shutil.copytree(f"{common}/{name}", f"{own}/{name}", ignore=_LOCKS)
        elif name in ("packed-refs", "config"):
            shutil.copyfile(f"{common}/{name}", f"{own}/{name}")
        elif name != "logs" and not name.endswith(".lock"):
            os.symlink(f"{common}/{name}", f"{own}/{name}")
    with open(f"{own}/config", "a") as config:  # what it includes is relative to the original
        config.write('\n[include]\npath = "../../../config"\n')
    durable.write(f"{private}/commondir", b"common\n")
    try:
        yield
    finally:
        durable.write(f"{private}/commondir", b"../..\n")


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
