"""The task board at the command line."""

from __future__ import annotations

import os
from argparse import Namespace

from comms.protocol.errors import CommsError
from comms.protocol.task_records import STATES, Task
from comms.protocol.worker_records import EFFORTS

from ..render import cards, task_cards
from .command import arg, command, flag
from .run import PREFIX, Run
from .sending import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.workers import Workers
    from comms.protocol.worker_records import Worker

_CONTENT = ("description", "file", "criteria", "depends_on")
_MOVE = ("ID", ("note", "revision"))
# action: its words, and its options
_USAGE = {
    "add": ("TITLE", _CONTENT),
    "list": ("", ("state", "all", "search")),
    "show": ("ID", ()),
    "edit": ("ID", ("title", "revision", *_CONTENT)),
    "claim": _MOVE,
    "release": _MOVE,
    "run": (
        "ID [PROFILE]",
        ("worker", "wait", "cwd", "effort", "schema", "wait_approval", "revision"),
    ),
    "review": _MOVE,
    "accept": _MOVE,
    "cancel": _MOVE,
}
_OPTIONS = {option for _, options in _USAGE.values() for option in options}


@command(
    'comms task add "Fix the retry bug" --criteria "The tests pass"\n'
    'comms task add "Release it" --depends-on t-1\n'
    "comms task run t-1 coder --wait\n"
    "comms task accept t-1",
    arg("action", choices=list(_USAGE), nargs="?", default="list", metavar="ACTION"),
    arg("words", nargs="*", metavar="WORD", help="a title, or an ID such as t-1"),
    arg("--title", help="edit: a new title"),
    arg("--description", metavar="TEXT", help="add, edit: what to do; - reads stdin"),
    arg("--file", metavar="PATH", help="add, edit: the description, from a UTF-8 file"),
    arg("--criteria", action="append", metavar="TEXT", help="add, edit: one each; '' for none"),
    arg("--depends-on", action="append", metavar="ID", help="add, edit: one each; '' for none"),
    arg("--revision", type=int, metavar="N", help="fail if the task has changed since this"),
    arg("--note", metavar="TEXT", help="say why, in the task's history"),
    arg("--state", action="append", choices=STATES, metavar="S", help="list: only this state"),
    flag("--all", "list: finished tasks too"),
    arg("--search", metavar="WORDS", help="list: tasks that hold all these words"),
    arg("--worker", metavar="W", help="run: as a follow-up of this parked worker"),
    flag("--wait", "run: wait for the result"),
    arg("--cwd", metavar="DIR", help="run: the worker's folder (default: this one)"),
    arg("--effort", choices=EFFORTS, help="run: use that level's limits"),
    arg("--schema", metavar="FILE", help="run: a JSON Schema that the result must fit"),
    flag("--wait-approval", "run: with no person here, wait for comms approve"),
)
def task(run: Run, args: Namespace) -> int:
    """ACTION is one of:
    add TITLE, list, show ID, edit ID
    claim ID, release ID    take a task; give it back, or send it back from review
    run ID PROFILE          hand it to a worker
    review ID               say that it is ready to be looked at
    accept ID, cancel ID    only accept completes a task"""
    _check_usage(args)
    who = {"human": run.human, "piped": not run.on_screen}
    if args.action == "list":
        _list(run, args, who)
    elif args.action == "show":
        shown = Task.load(run.call("task", task=args.words[0], **who))
        run.result(shown, task_cards.card(shown, run.width))
    elif args.action == "run":
        return _attempt(run, args, who)
    else:
        _change(run, args, who)
    return 0


def _check_usage(args: Namespace) -> None:
    words, options = _USAGE[args.action]
    usage = f"Type: {PREFIX} task {args.action} {words}".rstrip()
    most = len(words.split())
    if not min(most, 1) <= len(args.words) <= most:
        cause = "Something is missing." if not args.words else "There are too many words."
        raise CommsError("USAGE", cause, usage + " (in quotes)" * (args.action == "add"))
    for name in sorted(_OPTIONS - set(options)):
        if (value := getattr(args, name)) is not None and value is not False:
            cause = f"--{name.replace('_', '-')} does not go with task {args.action}."
            raise CommsError("USAGE", cause, f"Run {PREFIX} task --help.")


def _list(run: Run, args: Namespace, who: dict[str, bool]) -> None:
    query = {"states": args.state or (STATES if args.all else []), "search": args.search or ""}
    tasks, page = [], 0
    while page is not None:
        listed = run.call("tasks", **query, **who, page=page)
        tasks += [Task.load(each) for each in listed["tasks"]]
        page = listed["next_page"]
    nothing = "Nothing matches." if args.state or args.search else task_cards.EMPTY
    run.result(
        {"tasks": tasks}, task_cards.lines(tasks, run.width) or cards.note(nothing, run.width)
    )


def _change(run: Run, args: Namespace, who: dict[str, bool]) -> None:
    described = (args.description, args.file) != (None, None)
    fields = {
        "title": args.title,
        "title" if args.action == "add" else "task": args.words[0],
        "description": read_text(args.description, args.file) if described else None,
        "criteria": args.criteria and list(filter(None, args.criteria)),
        "depends_on": args.depends_on and " ".join(args.depends_on).replace(",", " ").split(),
        "revision": args.revision,
        "note": args.note or "",
    }
    key = os.urandom(8).hex()
    changed = Task.load(run.call("task_change", key=key, action=args.action, **fields, **who))
    run.done(changed, task_cards.changed(changed))
    if changed.withheld and args.action == "claim":
        run.hint("Its text is withheld until contact with its author is approved.", "warn", "!")


def _attempt(run: Run, args: Namespace, who: dict[str, bool]) -> int:
    from comms.client.tasks import Tasks

    from .worker_input import json_file
    from .worker_output import report

    task_id, profile = args.words[0], next(iter(args.words[1:]), None)
    cwd = args.cwd or ("." if profile else None)
    options = {
        "worker": args.worker,
        "revision": args.revision,
        "schema": args.schema and json_file(args.schema),
        "cwd": cwd and os.path.abspath(os.path.expanduser(cwd)),
        "effort": args.effort,
        "wait_approval": args.wait_approval,
    }

    async def start(workers: Workers) -> list[Worker]:
        tasks = Tasks(workers.session, **who)
        return [await tasks.run(task_id, profile, wait=args.wait, admit=False, **options)]

    status = report(run, start)
    if args.wait and not status and not run.json:
        run.hint(f"{task_id} is in review. If the result will do: {PREFIX} task accept {task_id}")
    return status
