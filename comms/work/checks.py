"""Running the project's checks on one attempt, in its worker's worktree."""

from comms.protocol.work_records import Facts, Step
from comms.work import attempts, byproducts, shell, staging
from comms.work.shell import Shell
from comms.work.site import Site


def check(site: Site, step: Step) -> Facts:
    attempts.settle(site, step)
    (tip,) = site.origin.resolve(attempts.target_of(step.checkout))
    found = staging.unrecorded(site, step.worktree, tip)
    if found.status.head != step.commit or found.changed:
        detail = "Its worktree has changed since this attempt, so no check was run."
        return Facts(outcome="moved", code="STALE", detail=detail)
    commands = Shell(site, step)
    with byproducts.checking(site, found.status):
        passed = commands.run_all("check", step.checkout.checks)
    attempts.settle(site, step)
    if not passed:
        return shell.failed("The check", commands.commands)
    return Facts(outcome="done", commands=commands.commands)
