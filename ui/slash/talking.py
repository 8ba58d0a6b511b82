"""ask, send, reply and cancel."""

import asyncio

from comms.client.calls import Call
from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Receipt

from ..render import cards
from .context import HOW, Command, Context
from .words import Words


async def ask(context: Context, words: Words) -> CommsError | None:
    recipients = words.need(), *words.options.get("--also", ())
    return await _ask(context, [_draft(words, to=to) for to in recipients], words)


async def send(context: Context, words: Words) -> None:
    await _post(context, _draft(words, to=words.need()))


async def reply(context: Context, words: Words) -> CommsError | None:
    draft = _draft(words, respond_to=words.need())
    if "--wait" in words.options:
        return await _ask(context, [draft], words)
    if "--timeout" in words.options:
        raise words.misuse("--timeout goes with --wait.")
    await _post(context, draft)
    return None


async def cancel(context: Context, words: Words) -> None:
    message_id = words.need()
    words.end()
    await context.session.cancel(message_id)
    await context.say(f"Cancelled {message_id}.")


def _draft(words: Words, to: str | None = None, respond_to: str | None = None) -> Draft:
    return Draft(
        to=to,
        respond_to=respond_to,
        text=words.rest,
        subject=words.option("--subject"),
        refs=words.options.get("--ref", ()),
        corrects=words.option("--corrects"),
        quiet="--quiet" in words.options,
    )


async def _post(context: Context, draft: Draft) -> None:
    await _show_sent(context, draft, await context.session.post(draft))


async def _show_sent(context: Context, draft: Draft, receipt: Receipt) -> None:
    context.on_sent(draft, receipt)
    await context.surface.show(lambda width: cards.sent(draft.text, receipt, width))


async def _ask(context: Context, drafts: list[Draft], words: Words) -> CommsError | None:
    """An ask has failed only if none of it was stored."""
    session, typed = context.session, words.option("--timeout")
    timeout = limits.TIMEOUT_DEFAULT if typed is None else durations.parse(typed)
    echoes: dict[Call, asyncio.Task[None]] = {}

    def echo(call: Call) -> None:
        if call.receipt and call not in echoes:
            draft = next(draft for draft in drafts if draft.to == call.args.get("to"))
            echoes[call] = asyncio.create_task(_show_sent(context, draft, call.receipt))

    context.asking += 1
    try:
        results = await session.ask_many(drafts, timeout=timeout, admit=False, on_progress=echo)
    finally:
        context.asking -= 1
        await asyncio.gather(*echoes.values())
    replies = []
    for result in results:
        if result.error:
            result.error = context.worded(result.error)
        if result.reply:
            replies.append(result.reply.id)
            context.remember(result.reply)
            context.on_reply(result.reply)
    try:
        await context.surface.show(lambda width: cards.ask(results, width, HOW))
    except asyncio.CancelledError:
        await session.release(replies)
        raise
    await session.admit(replies)  # only now has the person seen them
    if any(result.state for result in results):
        return None
    return results[0].error


_SENDING = ("--subject TEXT", "--ref TEXT", "--corrects MESSAGE")
COMMANDS = {
    "ask": Command(
        ask,
        "PEER TEXT",
        "send, and wait for the reply",
        (*_SENDING, "--also PEER", "--timeout TIME"),
    ),
    "send": Command(send, "PEER TEXT", "send a message", (*_SENDING, "--quiet")),
    "reply": Command(
        reply, "HANDLE TEXT", "answer a message", (*_SENDING, "--wait", "--timeout TIME")
    ),
    "cancel": Command(cancel, "MESSAGE", "withdraw one that is still unread"),
}
