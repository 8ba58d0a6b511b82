"""`comms task`: its arguments, and the actions that take one call to the broker."""

from __future__ import annotations

import os
from argparse import Namespace

from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations.sessions import ListPeers
from comms.protocol.operations.tasks import ChangeTask, GetTask, ListTasks
from comms.protocol.records import Who
from comms.protocol.task_records import STATES, VERDICTS, Task
from comms.protocol.worker_records import EFFORTS

from ..render import cards, task_cards
from .command import arg, command, flag
from .run import PREFIX, Run
from .sending import read_text

_LISTED = 50
_CONTENT = ("description", "file", "criteria", "depends_on")
_MOVE = ("note", "revision")
_SPAWN = ("cwd", "effort", "model", "worktree", "schema", "wait_approval")
# action: its words, and its options
_USAGE = {
    "add": ("TITLE", _CONTENT),
    "list": ("", ("state", "all", "search", "limit", "everywhere")),
    "show": ("ID", ()),
    "edit": ("ID", ("title", "revision", *_CONTENT)),
    "claim": ("ID", _MOVE),
    "assign": ("ID PEER", _MOVE),
    "release": ("ID", _MOVE),
    "comment": ("ID [TEXT]", ("file", "note")),
    "run": ("ID [PROFILE]", ("worker", "wait", "revision", *_SPAWN)),
    "unschedule": ("[ID]...", ()),
    "wait": ("[ID]...", ("timeout",)),
    "diff": ("ID", ("stat", "attempt")),
    "review": ("ID", _MOVE),
    "verdict": ("ID approve|changes [TEXT]", ("file", *_MOVE)),
    "accept": ("ID", ("merge", *_MOVE)),
    "cancel": ("ID", _MOVE),
}
_READY = ("PROFILE [ID]...", ("ready", *_SPAWN))
_OPTIONS = {option for _, options in (*_USAGE.values(), _READY) for option in options}


def _kind_of_word(before: list[str]) -> str:
    """What Tab offers after the action and these words."""
    action, *words = before or ["list"]
    if action in ("wait", "unschedule") or (action not in ("add", "list") and not words):
        return "task"
    return {"run": "profile", "assign": "peer"}.get(action, "text")


@command(
    'comms task add "Fix the retry bug" --criteria "The tests pass"\n'
    'comms task add "Document it" --depends-on t-1\n'
    "comms task run --ready claude-writer --worktree\n"
    "comms task wait t-1; comms task diff t-1; comms task accept t-1 --merge",
    arg("action", choices=list(_USAGE), nargs="?", default="list", metavar="ACTION"),
    arg("words", nargs="*", metavar="WORD", complete=_kind_of_word, help="a title, or an ID: t-1"),
    arg("--title", metavar="TEXT", help="edit: a new title"),
    arg("--description", metavar="TEXT", help="add, edit: what to do; - reads stdin"),
    arg("--file", metavar="PATH", help="the description or the comment, from a UTF-8 file"),
    arg("--criteria", action="append", metavar="TEXT", help="add, edit: one each; '' for none"),
    arg("--depends-on", action="append", metavar="TASK", help="add, edit: one each; '' for none"),
    arg("--revision", type=int, metavar="N", help="fail if the task has changed since this"),
    arg("--note", metavar="TEXT", help="say why, in the task's history"),
    arg("--state", action="append", choices=STATES, metavar="S", help="list: only this state"),
    flag("--all", "list: finished tasks too"),
    flag("--everywhere", "list: those of other repositories too"),
    arg("--search", metavar="TEXT", help="list: tasks that hold all these words"),
    arg("--limit", type=int, metavar="N", help=f"list: {_LISTED}, or all with --json; 0 for all"),
    flag("--ready", "run: every open task, each once it is ready, under one card"),
    flag("--worktree", "run: give the worker a Git worktree and branch of its own"),
    arg("--worker", metavar="W", help="run: as a follow-up of this parked worker"),
    flag("--wait", "run: wait for the result"),
    arg("--cwd", metavar="DIR", help="run: the worker's folder (default: this one)"),
    arg("--effort", choices=EFFORTS, help="run: use that level's limits"),
    arg("--model", metavar="NAME", help="run: a model that the profile allows"),
    arg("--schema", metavar="FILE", help="run: a JSON Schema that the result must fit"),
    flag("--wait-approval", "run: with no person here, wait for comms approve"),
    arg("--timeout", type=durations.parse, metavar="TIME", help="wait: give up after this long"),
    flag("--stat", "diff: only the files, and how much each changes"),
    arg("--attempt", type=int, metavar="N", help="diff: of its nth attempt"),
    flag("--merge", "accept: merge its branch first, or else change nothing"),
)
def task(run: Run, args: Namespace) -> int:
    """ACTION is one of:
    add TITLE, list, show ID, edit ID, comment ID TEXT
    claim ID, assign ID PEER    take a task, or give it to a session
    release ID                  give it back, or send it back from review
    run ID PROFILE              hand it to a worker
    run --ready PROFILE         hand each to a worker as it unblocks; unschedule ends that
    wait [ID]...                until one of them needs a person
    diff ID                     the change that its worker made
    review ID                   say that it is ready to be looked at
    verdict ID approve|changes  say what you found
    accept ID, cancel ID        only accept completes a task"""
    _check_usage(args)
    if args.action in ("run", "unschedule", "wait", "diff") or args.merge:
        from . import task_work

        return task_work.perform(run, args)
    if args.action == "list":
        _list(run, args)
    elif args.action == "show":
        request = GetTask(task=args.words[0], human=run.human, piped=not run.on_screen)
        shown = run.request(request)
        run.result(shown, task_cards.card(shown, run.width))
    else:
        _change(run, args)
    return 0


def _check_usage(args: Namespace) -> None:
    action, (words, options) = args.action, _USAGE[args.action]
    if action == "run" and args.ready:
        action, (words, options) = "run --ready", _READY
    usage = f"Type: {PREFIX} task {action} {words}".rstrip()
    if "TITLE" in words or "TEXT" in words:
        usage += " (in quotes)"
    if len(args.words) < sum(not word.startswith("[") for word in words.split()):
        raise CommsError("USAGE", "Something is missing.", usage)
    if len(args.words) > len(words.split()) and not words.endswith("..."):
        raise CommsError("USAGE", "There are too many words.", usage)
    if action == "verdict" and args.words[1] not in VERDICTS:
        raise CommsError("USAGE", f"{args.words[1][:40]!r} is not a verdict.", usage)
    for name in sorted(_OPTIONS - set(options)):
        value = getattr(args, name)
        if value is not None and value is not False:
            cause = f"--{name.replace('_', '-')} does not go with task {action}."
            raise CommsError("USAGE", cause, f"Run {PREFIX} task --help.")
    if args.limit is not None and args.limit < 0:
        raise CommsError("USAGE", "--limit cannot be negative.", "Give a number, or 0 for all.")


def _list(run: Run, args: Namespace) -> None:
    limit = args.limit
    if limit is None and not run.json:
        limit = _LISTED
    query = ListTasks(
        states=args.state or (STATES if args.all else ()),
        search=args.search or "",
        everywhere=args.everywhere,
        brief=not run.json,
        cwd=run.connect().calls.cwd,
        human=run.human,
        piped=not run.on_screen,
    )
    tasks = _fetch(run, query, limit)
    shown = tasks[: limit or None]
    nothing = "Nothing matches." if args.state or args.search else task_cards.EMPTY
    lines = task_cards.lines(shown, run.width) or cards.note(nothing, run.width)
    run.result({"tasks": shown}, lines)
    if len(tasks) > len(shown):
        run.hint(f"These are the first {limit}. For all: {PREFIX} task list --limit 0")
    elif not (tasks or args.everywhere or run.json):
        query.everywhere, query.page = True, None
        if _fetch(run, query, 1):
            run.hint(f"There are some elsewhere: {PREFIX} task list --everywhere")


def _fetch(run: Run, query: ListTasks, limit: int | None) -> list[Task]:
    """All of them, or at least one more than the limit."""
    tasks: list[Task] = []
    while not limit or len(tasks) <= limit:
        listed = run.request(query)
        tasks += listed.tasks
        if listed.next_page is None:
            break
        query.page = listed.next_page
    return tasks


def _change(run: Run, args: Namespace) -> None:
    change = ChangeTask(
        key=os.urandom(8).hex(),
        action=args.action,
        title=args.title,
        revision=args.revision,
        note=args.note or "",
        cwd=run.connect().calls.cwd,
        human=run.human,
        piped=not run.on_screen,
    )
    first, *rest = args.words
    if args.action == "add":
        change.title = first
    else:
        change.task = first
    if args.action in ("add", "edit"):
        _add_content(change, args)
    elif args.action == "assign":
        change.to = rest.pop(0)
    elif args.action == "verdict":
        change.verdict = rest.pop(0)
    if args.action in ("comment", "verdict") and (rest or args.file):
        if args.note:
            raise CommsError("USAGE", "Give the text once: as TEXT, --file or --note.")
        change.note = read_text(next(iter(rest), None), args.file)
    changed = run.request(change)
    run.done(changed, task_cards.changed(changed, args.action))
    if changed.withheld and args.action == "claim":
        run.hint("Its text is withheld until contact with its author is approved.", "warn", "!")
    if args.action == "assign" and changed.assignee and not run.json:
        _mention_a_stranger(run, changed.assignee)
    if args.action == "accept" and changed.branch:
        from comms.client import changes

        if changes.awaits_merge(changed.work):
            how = f"{PREFIX} task accept {changed.id} --merge"
            run.hint(f"Its change is not merged. To merge it: {how}", "warn", "!")


def _mention_a_stranger(run: Run, assignee: Who) -> None:
    for peer in run.request(ListPeers()).peers:
        if peer.id == assignee.id and not peer.approved:
            told = f"{assignee.name} is not your contact, so it gets only the ID and is not woken."
            run.hint(f"{told} To tell it more: {PREFIX} send {assignee.id} TEXT", "warn", "!")


def _add_content(change: ChangeTask, args: Namespace) -> None:
    if args.description is not None or args.file is not None:
        change.description = read_text(args.description, args.file)
    if args.criteria is not None:
        change.criteria = [criterion for criterion in args.criteria if criterion]
    if args.depends_on is not None:
        change.depends_on = " ".join(args.depends_on).replace(",", " ").split()
