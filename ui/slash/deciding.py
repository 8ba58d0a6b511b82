"""approve, revoke, pause, resume and name."""

from ..render import lists
from ..screens import approving
from .context import PREFIX, Command, Context
from .words import Words


async def approve(context: Context, words: Words) -> None:
    peer = words.last()
    folder, scope, length = map(words.option, ("--folder", "--scope", "--for"))
    await approving.approve(context.session, context.say, peer, folder, scope, length)


async def revoke(context: Context, words: Words) -> None:
    peer, grant = words.last(), words.option("--grant")
    if grant is None:
        return await context.say(lists.revoked(await context.session.revoke(peer), PREFIX))
    if peer is not None:
        raise words.misuse("Revoke a peer or a grant, not both at once.")
    await context.session.end_grant(grant)
    await context.say(lists.GRANT_ENDED)


async def pause(context: Context, words: Words) -> None:
    await context.session.pause()
    await context.say(f"Paused. Mail waits until {PREFIX} resume.")


async def resume(context: Context, words: Words) -> None:
    await context.session.resume()
    await context.say("Resumed.")


async def name(context: Context, words: Words) -> None:
    await context.session.rename(words.last() or words.need())
    await context.say(f"This session is now {context.session.name}.")


COMMANDS = {
    "approve": Command(
        approve,
        "[PEER]",
        "answer requests, or pair with a peer",
        ("--folder DIR", "--scope NAME", "--for TIME"),
    ),
    "revoke": Command(revoke, "[PEER]", "end one contact, or all", ("--grant GRANT",)),
    "pause": Command(pause, "", "hold all mail to this session"),
    "resume": Command(resume, "", "let it in again"),
    "name": Command(name, "NAME", "label this session"),
}
