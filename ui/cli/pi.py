"""The command that Pi's extension starts."""

import asyncio
import os
import stat

from comms.commands.declaring import Args, command
from comms.protocol.errors import CommsError

from ..pi.child import serve
from .run import Invocation


@command("comms setup pi --apply")
def pi(run: Invocation, args: Args) -> None:
    """It speaks JSON lines on stdin and stdout, and is of no use by hand."""
    if stat.S_IFMT(os.fstat(0).st_mode) not in (stat.S_IFIFO, stat.S_IFSOCK):
        cause = "Pi's extension runs this command by itself."
        raise CommsError("USAGE", cause, "To put comms into Pi, run comms setup pi.")
    asyncio.run(serve("pi"))
