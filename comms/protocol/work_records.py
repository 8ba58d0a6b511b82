"""Work in a Git worktree: what a card pins of a checkout, the steps, and the facts of each.

The broker chooses a step, and a process with the person's environment performs it. Every step is
safe to repeat, whatever cut it short.

    prepare   make the worktree if it is not whole, copy the included files, and run set-up
    record    commit what is in it, and move its branch there            gives `snapshot`
    check     run the checks in it, on `commit`                          gives `commands`
    merge     start a merge of the target in it, for its worker to end   gives `files`
    build     put `commit` on the target's tip, check that, and commit   gives `tip` and `commit`
    advance   move the target from `tip` to `commit`
    inspect   look, and change nothing                                   gives `holdings`
    remove    remove the worktree and its branch                         gives `files` and `kept`
"""

from __future__ import annotations

from comms.protocol.records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

NAMED = 50  # paths in any one list of facts


class Worktree(Record):
    """A writer's own checkout. Its change is `base..head`."""

    path: str
    branch: str
    origin: str  # the working tree that it was made from
    base: str  # the commit that it started at
    head: str | None = None  # the commit with all that it had done when that was last recorded


class Checkout(Record):
    """The part of a card's terms that comes from the person's checkout."""

    origin: str  # its top folder. A child's worktree has the same one as its parent's.
    target: str | None = None  # the branch that work lands on; None if HEAD was detached
    behind: int = 0  # commits that HEAD had and the target lacked, when the card was drawn
    folder: str = ""  # within it, where set-up and checks run
    setup: Sequence[str] = ()  # shell lines
    checks: Sequence[str] = ()
    seconds: float = 1800  # for each of those, and for a commit that nobody attends
    included: Sequence[str] = ()  # ignored files to copy; a folder ends with a slash
    hooks: Sequence[str] = ()  # those that a commit runs
    named_hooks: Sequence[str] | None = None  # all that Git's config names, if that was read
    signs: bool = False
    settings: Sequence[str] = ()  # Git's config files and its folder of hooks, for the fence
    unfenced: str = ""  # why no fence works on this machine, if none does


class Execution(Record):
    """One shell line that comms ran, or the commit with its hooks."""

    line: str
    status: int | None  # None if it ran out of time
    seconds: float
    log: str  # the file with its output
    tail: str = ""  # the end of that, if it failed. These are the project's words, not comms'.
    kind: Literal["setup", "check", "commit"] = "check"


class Snapshot(Record):
    """All that a worktree held at one moment. Its change is `start..commit`."""

    commit: str
    start: str
    files: int = 0
    insertions: int = 0
    deletions: int = 0
    stat: str = ""  # as `git diff --stat` draws it
    faults: Sequence[str] = ()  # one sentence for each thing that keeps it from landing whole
    left_out: Sequence[str] = ()  # links that lead out of the worktree
    ignored: Sequence[str] = ()  # files that its worker made, which no commit holds


class Holdings(Record):
    """What a removal would take away."""

    remains: bool  # its folder or its branch is still there
    merged: bool  # the target has, or once had, every commit's change, however it got there
    commit: str  # the latest
    uncommitted: Sequence[str] = ()
    ignored: Sequence[str] = ()  # files that its worker made, which a removal keeps
    kept: Sequence[str] = ()  # the folders in the home that earlier removals moved such files to,
    kept_files: Sequence[str] = ()  # and the files in those
    in_use: bool = False  # a process works in its folder, or its branch is checked out


class Step(Record):
    kind: Literal["prepare", "record", "check", "merge", "build", "advance", "inspect", "remove"]
    worktree: Worktree
    checkout: Checkout
    folder: str  # for logs: the worker's folder in the home
    confine: bool = True  # the profile's
    number: int = 0  # no other live worktree has it
    commit: str | None = None
    tip: str | None = None
    message: str = ""  # of the commit that `record` or `build` makes
    keep_commits: bool = False
    anyway: bool = False  # `build` goes on after a failed check or hook
    attended: bool = False  # `build` has a person's terminal, for a passphrase
    discard: bool = False  # `remove` keeps nothing, and takes unmerged work and `kept` too


class Facts(Record):
    """How a step ended.

    done      as it was asked
    failed    set-up, a check or a hook failed: the last of `commands`
    conflict  `build`: the change conflicts with `tip`, in `files`
    altered   `build`: a hook changed it, and `snapshot` is the new attempt
    merged    `build`: the target has this change already, at `commit`
    moved     `advance`: the target is no longer at `tip`. `check`: nor the worktree at `commit`.
    stuck     only a person can mend it: Git failed, signing failed, or their edit is in the way
    """

    outcome: Literal["done", "failed", "conflict", "altered", "merged", "moved", "stuck"]
    detail: str = ""  # unless it is done: what happened and what state is left. It may name files.
    code: str = ""  # then also the code of an error that says so,
    next_action: str = ""  # and, if it is stuck, what to do
    commands: Sequence[Execution] = ()
    snapshot: Snapshot | None = None
    holdings: Holdings | None = None
    files: Sequence[str] = ()
    target: str | None = None
    tip: str | None = None
    commit: str | None = None
    tree: str | None = None  # `advance`: the working tree that has the target checked out, if any
    kept: str | None = None  # `remove`: the folder that `files` were moved to
