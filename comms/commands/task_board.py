"""The actions of `task` that keep the board: each is one call to the broker."""

from __future__ import annotations

from types import SimpleNamespace

from comms.client.tasks import Tasks
from comms.commands.declaring import Args, arg, command, flag
from comms.commands.files import read_batch, read_text
from comms.commands.front import Front
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.sessions import ListPeers
from comms.protocol.operations.tasks import ListTasks
from comms.protocol.task_records import STATES, VERDICTS, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any, TypeVar

    T = TypeVar("T")

_LISTED = 50
TASK = arg("task", metavar="TASK", help="its ID, such as t-1")
REVISION = arg("--revision", type=int, metavar="N", help="fail if the task has changed since this")
_NOTE = (
    arg("text", metavar="NOTE", nargs="?", stdin=True, rest="words", help="why, for its history"),
    arg("--note", metavar="TEXT", fills="text", help="a note for its history"),
)
FILE = arg("--file", metavar="PATH", fills="text", read=read_text, help="read the text from a file")
_CONTENT = (
    arg("--description", metavar="TEXT", stdin=True, help="what to do, or - for stdin"),
    arg(
        "--file",
        metavar="PATH",
        fills="description",
        read=read_text,
        help="read the text from a file",
    ),
    arg("--criteria", action="append", metavar="TEXT", help="what must hold; '' for none"),
    arg("--depends-on", action="append", metavar="TASK", help="a task to wait for; '' for none"),
)


def board(front: Front) -> Tasks:
    """For the calls that are plain requests. A front serves as their link, with no event loop."""
    caller: Any = SimpleNamespace(link=front)
    return Tasks(caller, front.human, front.piped)


async def on_board(front: Front, work: Callable[[Tasks], Awaitable[T]], cards: bool = False) -> T:
    """For the calls that wait, show cards or run Git."""
    return await front.with_session(
        lambda session: work(Tasks(session, front.human, front.piped)), cards
    )


async def _move(front: Front, args: Args, action: str, **fields: Any) -> Task:
    task = await board(front).change(
        action, args.task, revision=args.revision, note=args.text, **fields
    )
    await front.done(task, standing(task))
    return task


def standing(task: Task) -> str:
    """What a change has led to."""
    state: str = "in review" if task.state == "review" else task.state
    if task.verdict == "approve":
        state += ", approved"
    if task.assignee and task.state == "claimed":
        state += f" by {task.assignee.name}"
    if task.assignee and task.state == "blocked":
        state += f", and assigned to {task.assignee.name}"
    return f"{task.id} is {state} (revision {task.revision})."


def _content(args: Args) -> dict[str, Any]:
    fields = {"title": args.title, "description": args.description}
    if args.criteria is not None:
        fields["criteria"] = [criterion for criterion in args.criteria if criterion]
    if args.depends_on is not None:
        fields["depends_on"] = " ".join(args.depends_on).replace(",", " ").split()
    return fields


@command(
    'comms task add "Fix the retry bug" --criteria "The tests pass"\n'
    'comms task add "Document it" --depends-on t-1\n'
    "comms task add --batch plan.jsonl",
    arg("title", metavar="TITLE", without="batch", rest="words", help="one line"),
    *_CONTENT,
    arg(
        "--batch",
        metavar="FILE",
        read=read_batch,
        without="description file criteria depends_on",
        help="JSON objects with title, name, description, criteria and depends_on",
    ),
)
async def add(front: Front, args: Args) -> None:
    """A batch is added whole or not at all. In it, depends_on may give another item's name."""
    if args.batch is None:
        task = await board(front).change("add", **_content(args))
        return await front.done(task, standing(task))
    added = await board(front).add_many(args.batch)
    await front.views.tasks(added, Hint(""))


@command(
    'comms task edit t-1 --criteria "The tests pass" --revision 2',
    TASK,
    arg("title", metavar="TITLE", nargs="?", rest="words", help="a new title"),
    arg("--title", dest="new_title", metavar="TEXT", fills="title", help="the same as TITLE"),
    *_CONTENT,
    REVISION,
)
async def edit(front: Front, args: Args) -> None:
    """What you give replaces what it had."""
    task = await board(front).change("edit", args.task, revision=args.revision, **_content(args))
    await front.done(task, standing(task))


@command(
    "comms task list\ncomms task list --state review",
    arg("words", metavar="WORDS", nargs="?", rest="words", help="only tasks with all these words"),
    arg("--search", metavar="WORDS", fills="words", help="the same as WORDS"),
    arg("--state", action="append", choices=STATES, metavar="STATE", help=", ".join(STATES)),
    flag("--all", "finished tasks too", without="state"),
    flag("--everywhere", "those of other repositories too"),
    arg("--limit", type=int, metavar="N", help=f"0 for all (default: {_LISTED}, all with --json)"),
)
async def list_(front: Front, args: Args) -> None:
    limit = args.limit
    if limit is None:
        limit = 0 if front.json else _LISTED
    if limit < 0:
        raise CommsError("USAGE", "The limit cannot be negative.", "Give a number, or 0 for all.")
    front.only_looks()
    query = ListTasks(
        states=args.state or (STATES if args.all else ()),
        search=args.words or "",
        everywhere=args.everywhere,
        brief=not front.json,
        cwd=front.calls.cwd,
        human=front.human,
        piped=front.piped,
    )
    listed = await front.request(query)
    tasks = listed.tasks
    counts = listed.counts or {}
    while listed.next_page is not None and not 0 < limit < len(tasks):
        query.page = listed.next_page
        listed = await front.request(query)
        tasks += listed.tasks
    nothing = Hint("No tasks here. Add one with: {}", Do("task add", "TITLE"))
    if args.state or args.words:
        nothing = Hint("Nothing matches.")
    elif counts:
        nothing = Hint("Every task is finished. To see them: {}", Do("task list", all=True))
    await front.views.tasks(tasks[: limit or None], nothing)
    if counts:
        await front.views.totals(counts)
    if 0 < limit < len(tasks):
        said = f"These are the first {limit}. For all: {{}}"
        await front.hint(Hint(said, Do("task list", limit="0")))
    elif not (tasks or args.everywhere or front.json) and await board(front).all(
        query.states, search=query.search, everywhere=True, brief=True, limit=1
    ):
        await front.hint(Hint("There are some elsewhere: {}", Do("task list", everywhere=True)))


@command(
    "comms task show t-1\ncomms task show t-1 --markdown > pull-request.md",
    TASK,
    flag("--markdown", "as the body of a pull request", without="json", shell=True),
)
async def show(front: Front, args: Args) -> None:
    front.only_looks()
    task = await board(front).get(args.task)
    if task.withheld and args.markdown:
        cause = f"{task.id} is by a session that is not your contact, so no pipe gets its text."
        writer = task.creator.id if task.creator and front.human else "ID"
        again = Do("task show", task.id, markdown=True, session=writer)
        raise CommsError(
            "HUMAN_REQUIRED", cause, Hint("A person exports it as that session: {}", again)
        )
    if task.branch:  # Git has to say whether a person has changed it
        task = await on_board(front, lambda tasks: tasks.show(args.task))
    await front.views.task(task, args.markdown)


@command("comms task claim t-1", TASK, *_NOTE, REVISION)
async def claim(front: Front, args: Args) -> None:
    """Of several who claim it at once, one gets it."""
    if (await _move(front, args, "claim")).withheld:
        await front.hint("Its text is withheld until contact with its author is approved.", True)


@command(
    "comms task assign t-1 builder",
    TASK,
    arg("to", metavar="PEER", help="a session's exact name or ID"),
    *_NOTE,
    REVISION,
)
async def assign(front: Front, args: Args) -> None:
    """That session is told."""
    assignee = (await _move(front, args, "assign", to=args.to)).assignee
    if not assignee or front.json:
        return
    for peer in (await front.request(ListPeers())).peers:
        if peer.id == assignee.id and not peer.approved:
            said = "{} is not your contact, so it gets only the ID and is not woken."
            said += " To tell it more: {}"
            await front.hint(Hint(said, assignee.name, Do("send", assignee.id, "TEXT")), warn=True)


@command("comms task release t-1", TASK, *_NOTE, REVISION)
async def release(front: Front, args: Args) -> None:
    await _move(front, args, "release")


@command("comms task review t-1", TASK, *_NOTE, REVISION)
async def review(front: Front, args: Args) -> None:
    await _move(front, args, "review")


@command("comms task cancel t-1", TASK, *_NOTE, REVISION)
async def cancel(front: Front, args: Args) -> None:
    """A worker that is running it is stopped."""
    await _move(front, args, "cancel")


@command(
    'comms task verdict t-1 changes "It has no test."',
    TASK,
    arg("verdict", choices=VERDICTS, metavar="|".join(VERDICTS), help="what you found"),
    *_NOTE,
    FILE,
    REVISION,
)
async def verdict(front: Front, args: Args) -> None:
    """A verdict starts nothing, and completes nothing."""
    await _move(front, args, "verdict", verdict=args.verdict)


@command(
    'comms task comment t-1 "See the earlier fix."',
    TASK,
    arg("text", metavar="TEXT", stdin=True, rest="words", help="the comment, or - for stdin"),
    _NOTE[1],
    FILE,
)
async def comment(front: Front, args: Args) -> None:
    task = await board(front).change("comment", args.task, note=args.text)
    await front.done(task, f"Commented on {task.id}.")
