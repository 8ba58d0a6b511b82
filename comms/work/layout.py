"""Where Git keeps things, read from the files that gitrepository-layout(5) describes.

Each working tree has a private Git folder, with its HEAD and index. All share a common one, with
the objects, branches and config. For the main checkout the two are the same.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterable, Iterator

from comms.protocol.errors import CommsError
from comms.system import folders
from comms.work.git import Crew, Git, Killed, joined

_RETRY_SECONDS = 0.02


def private(tree: str) -> str:
    entry = os.path.join(tree, ".git")
    if os.path.isdir(entry):
        return os.path.realpath(entry)
    return os.path.realpath(os.path.join(tree, line(entry).removeprefix("gitdir: ") or ".git"))


def common(tree: str) -> str:
    folder = private(tree)
    return os.path.realpath(os.path.join(folder, line(f"{folder}/commondir")))


def linked(shared: str) -> dict[str, str]:
    """The private folder of each linked worktree, with the tree that it belongs to."""
    found = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        for entry in os.scandir(f"{shared}/worktrees"):
            if back := line(f"{entry.path}/gitdir"):
                found[entry.path] = os.path.dirname(os.path.normpath(os.path.join(entry, back)))
    return found


def trees(origin: str) -> list[str]:
    """Every working tree of the repository."""
    shared = common(origin)
    found = [origin, *linked(shared).values()]
    if os.path.basename(shared) == ".git":
        found.append(os.path.dirname(shared))
    return list(dict.fromkeys(found))


def holder(git: Git, branch: str) -> str | None:
    """The working tree that has the branch checked out."""
    with alone(common(git.folder), git.crew):
        listed = git.words("worktree", "list", "--porcelain", "-z")
    tree = ""
    for word in listed:
        if word.startswith("worktree "):
            tree = word.removeprefix("worktree ")
        elif word == f"branch refs/heads/{branch}" and os.path.isdir(tree):
            # For a submodule's checkout, Git lists its Git folder.
            return git.folder if folders.same(tree, private(git.folder)) else tree
    return None


def line(path: str) -> str:
    """The first line of a small file, or nothing if there is no such file."""
    if not os.path.isfile(path):  # opening a FIFO would block
        return ""
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        return os.fsdecode(file.readline(1 << 16)).rstrip("\r\n")
    return ""


@contextlib.contextmanager
def alone(path: str, crew: Crew) -> Iterator[None]:
    """Take turns with other steps that name this path. The system ends a dead one's turn.

    Git reads every worktree's files when it adds or lists one, and fails on a half-made one. So
    the common folder is held for those commands.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while not _try_lock(descriptor):
            crew.check()
            time.sleep(_RETRY_SECONDS)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # a network file system may not lock folders
    return True


def working_in(places: Iterable[str]) -> list[str]:
    """The names of the processes whose working folder lies in any of these."""
    import psutil  # slow to import, and most steps never ask

    real = [os.path.realpath(place) for place in places]
    names = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            folder = process.cwd()
            if folder and any(folders.below(folder, place) for place in real):
                names.append(process.name())
    return names


def clear_locks(locks: Iterable[str], places: Iterable[str]) -> None:
    """Remove lock files that a killed Git left, unless a living one in `places` may hold them."""
    present = [lock for lock in locks if os.path.lexists(lock)]
    if present and "git" not in working_in(places):
        for lock in present:
            remove(lock)


def update_ref(git: Git, ref: str, new: str | None, old: str | None, why: str) -> None:
    """Move a shared ref if it is at `old`, where "" means absent and None any. No `new` deletes it.

    A note names Git's locks meanwhile. If the next update finds one, those locks were a dead Git's.
    """
    shared = common(git.folder)
    note = f"{shared}/comms-updating"
    locks = [f"{shared}/{name}.lock" for name in (ref, "packed-refs", "reftable/tables.list")]
    locks += [f"{private(git.folder)}/{name}.lock" for name in ("HEAD", "reftable/tables.list")]
    change = [ref, new] if new else ["-d", ref]
    if old is not None:
        change.append(old)
    with alone(shared, git.crew):
        clear_locks(line(note).split("\0")[:-1], trees(git.folder))
        with open(note, "wb") as file:
            file.write(joined(lock for lock in locks if not os.path.lexists(lock)))
        try:
            git("update-ref", "-m", f"comms: {why}", *change)
        except CommsError as error:
            if not isinstance(error, Killed):
                remove(note)
            raise
        remove(note)


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
