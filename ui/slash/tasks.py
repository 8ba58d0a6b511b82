"""task: the board, with the actions of `comms task`. Text needs no quotes."""

from comms.client.tasks import Tasks
from comms.protocol.errors import CommsError
from comms.protocol.task_records import STATES, VERDICTS

from ..render import task_cards
from .context import PREFIX, Command, Context
from .team import SPAWN_OPTIONS, spawn_options
from .words import Words

_LISTED = 50
_DIFF_BYTES = 64 << 10
_CONTENT = ("--description", "--criteria", "--depends-on")
# action: its words, and its options
_USAGE = {
    "list": ("[WORDS]", ("--all",)),
    "add": ("TITLE", _CONTENT),
    "edit": ("TASK [TITLE]", _CONTENT),
    "show": ("TASK", ()),
    "claim": ("TASK [NOTE]", ()),
    "assign": ("TASK PEER [NOTE]", ()),
    "release": ("TASK [NOTE]", ()),
    "comment": ("TASK TEXT", ()),
    "run": (
        "TASK PROFILE, or --ready PROFILE [TASK]...",
        ("--ready", *(option.split()[0] for option in SPAWN_OPTIONS)),
    ),
    "unschedule": ("[TASK]...", ()),
    "wait": ("[TASK]...", ()),
    "diff": ("TASK", ("--stat",)),
    "review": ("TASK [NOTE]", ()),
    "verdict": ("TASK approve|changes [NOTE]", ()),
    "accept": ("TASK [NOTE]", ("--merge",)),
    "cancel": ("TASK [NOTE]", ()),
}


async def task(context: Context, words: Words) -> None:
    action = words.next() or "list"
    if action not in _USAGE:
        raise words.misuse(f"{action!r} is not an action.")
    try:
        await _Board(context, words, action).perform()
    except CommsError as error:
        if error.code != "USAGE":
            raise
        usage = f"Type: {PREFIX} task {action} {_USAGE[action][0]}"
        raise CommsError("USAGE", error.message, usage) from None


class _Board:
    def __init__(self, context: Context, words: Words, action: str) -> None:
        self._tasks = Tasks(context.session, context.human)
        self._say, self._show = context.say, context.surface.show
        self._words, self._action = words, action

    async def perform(self) -> None:
        actions = {
            "list": self._list,
            "add": self._write,
            "edit": self._write,
            "show": self._details,
            "run": self._run,
            "unschedule": self._unschedule,
            "wait": self._wait,
            "diff": self._diff,
        }
        await actions.get(self._action, self._move)()

    def _text(self) -> str:
        """The rest of the line. By now every option has been read, and can be checked."""
        if stray := self._words.options.keys() - _USAGE[self._action][1]:
            raise self._words.misuse(f"{min(stray)} does not go with task {self._action}.")
        return self._words.rest.strip()

    def _ids(self) -> list[str]:
        ids = list(iter(self._words.next, None))
        self._text()
        return ids

    def _only_id(self) -> str:
        task_id = self._words.need()
        self._words.end()
        self._text()
        return task_id

    async def _list(self) -> None:
        states = STATES if "--all" in self._words.options else ()
        found = await self._tasks.all(states, search=self._text(), brief=True, limit=_LISTED + 1)
        if not found:
            return await self._say(f"No task fits. To add one: {PREFIX} task add TITLE", "dim", "")
        await self._show(lambda width: task_cards.lines(found[:_LISTED], width))
        if len(found) > _LISTED:
            await self._say(f"These are the first {_LISTED}. {PREFIX} hub has more.", "dim", "")

    async def _details(self) -> None:
        found = await self._tasks.get(self._only_id())
        await self._show(lambda width: task_cards.card(found, width))

    async def _write(self) -> None:
        task_id = self._words.need() if self._action == "edit" else ""
        title, options = self._text(), self._words.options
        if len(title) > 1 and title[0] == title[-1] == '"' and title.count('"') == 2:
            title = title[1:-1]  # from habit, as in a shell
        depends_on = None
        if "--depends-on" in options:
            depends_on = " ".join(options["--depends-on"]).replace(",", " ").split()
        changed = await self._tasks.change(
            self._action,
            task_id,
            title=title or None,
            description=self._words.option("--description"),
            criteria=options.get("--criteria"),
            depends_on=depends_on,
        )
        await self._say(task_cards.changed(changed))

    async def _move(self) -> None:
        task_id, fields = self._words.need(), {}
        if self._action == "assign":
            fields["to"] = self._words.need()
        if self._action == "verdict":
            fields["verdict"] = self._words.need()
            if fields["verdict"] not in VERDICTS:
                raise self._words.misuse(f"{fields['verdict']!r} is not a verdict.")
        note = self._text()
        if "--merge" in note.split():
            raise self._words.misuse("--merge goes before the note.")
        if "--merge" in self._words.options:
            return await self._say(task_cards.merged(*await self._tasks.merge(task_id, note)))
        changed = await self._tasks.change(self._action, task_id, note=note, **fields)
        await self._say(task_cards.changed(changed, self._action))
        if self._action == "accept" and changed.branch:
            how = f"{PREFIX} task accept {changed.id} --merge"
            await self._say(f"That does not merge its branch. To merge it: {how}", "warn", "!")

    async def _run(self) -> None:
        named = self._ids()
        options = spawn_options(self._words)
        if "--ready" in self._words.options and named:
            ids = await self._tasks.run_ready(named[0], named[1:], **options)
            return await self._say(task_cards.scheduled(ids, PREFIX))
        if len(named) != 2:
            raise self._words.misuse("Name a task and a profile.")
        worker = await self._tasks.run(named[0], named[1], **options)
        await self._say(f"{worker.name} has {named[0]}. Its result comes as mail.")

    async def _unschedule(self) -> None:
        await self._say(task_cards.unscheduled(await self._tasks.unschedule(*self._ids())))

    async def _wait(self) -> None:
        found = await self._tasks.wait(*self._ids())
        if not found:
            return await self._say("No task here is unfinished.", "dim", "")
        for need in found:
            need.next_action = need.next_action.replace("comms task", f"{PREFIX} task")
        await self._show(lambda width: task_cards.needs(found, width))

    async def _diff(self) -> None:
        from ..render import code

        task_id = self._only_id()
        options = ["--stat"] if "--stat" in self._words.options else []
        patch = await self._tasks.diff(task_id, *options, limit=_DIFF_BYTES)
        if not patch:
            return await self._say(f"{task_id} changes nothing.", "dim", "")
        await self._show(lambda width: list(code.diff(patch.decode(errors="replace"), width)))
        if len(patch) == _DIFF_BYTES:
            whole = f"comms task diff {task_id}"
            await self._say(f"That is only the start. In a shell: {whole}", "warn", "!")


COMMANDS = {
    "task": Command(
        task,
        f"[{'|'.join(_USAGE)}] [TASK]",
        "keep the task board",
        (
            "--all",
            "--description TEXT",
            "--criteria TEXT",
            "--depends-on TASK",
            "--ready",
            *SPAWN_OPTIONS,
            "--stat",
            "--merge",
        ),
    )
}
