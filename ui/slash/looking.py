"""peers, inspect, requests and status."""

import re

from comms.protocol.records import Who

from ..render import lists
from ..screens.browser import Browser
from ..screens.inspector import ViewPage
from .context import PREFIX, Command, Context
from .words import Words


async def peers(context: Context, words: Words) -> None:
    session, limit = context.session, words.option("--limit") or str(lists.PEER_ROWS)
    if not re.fullmatch(r"[1-9][0-9]{0,14}", limit):
        raise words.misuse(f"--limit takes a number of rows, not {limit[:40]!r}.")
    found = await session.peers(known="--known" in words.options, human=context.human)
    me = Who(id=session.id, name=session.name)
    await context.surface.show(lambda width: lists.peers(me, found, width, int(limit)))


async def inspect(context: Context, words: Words) -> None:
    wanted, search = words.last(), words.option("--search")
    if search is not None and wanted:  # the words of a search need no quotes
        wanted, search = None, f"{search} {wanted}"
    page = ViewPage(
        PREFIX,
        id=wanted,
        peer=words.option("--peer"),
        search=search,
        requests=words.options.get("--request", ()),
        waiting="--waiting" in words.options,
        held="--held" in words.options,
    )
    await context.surface.browse(Browser([page]))


async def requests(context: Context, words: Words) -> None:
    waiting = await context.session.requests(human=context.human)
    grants = (await context.session.status()).grants
    await context.surface.show(lambda width: lists.requests(waiting, grants, width, PREFIX))


async def status(context: Context, words: Words) -> None:
    record = await context.session.status()
    await context.surface.show(lambda width: lists.status(record, width, PREFIX))


COMMANDS = {
    "peers": Command(peers, "", "who is here", ("--known", "--limit N")),
    "inspect": Command(
        inspect,
        "[ID]",
        "look through mail, read-only",
        ("--peer PEER", "--search WORDS", "--request MESSAGE", "--waiting", "--held"),
    ),
    "requests": Command(requests, "", "what waits for approval"),
    "status": Command(status, "", "this session and the broker"),
}
