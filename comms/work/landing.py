"""Building the commit that lands: the change on the target's tip, checked, and then committed.

This happens in a fresh worktree, so nothing that its worker left lying about can make a check
pass. The commit is on no branch until `target.py` moves the target to it.
"""

import contextlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from comms.protocol.errors import CommsError
from comms.protocol.work_records import Facts, Step
from comms.work import attempts, faults, hooks, merging, preparing, shell, survey
from comms.work.git import NO_HOOKS, NO_UPKEEP, options
from comms.work.shell import Shell
from comms.work.site import Site

_REFUSED_BY_A_HOOK = 1  # when Git itself fails, as to sign, its status is 128


class Piece(NamedTuple):
    """One commit to make."""

    tree: str
    message: Sequence[str]  # as options of `git commit`


def build(site: Site, step: Step) -> Facts:
    """`site` is the worker's worktree, which need not exist."""
    target = step.checkout.target or survey.checked_out(site.origin)
    if target is None:
        cause = f"{step.checkout.origin} is on no branch."
        raise CommsError("DIRTY_TREE", cause, "Switch to the branch that should get the change.")
    (tip,) = site.origin.resolve(f"refs/heads/{target}")
    if tip is None:
        cause = f"The branch {target}, on which this work is to land, is gone."
        raise CommsError("GIT_FAILED", cause, f"Make it again, as with git branch {target}.")
    facts = _Landing(site, step, target, tip).build()
    facts.target = target
    facts.tip = tip
    return facts


class _Landing:
    def __init__(self, source: Site, step: Step, target: str, tip: str) -> None:
        assert step.commit
        self._source = source
        self._step = step
        self._attempt = step.commit
        self._target = target
        self._tip = tip
        self._origin = source.origin
        self._site = source.for_landing()
        self._shell = Shell(self._site, step)
        self._hooks = hooks.of(self._origin)

    def build(self) -> Facts:
        base = self._source.base_of(self._step.worktree, [self._attempt])
        start = merging.start_of(self._origin, base, self._attempt, self._tip)
        combined = merging.combine(self._origin, start, self._tip, self._attempt)
        nothing_new = self._origin.resolve(f"{self._tip}^{{tree}}") == [combined.tree]
        if combined.clean and nothing_new:
            return self._merged()
        # Unless the target has moved, it cannot have had the change before.
        if start != self._tip and merging.is_merged(self._origin, base, self._attempt, self._tip):
            return self._merged()
        if not combined.clean:
            detail = f"It conflicts with {self._target} in {faults.some(combined.conflicts)}."
            files = faults.shown(combined.conflicts)
            return Facts(outcome="conflict", code="MERGE_CONFLICT", detail=detail, files=files)
        pieces = [Piece(combined.tree, ["--message", self._step.message.replace("\0", "")])]
        if self._step.keep_commits:
            pieces = self._pieces(start, combined.tree)
        try:
            return self._check_and_commit(combined.tree, pieces)
        finally:
            self._site.destroy()

    def _merged(self) -> Facts:
        detail = f"{self._target} has this change already."
        return Facts(outcome="merged", detail=detail, commit=self._tip)

    def _pieces(self, start: str, whole: str) -> list[Piece]:
        """Each of the worker's commits, as it would be on the target."""
        listing = "rev-list", "--reverse", "--first-parent", "--no-merges", self._attempt
        pieces = []
        (tree,) = self._origin.resolve(f"{self._tip}^{{tree}}")
        for commit in self._origin(*listing, f"^{start}", f"^{self._step.worktree.base}").split():
            assert tree
            combined = merging.combine(self._origin, f"{commit}^", tree, commit)
            changed = self._origin.differences(tree, combined.tree)
            unfit = faults.links_out(self._origin, changed) + faults.copies(self._source, changed)
            if not combined.clean or unfit or faults.of(self._source, changed, combined.tree):
                raise _not_apart(
                    f"Its commit {commit[:10]} cannot land on {self._target} as it is."
                )
            if changed:
                pieces.append(Piece(combined.tree, [f"--reuse-message={commit}"]))
            tree = combined.tree
        if tree != whole:
            raise _not_apart("Part of its change was made in a merge.")
        return pieces

    def _check_and_commit(self, tree: str, pieces: Sequence[Piece]) -> Facts:
        step = self._step
        settings = self._settings()
        # Checks see the change as committed, just as they did in the worker's worktree.
        trial = self._origin.commit(tree, [self._tip], step.message or "A trial")
        passed = preparing.set_up(self._site, self._shell, trial)
        if not passed and not step.anyway:
            return shell.failed(f"Set-up on the tip of {self._target}", self._shell.commands)
        passed = self._shell.run_all("check", step.checkout.checks)
        if not passed and not step.anyway:
            return shell.failed(f"The check on the tip of {self._target}", self._shell.commands)

        settings += hooks.authorship(self._origin, self._site.git)
        parent = self._tip
        for piece in pieces:
            if not self._commit_or_override(parent, piece, settings):
                return self._refusal()
            names = "HEAD", "HEAD^{tree}", "HEAD^", "HEAD^2"
            commit, made, first, second = self._site.git.resolve(*names)
            assert commit and made
            if made != piece.tree:
                return self._altered(piece.tree, made, tree)
            if first != parent or second:
                raise CommsError(
                    "GIT_FAILED", "A hook made a commit of its own.", "Mend that hook."
                )
            parent = commit
        return Facts(outcome="done", commit=parent, commands=self._shell.commands)

    def _settings(self) -> list[str]:
        found = self._hooks
        for name in set(self._step.checkout.hooks) - set(found.names):
            if os.path.lexists(hook := f"{found.folder}/{name}") and not self._step.anyway:
                cause = f"The hook {hook}, which the card named, cannot run."
                raise CommsError("GIT_FAILED", cause, "Make it executable, or remove it.")
        settings = [*NO_UPKEEP, "rerere.enabled=false"]
        if not found.has_author:
            settings += self._origin.name_if_missing()
        if found.relative:
            settings.append(f"core.hooksPath={found.folder}")
        return settings

    def _commit(self, parent: str, piece: Piece, settings: Sequence[str]) -> bool:
        self._site.clear_locks()
        git = self._site.git
        git("update-ref", "--no-deref", "HEAD", parent)
        git("read-tree", "--reset", "-u", piece.tree)  # whatever a check did to the files
        argv = ["git", *options(settings), "commit", "--quiet", *piece.message]
        if self._hooks.signs:  # the setting may hold only on the branch of the person's checkout
            argv.append("--gpg-sign")
        with contextlib.ExitStack() as stack:
            if self._hooks.names:
                stack.enter_context(hooks.on_branch(self._site, self._target, parent))
            return self._shell.run("commit", "git commit", argv, git.folder, self._step.attended)

    def _commit_or_override(self, parent: str, piece: Piece, settings: Sequence[str]) -> bool:
        """With `--anyway`, a commit that a hook refuses is made without hooks."""
        if self._commit(parent, piece, settings):
            return True
        if not self._step.anyway or self._shell.commands[-1].status != _REFUSED_BY_A_HOOK:
            return False
        no_hooks = [NO_HOOKS, *self._origin.configured_hooks_off()]
        return self._commit(parent, piece, [*settings, *no_hooks])

    def _refusal(self) -> Facts:
        commands = self._shell.commands
        last = commands[-1]
        if last.status == _REFUSED_BY_A_HOOK and self._hooks.names:
            detail = f"A hook refused the commit. Its output is in {last.log}."
            return Facts(outcome="failed", code="CHECK_FAILED", detail=detail, commands=commands)
        verb = "make or sign" if self._hooks.signs else "make"
        said = " ".join(last.tail.split())[-300:].rstrip(".") or "it was killed"
        if last.status is None:
            said = "it ran out of time"
        return Facts(
            outcome="stuck",
            code="GIT_FAILED",
            detail=f"Git could not {verb} the commit: {said}. Nothing has landed.",
            next_action="Mend what Git names, then try again.",
            commands=commands,
        )

    def _altered(self, given: str, made: str, whole: str) -> Facts:
        """What the hook made has not been checked, so it becomes the next attempt."""
        files = [each.path for each in self._origin.differences(given, made)]
        if given != whole:
            raise _not_apart(f"A hook changed {faults.some(files)} in one of its commits.")
        parents = [self._attempt]
        if not self._origin.contains(self._attempt, self._tip):
            parents.append(self._tip)
        commit = self._origin.commit(made, parents, "Take in what a hook changed")
        snapshot = attempts.replace(self._source, self._step, self._attempt, commit)
        return Facts(
            outcome="altered",
            code="STALE",
            detail=f"A hook changed {faults.some(files)}. That is a new attempt to check.",
            snapshot=snapshot,
            commands=self._shell.commands,
        )


def _not_apart(cause: str) -> CommsError:
    return CommsError("MERGE_CONFLICT", cause, "Land it as one commit, without --keep-commits.")
