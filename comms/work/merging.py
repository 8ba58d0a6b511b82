"""Merges that are worked out in Git's object store, where a conflict or a kill leaves no trace."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from comms.work.git import NOBODY, Git, literal, split

_EARLIER = 25  # of the target's commits, in which a change may have come in
_CONFLICT = 1


class Combined(NamedTuple):
    tree: str  # with conflict markers, if there are `stages`
    clean: bool
    stages: list[str]  # "MODE OBJECT STAGE\tPATH", for each side of each conflict

    @property
    def conflicts(self) -> list[str]:
        return list(dict.fromkeys(stage.partition("\t")[2] for stage in self.stages))


def start_of(git: Git, base: str, commit: str, tip: str | None) -> str:
    """Where the commit's own change begins. One that the target has taken whole keeps its base."""
    start = start_after(git, base, [commit], tip)
    return base if start == commit else start


def start_after(git: Git, base: str, parents: Sequence[str], tip: str | None) -> str:
    """Where work on top of `parents` begins: at its base, until it takes in more of the target.

    If the target has lost the base, as after an amend, what the base held is still not its work.
    """
    if tip is None or tip == base:
        return base
    shared = git.ask("merge-base", tip, *parents)
    if shared is None or git.contains(base, shared):
        return base
    return shared


def combine(git: Git, start: str, ours: str, theirs: str) -> Combined:
    """Both changes from `start`, whatever the history between the three."""
    if start == ours:
        return Combined(git("rev-parse", f"{theirs}^{{tree}}"), True, [])
    # Before 2.40, merge-tree cannot be told the base. So each side becomes its child.
    child = functools.partial(git, "commit-tree", "--no-gpg-sign", "-p", start, settings=NOBODY)
    sides = child("-m", "ours", f"{ours}^{{tree}}"), child("-m", "theirs", f"{theirs}^{{tree}}")
    command = "merge-tree", "--write-tree", "--no-messages", "-z", *sides
    answer = git.run(*command, allowed=(0, _CONFLICT))
    tree, *stages = split(answer.output)
    return Combined(tree, answer.status == 0, stages)


def is_merged(git: Git, base: str, commit: str, tip: str) -> bool:
    """Whether `tip` has its change or once had it: by a merge, a squash, a rebase or a patch."""
    theirs, ours = git.resolve(f"{tip}^{{tree}}", f"{commit}^{{tree}}")
    if theirs == ours or git.contains(tip, commit):
        return True
    start = start_of(git, base, commit, tip)
    changed = git.differences(start, commit)
    if not changed:
        return True
    touching = git("rev-list", "--reverse", f"{start}..{tip}", "--", *literal([changed[0].path]))
    if not touching:
        return False
    candidates = dict.fromkeys([tip, *touching.split()[:_EARLIER]])
    trees = git.resolve(*(f"{each}^{{tree}}" for each in candidates))
    for candidate, tree in zip(candidates, trees, strict=True):
        combined = combine(git, start, candidate, commit)
        if combined.clean and combined.tree == tree:
            return True
    return False
