"""todo and answer: what needs a person, from any terminal."""

from __future__ import annotations

from comms.commands.declaring import Args, arg, command, flag
from comms.commands.files import read_text
from comms.commands.front import Front
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.todo import AnswerWorker, ListTodo, MarkTodo, TodoList

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.session import Session


@command(
    "comms todo\ncomms todo --wait --timeout 8h",
    flag("--wait", "until there is an item that you have not seen"),
    arg("--timeout", type=durations.parse, metavar="TIME", needs="wait", help="then give up"),
    arg(
        "--dismiss",
        metavar="ID",
        action="append",
        without="wait",
        help="take that item off the list until there is news of it",
    ),
)
async def todo(front: Front, args: Args) -> None:
    """A person at a terminal sees the whole home.
    Pipes, --json and agents see their own scope, without what is withheld."""
    front.only_looks()
    if args.dismiss:
        return await _dismiss(front, args.dismiss)
    for_eyes = front.human and not front.piped
    request = ListTodo(wait=args.wait, human=for_eyes)
    if args.wait:
        front.progress("Waiting until something new needs you.")
        listed = await front.with_session(lambda session: _wait(session, request, args.timeout))
    else:
        listed = await front.request(request)
    await front.views.todo(listed.items)
    news = [item.key for item in listed.items if not item.seen]
    if for_eyes and news:
        await front.request(MarkTodo(keys=news, mark="seen", human=True))


async def _wait(session: Session, request: ListTodo, timeout: float | None) -> TodoList:
    import asyncio

    if timeout is not None and timeout <= 0:
        raise CommsError("BAD_INPUT", "The timeout must be more than 0.", "Leave it out for none.")
    try:
        async with asyncio.timeout(timeout):
            return await session.link.request(request)
    except TimeoutError:
        cause = f"Nothing new needed a person within {durations.in_prose(timeout or 0)}."
        raise CommsError("TIMEOUT", cause, "Wait again.") from None


async def _dismiss(front: Front, ids: list[str]) -> None:
    items = (await front.request(ListTodo(human=front.human))).items
    for unknown in sorted(set(ids) - {item.id for item in items}):
        cause = f"No item has the ID {unknown[:40]!r}."
        raise CommsError("NOT_FOUND", cause, Hint("Run {} to see them.", Do("todo")))
    keys = [item.key for item in items if item.id in ids]
    await front.request(MarkTodo(keys=keys, mark="dismissed", human=front.human))
    await front.done({"dismissed": ids}, f"Dismissed {', '.join(ids)}.")


@command(
    'comms answer h-w9p1 "Keep it in memory."',
    arg("question", metavar="ID", help="the question's, or its worker's or task's"),
    arg("text", metavar="TEXT", stdin=True, rest="message", help="the answer, or - for stdin"),
    arg("--file", metavar="PATH", fills="text", read=read_text, help="read that from a file"),
)
async def answer(front: Front, args: Args) -> None:
    """It needs a person, and goes in the name of the session that the worker asked."""
    front.only_looks()
    request = AnswerWorker(
        id=front.calls.new_id(), question=args.question, text=args.text, human=front.human
    )
    receipt = await front.request(request)
    await front.done(receipt, f"Your answer is stored for {receipt.to.name}.")
