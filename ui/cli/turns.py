"""wait."""

from __future__ import annotations

from comms.commands.declaring import Args, arg, command, flag
from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.turns import WaitIdle

from .run import Invocation
from .waiting import Progress


@command(
    'comms send builder "Fix the tests." && comms wait builder --idle && make test',
    arg("peer", metavar="PEER", complete="known", help="an agent's exact name or ID"),
    flag("--idle", "until its turn ends, which is also the default"),
    arg(
        "--timeout",
        type=durations.parse,
        default=limits.IDLE_TIMEOUT_DEFAULT,
        metavar="TIME",
        help="give up after this long, up to 24h (default: 1h)",
    ),
)
def wait(run: Invocation, args: Args) -> None:
    """It returns at once if the peer is idle,
    unless mail from you is about to wake it."""
    limits.check_timeout(args.timeout)
    client, progress = run.connect(), Progress(run)
    # The answer holds nothing of the peer's but its name, so a person may pipe it.
    request = WaitIdle(peer=args.peer, timeout=args.timeout, human=run.human)
    call = client.calls.start(request)
    try:
        while not call.done:
            client.pump(progress.show(f"Waiting for {args.peer} to end its turn", args.timeout))
        progress.end()
    except KeyboardInterrupt:
        run.interrupted()
        raise CommsError("INTERRUPTED", "Stopped waiting.", "The peer was not disturbed.") from None
    finally:
        progress.clear()
    idle = request.read(call.result())
    run.done(idle, f"{idle.peer.name} {'is idle' if idle.already else 'has ended its turn'}.")
