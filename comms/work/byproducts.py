"""Telling what checks leave in a worktree from what its worker made there."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from comms.protocol.work_records import Step
from comms.work.git import literal
from comms.work.site import Site, Stamps, Status

_PULSE_SECONDS = 2.0


@contextlib.contextmanager
def checking(site: Site, status: Status) -> Iterator[None]:
    """The note's time says when the checks ended. It is kept a little ahead, in case of a kill.

    If they are cut short, the next step may come days later, after a person has worked there.
    """
    site.write("checking", {"work": list(site.work(status)), "all": list(status.paths)})
    over = threading.Event()

    def keep_ahead() -> None:
        with contextlib.suppress(OSError):
            while not over.is_set():
                ahead = time.time() + 2 * _PULSE_SECONDS
                os.utime(_note(site), (ahead, ahead))
                over.wait(_PULSE_SECONDS)

    pulse = threading.Thread(target=keep_ahead, daemon=True)
    pulse.start()
    try:
        yield
    finally:
        over.set()
        pulse.join()
        os.utime(_note(site))


def after_checks(site: Site, step: Step) -> None:
    """New files become byproducts. Tracked ones are put back, so the attempt stays its commit."""
    if not (before := site.read("checking")):
        return
    ended = os.stat(_note(site)).st_mtime_ns
    status = site.status()
    paths = {path: kind for path, kind in status.paths.items() if _changed_at(site, path) <= ended}
    earlier = set(before["all"])
    tracked = [
        path
        for path, kind in paths.items()
        if kind in ("changed", "deleted") and path not in earlier
    ]
    byproducts: Stamps = site.read("byproducts") or {}
    for path in paths.keys() - {*before["work"], *tracked}:
        byproducts[path] = site.stamp(path)
    if byproducts:
        site.write("byproducts", byproducts)
    if tracked:
        _put_back(site, step, status, tracked)
    site.drop("checking")


def _put_back(site: Site, step: Step, status: Status, tracked: list[str]) -> None:
    """The patch is saved first, since a person may have been editing there during the checks."""
    patch = site.git.run("diff-files", "--patch", "--binary", "--", *literal(tracked)).output
    os.makedirs(f"{step.folder}/logs", 0o700, exist_ok=True)
    with open(f"{step.folder}/logs/undone-after-checks.patch", "ab") as file:
        file.write(patch)
    others = {path: status.paths[path] for path in status.paths.keys() - set(tracked)}
    # This counts as part of the checks, or a file that it leaves half written would be a person's.
    with checking(site, status._replace(paths=others)):
        site.git.words("checkout-index", "--force", "-u", "-z", "--stdin", given=tracked)


def _note(site: Site) -> str:
    return f"{site.notes}/checking"


def _changed_at(site: Site, path: str) -> int:
    """Not its mtime, which a file that is moved in brings along."""
    try:
        return os.lstat(os.path.join(site.path, path)).st_ctime_ns
    except (FileNotFoundError, NotADirectoryError):
        return 0
