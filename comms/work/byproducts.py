"""Telling what checks leave in a worktree from what its worker made there."""

import os

from comms.protocol.work_records import Step
from comms.work.git import literal
from comms.work.site import Site, Stamps, Status


def before_checks(site: Site, status: Status) -> None:
    site.write("checking", {"work": list(site.work(status)), "all": list(status.paths)})


def after_checks(site: Site, step: Step) -> None:
    """New files become byproducts. Tracked ones are put back, so the attempt stays its commit.

    The patch is saved first, since a person may have been editing there meanwhile.
    """
    if not (before := site.read("checking")):
        return
    paths = site.status().paths
    earlier = set(before["all"])
    tracked = [
        path
        for path, kind in paths.items()
        if kind in ("changed", "deleted") and path not in earlier
    ]
    if tracked:
        patch = site.git.run("diff-files", "--patch", "--binary", "--", *literal(tracked)).output
        os.makedirs(f"{step.folder}/logs", 0o700, exist_ok=True)
        with open(f"{step.folder}/logs/undone-after-checks.patch", "ab") as file:
            file.write(patch)
        site.git.words("checkout-index", "--force", "-u", "-z", "--stdin", given=tracked)
    byproducts: Stamps = site.read("byproducts") or {}
    for path in paths.keys() - {*before["work"], *tracked}:
        byproducts[path] = site.stamp(path)
    if byproducts:
        site.write("byproducts", byproducts)
    site.drop("checking")
