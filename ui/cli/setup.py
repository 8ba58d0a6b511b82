"""setup and doctor."""

from __future__ import annotations

from argparse import Namespace

from comms.errors import CommsError
from comms.home import Home
from comms.hosts.steps import HOSTS, setup_of

from .. import cards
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
