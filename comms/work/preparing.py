"""Making a worktree ready to work in."""

from comms.protocol.errors import CommsError
from comms.protocol.work_records import Facts, Step, Worktree
from comms.work import attempts, includes, layout, merging, shell, staging
from comms.work.shell import Shell
from comms.work.site import Site


def prepare(site: Site, step: Step) -> Facts:
    if site.whole:
        attempts.settle(site, step)
        if not staging.merged_in(site):
            attempts.record(site, step)  # so that the worker goes on from what a person added
        return Facts(outcome="done")
    worktree = step.worktree
    branch = f"refs/heads/{worktree.branch}"
    target = f"refs/heads/{step.checkout.target}"
    tip, target_tip = site.origin.resolve(branch, target)
    commit = tip or _resumed_at(site, worktree, target_tip)
    if step.checkout.target and not target_tip and worktree.origin == step.checkout.origin:
        _make_target(site, target, worktree.base)
    commands = Shell(site, step)
    try:
        if not set_up(site, commands, commit):
            return shell.failed("Set-up", commands.commands)
        if step.checkout.setup or step.checkout.included:
            left = staging.fresh_status(site, site.git).paths
            site.write("byproducts", {path: site.stamp(path) for path in left})
        if not tip:
            attempts.move_branch(site, branch, commit, None)
        site.drop("unfinished")
    finally:
        if not site.whole:
            site.destroy()
    return Facts(outcome="done", commands=commands.commands)


def set_up(site: Site, commands: Shell, commit: str) -> bool:
    """Make the worktree, copy the included files, and run set-up. Whether that passed."""
    site.make(commit)
    includes.copy(site.checkout.included, site.checkout.origin, site.path)
    return commands.run_all("setup", site.checkout.setup)


def _resumed_at(site: Site, worktree: Worktree, target_tip: str | None) -> str:
    """With no branch. Work that goes on from what has landed would conflict with its own copy."""
    if worktree.head is None or worktree.head == worktree.base:
        return worktree.base
    base = site.base_of(worktree, [worktree.head])
    if target_tip and merging.is_merged(site.origin, base, worktree.head, target_tip):
        return target_tip
    return worktree.head


def _make_target(site: Site, target: str, base: str) -> None:
    """Of several workers that start at once, one makes it."""
    try:
        layout.update_ref(site.origin, target, base, "", "a new target")
    except CommsError:
        if site.origin.resolve(target) == [None]:
            raise
