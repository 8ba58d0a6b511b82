"""setup and doctor."""

from __future__ import annotations

from argparse import Namespace

from comms.hosts.steps import HOSTS, setup_of
from comms.protocol.errors import CommsError
from comms.system.home import Home

from ..render import cards
from .run import PREFIX, Run
from .table import arg, command, flag


@command(
    "comms setup claude\ncomms setup claude --apply\ncomms setup claude --remove",
    arg("host", choices=list(HOSTS), help="the host to put comms into"),
    flag("--apply", "make the changes"),
    flag("--remove", "undo them"),
)
def setup(run: Run, args: Namespace) -> None:
    """Without a flag, it only shows what it would change."""
    name, acting = HOSTS[args.host], args.apply or args.remove
    steps = setup_of(args.host).plan(Home(), args.remove)
    for step in steps:
        if acting:
            try:
                step.do()
            except OSError as error:
                cause = f"{step.says}: {error.strerror or error}."
                raise CommsError("SETUP_FAILED", cause) from None
        if not run.json:
            run.out(cards.note(step.says, run.width, *(("ok", "✓") if acting else ("", "·"))))
    if not steps:
        ending = f"comms is {'not' if args.remove else 'already'} in {name}. Nothing changed."
    elif not acting:
        ending = f"Nothing changed yet. To do this: {PREFIX} setup {args.host} --apply"
    else:
        ending = f"comms is {'out of' if args.remove else 'in'} {name} from its next start."
    changes = [step.says for step in steps]
    result = {"host": args.host, "changes": changes, "applied": acting}
    run.result(result, cards.note(ending, run.width, "bold"))
    if args.apply and not args.remove:
        for finding in setup_of(args.host).check(Home()):
            if not finding.ok:
                run.hint(f"{finding.subject}: {finding.detail}. {finding.next_action}", "warn", "→")


@command("comms doctor")
def doctor(run: Run, args: Namespace) -> int:
    """It starts no broker and calls no model. It exits 1 if a check fails."""
    from .doctor import examine, lines

    findings = []
    for finding in examine(Home()):
        findings.append(finding)
        if not run.json:
            run.out(lines(finding, run.width))
    ok = all(finding.ok for finding in findings)
    run.result({"ok": ok, "checks": [vars(finding) for finding in findings]}, [])
    return 0 if ok else 1
