"""Moving the target to the commit that was built, and the files of whoever has it checked out.

`git merge --ff-only` cannot be told which tip to expect, and if it is cut short nothing says which
of the half-written files are its own. So this does the same in the same way, with two additions:

- It holds Git's lock on the index throughout, so the person cannot commit or switch in between.
- Once it knows that the person has no edit in any file that will change, it writes a journal. The
  next landing there finds that, and first puts back each of those files that holds a landing's
  bytes. Any other file has been edited since, and is left alone.
"""

import contextlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence

from comms.protocol.errors import CommsError
from comms.protocol.work_records import Facts, Step
from comms.system import durable
from comms.work import faults, layout, shell
from comms.work.git import ABSENT, GITLINK, Difference, Git
from comms.work.site import Site

_OUR_LOCK = 0o400  # the mode that marks it from its first moment. Git's own locks are writable.
_LOCK_SECONDS = 5.0  # an editor or a prompt takes it for a moment whenever files change
_RETRY_SECONDS = 0.05
_UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}
# While these are under way HEAD is detached, and the file names the branch that it will return to.
_AWAY = {
    "rebase-merge/head-name": "a rebase",
    "rebase-apply/head-name": "a rebase",
    "BISECT_START": "a bisection",
}


def advance(site: Site, step: Step) -> Facts:
    target = step.checkout.target
    assert target and step.tip and step.commit
    move = _Move(site.origin, target, step.tip, step.commit)
    with layout.alone(f"{site.common}/objects", site.crew):  # one landing at a time
        tree = layout.holder(site.origin, target)
        arrived = _Checkout(move, tree).advance() if tree else move.advance()
    if not arrived:
        detail = f"{target} has moved since the check. Nothing has landed."
        return Facts(outcome="moved", code="STALE", detail=detail, target=target)
    return Facts(outcome="done", target=target, tip=step.tip, commit=step.commit, tree=tree)


class _Move:
    """The branch alone."""

    def __init__(self, git: Git, target: str, tip: str, commit: str) -> None:
        self.git = git
        self.target = target
        self.tip = tip
        self.commit = commit
        self.ref = f"refs/heads/{target}"
        self._common = layout.common(git.folder)

    def advance(self) -> bool:
        """Whether the target has the commit now."""
        if (now := self.now()) != self.tip:
            return self.has_arrived(now)
        self._check_nobody_is_away()
        self.move_ref(self.git)
        return True

    def now(self) -> str | None:
        return self.git.resolve(self.ref)[0]

    def has_arrived(self, now: str | None) -> bool:
        return now is not None and self.git.contains(now, self.commit)

    def move_ref(self, git: Git) -> None:
        try:
            layout.update_ref(git, self.ref, self.commit, self.tip, "landed")
        except CommsError:
            if not self.has_arrived(self.now()):  # Git may have died with its work done
                raise

    def _check_nobody_is_away(self) -> None:
        trees = {self._common: os.path.dirname(self._common)} | layout.linked(self._common)
        for private, tree in trees.items():
            for name, what in _AWAY.items():
                if layout.line(f"{private}/{name}") in (self.ref, self.target):
                    raise _in_the_middle(tree, what)


class _Checkout:
    """The working tree that has the target checked out."""

    def __init__(self, move: _Move, tree: str) -> None:
        self._move = move
        self._tree = tree
        self._private = layout.private(tree)
        self._index = f"{self._private}/index"
        self._draft = f"{self._private}/comms-index"
        self._journal = f"{self._private}/comms-landing"
        self._git = move.git.at(tree).with_index(self._draft)

    def advance(self) -> bool:
        try:
            with self._index_locked():
                self._undo()
                if (now := self._move.now()) != self._move.tip:
                    return self._move.has_arrived(now)
                self._check_ready()
                self._update()
                return True
        except (CommsError, OSError, KeyboardInterrupt) as error:
            raise self._with_state(error) from None

    def _update(self) -> None:
        move = self._move
        note = {"tip": move.tip, "commit": move.commit, "mark": self._git.crew.mark}
        durable.write(self._journal, json.dumps(note).encode())
        try:
            self._git("read-tree", "-m", "-u", move.tip, move.commit)
            os.replace(self._draft, self._index)
            move.move_ref(self._git)
        except (CommsError, OSError):
            with contextlib.suppress(CommsError, OSError):
                self._undo()
            raise
        layout.remove(self._journal)

    def _with_state(self, error: BaseException) -> CommsError:
        """The error, with what state the checkout is left in."""
        if isinstance(error, OSError):
            error = shell.unwritable(error)
        if not isinstance(error, CommsError):
            error = CommsError("INTERRUPTED", "It was interrupted.", "Repeat it.")
        state = "Nothing was changed."
        if os.path.exists(self._journal):
            state = (
                f"{self._tree} may hold some of the change's files. Your own edits are untouched,"
                " and a repeat finishes the landing."
            )
        return CommsError(error.code, f"{error.message} {state}", error.hint)

    @contextlib.contextmanager
    def _index_locked(self) -> Iterator[None]:
        """Git works on a draft of the index meanwhile."""
        lock = f"{self._index}.lock"
        with contextlib.suppress(FileNotFoundError):
            if stat.S_IMODE(os.lstat(lock).st_mode) == _OUR_LOCK:
                os.unlink(lock)  # landings take turns, so its holder has died
        self._take(lock)
        try:
            yield
        finally:
            for path in (self._draft, f"{self._draft}.lock", lock):
                layout.remove(path)

    def _take(self, lock: str) -> None:
        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(FileExistsError):
                os.close(os.open(lock, os.O_CREAT | os.O_EXCL, _OUR_LOCK))
                return
            self._git.crew.check()
            time.sleep(_RETRY_SECONDS)
        cause = f"Another Git command is at work in {self._tree}."
        fix = f"Try again once it has ended. If none runs, remove {lock}."
        raise CommsError("DIRTY_TREE", cause, fix)

    def _start_draft(self) -> None:
        layout.remove(f"{self._draft}.lock")
        shutil.copy2(self._index, self._draft)  # Git trusts an entry by the index's own time

    def _check_ready(self) -> None:
        move = self._move
        self._start_draft()
        for name, found in zip(_UNDER_WAY, self._git.resolve(*_UNDER_WAY), strict=True):
            if found:
                raise _in_the_middle(self._tree, _UNDER_WAY[name])
        if os.path.isdir(f"{self._private}/rebase-apply"):
            raise _in_the_middle(self._tree, "git am")
        if self._git("ls-files", "--unmerged"):  # as `git stash pop` can leave them
            raise _in_the_middle(self._tree, "resolving conflicts")
        if self._git.ask("symbolic-ref", "--quiet", "HEAD") != move.ref:
            raise CommsError(
                "DIRTY_TREE", f"{self._tree} has just left {move.target}.", "Try again."
            )
        changed = self._git.differences(move.tip, move.commit)
        files = {each.path for each in changed if GITLINK not in (each.old_mode, each.mode)}
        if edited := sorted(files & self._edited()):
            cause = (
                f"The change touches {faults.some(edited)}, which you have edited in {self._tree}."
            )
            raise CommsError("DIRTY_TREE", cause, "Commit or stash those edits, then try again.")
        if blocking := self._in_the_way(changed):
            cause = f"The change would overwrite {faults.some(blocking)} in {self._tree}."
            raise CommsError("DIRTY_TREE", cause, "Move that out of the way, then try again.")

    def _edited(self) -> set[str]:
        """The tracked files that differ from HEAD, staged or not."""
        refresh = "-q", "--unmerged", "--ignore-submodules", "--refresh"
        self._git.run("update-index", *refresh, allowed=(0, 1))
        names = "--name-only", "-z", "--ignore-submodules"
        staged = self._git.words("diff-index", "--cached", *names, "HEAD")
        return {*staged, *self._git.words("diff-files", *names)}

    def _in_the_way(self, changed: Sequence[Difference]) -> list[str]:
        """Files that Git does not track. It would overwrite those of them that are ignored."""
        going = {each.path.casefold() for each in changed if each.mode == ABSENT}
        found = []
        for new in (each for each in changed if each.old_mode == ABSENT):
            if new.mode != GITLINK:
                found += self._files_at(new.path)
            folder = new.path
            while folder := os.path.dirname(folder):
                full = os.path.join(self._tree, folder)
                if os.path.islink(full) or os.path.isfile(full):
                    found.append(folder)
        return sorted({path for path in found if path.casefold() not in going})

    def _files_at(self, path: str) -> list[str]:
        full = os.path.join(self._tree, path)
        if os.path.isdir(full) and not os.path.islink(full):
            return [file for name in os.listdir(full) for file in self._files_at(f"{path}/{name}")]
        return [path] if os.path.lexists(full) else []

    def _undo(self) -> None:
        """Take back what a landing that was cut short did to the files and the index."""
        if not (written := layout.line(self._journal)):
            return
        note = json.loads(written)
        tip = note["tip"]
        commit = note["commit"]
        shell.end_strays(note["mark"])  # its Git may have outlived it
        (head,) = self._git.resolve("HEAD")
        if head and not self._git.contains(head, commit):
            self._start_draft()
            if head == tip:
                self._git("read-tree", "-m", "-i", commit, tip)
            self._put_back(self._git.differences(tip, commit), head, commit)
            os.replace(self._draft, self._index)
        layout.remove(self._journal)

    def _put_back(self, changed: Sequence[Difference], head: str, commit: str) -> None:
        edited = self._edited()
        differing = {each.path for each in self._git.differences(head, commit)}
        # The person may have committed some.
        changed = [each for each in changed if each.path in differing]
        for each in changed:
            untouched = each.old_mode != ABSENT and each.path not in edited
            if not untouched and self._is_ours(each, head, commit):
                os.unlink(full := os.path.join(self._tree, each.path))
                with contextlib.suppress(OSError):
                    os.removedirs(os.path.dirname(full))
        missing = set(self._git.words("ls-files", "--deleted", "-z"))
        if paths := [each.path for each in changed if each.path in missing]:
            self._git.words("checkout-index", "-u", "-z", "--stdin", given=paths)

    def _is_ours(self, changed: Difference, head: str, commit: str) -> bool:
        """Whether it holds the start, or the whole, of what a landing or its undoing writes."""
        full = os.path.join(self._tree, changed.path)
        if os.path.islink(full):
            held = os.fsencode(os.readlink(full))
        elif os.path.isfile(full):
            with open(full, "rb") as file:
                held = file.read()
        else:
            return False
        for version, mode in ((commit, changed.mode), (head, changed.old_mode)):
            if mode not in (ABSENT, GITLINK):
                whole = self._git.run("cat-file", "--filters", f"{version}:{changed.path}").output
                if whole.startswith(held):
                    return True
        return False


def _in_the_middle(tree: str, what: str) -> CommsError:
    cause = f"{tree} is in the middle of {what}."
    return CommsError("DIRTY_TREE", cause, "Finish or abort that, then try again.")
