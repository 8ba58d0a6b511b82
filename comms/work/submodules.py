"""A worktree's submodules. It gets those that the person has checked out, cloned from theirs.

`git submodule update` would need the network, and would write to the person's config.
"""

import os
from collections.abc import Sequence
from urllib.parse import quote

from comms.system import folders
from comms.work import layout
from comms.work.git import GITLINK, Git


def fill(git: Git, origin: str, store: str, prefix: str = "") -> list[str]:
    """Bring each to the commit that the index names, and give their paths, nested ones too.

    Their Git folders go into `store`.
    """
    made = []
    for path, commit in _listed(git).items():
        theirs = os.path.join(origin, path)
        ours = git.at(os.path.join(git.folder, path))
        if not is_checked_out(theirs) or not os.path.isdir(ours.folder):
            continue
        private = os.path.join(store, quote(prefix + path, safe=""))
        if not os.listdir(ours.folder) and not os.path.exists(private):
            _clone(git.at(theirs), ours, private)
        if not folders.same(layout.private(ours.folder), private):
            continue
        for source in (theirs, "origin"):
            if not has(ours, commit):
                ours.run("fetch", "--quiet", "--no-tags", source, commit, allowed=(0, 1, 128))
        ours("checkout", "--quiet", "--detach", commit)
        made += [prefix + path, *fill(ours, theirs, store, f"{prefix}{path}/")]
    return made


def _clone(theirs: Git, ours: Git, private: str) -> None:
    os.makedirs(os.path.dirname(private), exist_ok=True)
    how = "--quiet", "--no-checkout", "--origin=origin", f"--separate-git-dir={private}"
    theirs("clone", *how, theirs.folder, ours.folder)
    if url := theirs.ask("config", "remote.origin.url"):
        ours("config", "remote.origin.url", url)


def below(git: Git, made: Sequence[str]) -> list[str]:
    """The submodules that hold any file."""
    paths = dict.fromkeys([*_listed(git), *made])
    return [path for path in paths if _has_files(os.path.join(git.folder, path))]


def is_checked_out(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def is_plain_folder(folder: str) -> bool:
    return _has_files(folder) and not is_checked_out(folder)


def has(git: Git, commit: str) -> bool:
    return git.resolve(f"{commit}^{{commit}}") == [commit]


def _has_files(folder: str) -> bool:
    return os.path.isdir(folder) and not os.path.islink(folder) and bool(os.listdir(folder))


def _listed(git: Git) -> dict[str, str]:
    if not os.path.exists(os.path.join(git.folder, ".gitmodules")):
        return {}
    found = {}
    for entry in git.words("ls-files", "--stage", "-z"):
        if entry.startswith(GITLINK):
            fields, _, path = entry.partition("\t")
            found[path] = fields.split()[1]
    return found
