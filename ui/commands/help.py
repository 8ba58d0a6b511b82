"""help: the list of commands, a group's actions, or one command's words and options."""

from __future__ import annotations

from comms.commands.declaring import Args, Argument, Command, Group, arg, command
from comms.protocol.hints import Do

from ..render import cards, lists
from ..render.text import Line
from . import table
from .person import Person

_ABOUT = "Agent sessions find each other, ask and answer, once you approve."
_TWO_TERMINALS = (
    ("B", "name reviewer"),
    ("A", 'ask reviewer "Safe to merge?"'),
    ("B", "inbox"),
    ("B", 'reply HANDLE "Ship it"'),
)


@command(
    "comms help task run",
    arg("command", metavar="COMMAND", nargs="?", help="default: list them all"),
    arg("action", metavar="ACTION", nargs="?", help="one of its actions"),
)
async def help(front: Person, args: Args) -> None:
    in_shell = front.prefix == "comms"
    front.json = False
    if args.command is None:
        return await front.show(None, lambda width: _overview(in_shell, width))
    found = table.load(args.command)
    if isinstance(found, Group) and args.action is None:
        return await front.show(None, lambda width: _actions(found, front, width))
    if isinstance(found, Command) and args.action is not None:
        raise help.misuse(f"{found.name} has no actions.")
    one = found.action(args.action) if isinstance(found, Group) else found
    await front.show(None, lambda width: _page(one, front, in_shell, width))


def _overview(in_shell: bool, width: int) -> list[Line]:
    lines: list[Line] = []
    if in_shell:
        lines = [[("", "usage: comms COMMAND [--json] [--session ID] ...")], []]
        lines += cards.note(_ABOUT, width, "")
    column = max(map(len, table.COMMANDS))
    for heading, rows in table.listed(in_shell).items():
        if in_shell:
            lines += [[], [("bold", heading)]]
        lines += lists.glossary(
            {f"  {name:<{column}}": about for name, about in rows.items()}, width
        )
    if not in_shell:
        return lines + cards.note(
            "Options go before the text. /comms help COMMAND lists them.", width
        )
    lines += [[], [("bold", "Example, in two terminals")]]
    lines += [[("dim", f"  {shell}$ "), ("", f"comms {line}")] for shell, line in _TWO_TERMINALS]
    return [*lines, [], *cards.note("comms COMMAND --help says more; comms --version.", width)]


def _actions(group: Group, front: Person, width: int) -> list[Line]:
    lines = cards.note(f"usage: {front.prefix} {group.name} [ACTION] ...", width, "")
    lines += [[], *cards.note(f"{group.summary}. The default is {group.default}.", width, ""), []]
    actions = {f"  {name}": action.summary for name, action in group.actions.items()}
    more = front.wording(Do("help", group.name, "ACTION"))
    return [*lines, *lists.glossary(actions, width), [], *cards.note(f"{more} says more.", width)]


def _page(command: Command, front: Person, in_shell: bool, width: int) -> list[Line]:
    lines: list[Line] = []
    for number, form in enumerate(command.forms()):
        lead = "   or:" if number else "usage:"
        lines += cards.note(f"{lead} {front.prefix} {command.name}{form} [OPTION]...", width, "")
    lines += [[], *cards.note(f"{command.summary}. {command.details}".strip(), width, ""), []]
    meanings = {
        f"  {each.usage}": meaning(each) for each in command.arguments if in_shell or not each.shell
    }
    if meanings:
        lines += lists.glossary(meanings, width)
    if in_shell:
        lines += [[], [("bold", "example:")]]
        lines += [[("", f"  {line}")] for line in command.example.split("\n")]
    return lines


def meaning(argument: Argument) -> str:
    said: str = argument.options.get("help") or ", ".join(argument.options.get("choices", ()))
    if argument.options.get("action") == "append":
        said += "; may be repeated"
    return said
