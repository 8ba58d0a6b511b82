"""Which project a folder belongs to: its git repository, worktrees included, or else itself.

This reads the few files that gitrepository-layout(5) describes and never runs git, so it takes
microseconds and no repository's config or hooks come into play.

    CHECKOUT/.git     the repository, or a file `gitdir: PATH` that names its private folder
    PATH/HEAD         `ref: refs/heads/BRANCH`, or a commit
    PATH/commondir    in a linked worktree: the repository that it shares
    PATH/gitdir       in a linked worktree: the way back to CHECKOUT/.git
"""

from __future__ import annotations

import os

from comms.system import folders

_BRANCH = "ref: refs/heads/"
_REFTABLE = ".invalid"  # what HEAD names when the branches are kept in a binary table


class Project:
    """`root` is the same for every folder and worktree of one project, so it is the key."""

    def __init__(self, root: str, checkout: str | None = None, branch: str | None = None) -> None:
        self.root = root  # the main checkout; a repository that has none; or the plain folder
        self.checkout = checkout  # the top of this working tree; None outside a repository
        self.branch = branch  # None outside a repository, and on a detached HEAD

    @property
    def name(self) -> str:
        parent, name = os.path.split(self.root)
        if self.checkout and name == ".bare":  # a common layout for a folder of worktrees
            return os.path.basename(parent)
        return name.removesuffix(".git")


def of(folder: str) -> Project:
    folder = checkout = folders.real(folder)
    home = os.path.realpath(os.path.expanduser("~"))
    while checkout != "/":
        if checkout == home != folder:
            break  # a repository of dotfiles does not make one project of everything
        if project := _checked_out_at(checkout):
            return project
        checkout = os.path.dirname(checkout)
    return Project(folder)


def in_main_checkout(folder: str) -> str:
    """The same place in the project's root. All worktrees of a repository agree on it."""
    folder = folders.real(folder)
    project = of(folder)
    if project.checkout is None:
        return folder
    return project.root + folder.removeprefix(project.checkout)


def _checked_out_at(checkout: str) -> Project | None:
    private = link = os.path.join(checkout, ".git")
    if (line := _line(link)).startswith("gitdir: "):
        private = os.path.join(checkout, line.removeprefix("gitdir: "))
    if not (head := _line(f"{private}/HEAD")):
        return None
    branch = None
    if head.startswith(_BRANCH) and head != _BRANCH + _REFTABLE:
        branch = folders.storable(head.removeprefix(_BRANCH))
    repository = private
    if common := _line(f"{private}/commondir"):
        # Grants follow worktrees, so a copy that the repository does not know stands alone.
        if not folders.same(os.path.join(private, _line(f"{private}/gitdir")), link):
            return Project(checkout, checkout, branch)
        repository = os.path.join(private, common)
    return Project(folders.real(repository).removesuffix("/.git"), checkout, branch)


def _line(path: str) -> str:
    """The first line of a small file, or nothing if there is no such file."""
    if not os.path.isfile(path):  # opening a FIFO would block
        return ""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).rstrip("\r\n").replace("\0", "")
    except OSError:
        return ""
