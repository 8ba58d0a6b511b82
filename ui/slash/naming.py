"""continue, topic and forget."""

from .context import Command, Context
from .words import Words


async def continue_(context: Context, words: Words) -> None:
    session = context.session
    if await session.continue_as(words.last() or words.need()):
        await context.say(f"This session continues {session.name} ({session.id}).")
    else:
        await context.say("Nothing has changed.")


async def topic(context: Context, words: Words) -> None:
    text = " ".join(words.rest.split())
    await context.session.describe(topic=text)
    await context.say(f"Topic: {text}" if text else "The topic is cleared.")


async def forget(context: Context, words: Words) -> None:
    peer = await context.session.forget(words.last() or words.need(), human=context.human)
    await context.say(f"Forgot {peer.name} ({peer.id}). Its mail and contacts are kept.")


COMMANDS = {
    "continue": Command(continue_, "SESSION", "take over an offline session and its mail"),
    "topic": Command(topic, "[TEXT]", "say what this session is doing"),
    "forget": Command(forget, "SESSION", "take an offline session off the lists"),
}
