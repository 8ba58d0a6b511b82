"""Every command: its heading, its module and its line of help. A new command adds one row here.

The command line, `/comms`, help, completion and the reference all read this table. A module is
imported only when one of its commands is chosen. Those in `ui.cli` are for a shell alone.
"""

from __future__ import annotations

import sys

from comms.commands.declaring import Command, Group, near_miss
from comms.protocol.errors import CommsError

# heading: {command: (its module below `comms`, summary)}. Commands under "" are not listed.
HEADINGS = {
    "Talk": {
        "peers": ("ui.commands.looking", "List who is here"),
        "name": ("ui.commands.naming", "Label this session"),
        "continue": ("ui.commands.naming", "Take over an offline session, with its mail"),
        "topic": ("ui.commands.naming", "Say in one line what this session is doing"),
        "ask": ("ui.commands.talking", "Send a message and wait for the reply"),
        "send": ("ui.commands.talking", "Send a message"),
        "reply": ("ui.commands.talking", "Answer a message by its return handle"),
        "inbox": ("ui.cli.receiving", "Take the waiting messages"),
        "wait": ("ui.cli.turns", "Wait until an agent's turn ends"),
        "cancel": ("ui.commands.talking", "Withdraw a message that is still unread"),
        "join": ("ui.cli.receiving", "Open the console: live mail and a composer"),
        "serve": ("ui.cli.receiving", "Answer each message with a program's output"),
    },
    "Decide": {
        "todo": ("commands.todo", "List all that needs you"),
        "answer": ("commands.todo", "Answer a worker's question"),
        "requests": ("ui.commands.looking", "List what waits for approval, and the grants"),
        "approve": ("ui.commands.deciding", "Answer requests, pair with a peer, or make a grant"),
        "revoke": ("ui.commands.deciding", "End one contact, all of them, or a grant"),
        "forget": ("ui.commands.naming", "Take an offline session off the lists"),
        "pause": ("ui.commands.deciding", "Hold all incoming mail"),
        "resume": ("ui.commands.deciding", "Let mail in again"),
    },
    "Look": {
        "log": ("ui.cli.log", "Read the conversation like a chat, or export it"),
        "inspect": ("ui.commands.looking", "Read mail, exchanges and states, changing nothing"),
        "hub": ("ui.commands.looking", "Watch and steer every session on one live screen"),
        "status": ("ui.commands.looking", "Show this session and the broker"),
    },
    "Delegate": {
        "profiles": ("commands.workers", "Show what each worker profile resolves to"),
        "spawn": ("commands.workers", "Start a worker and hand it an assignment"),
        "workers": ("commands.workers", "List the workers, or show one"),
        "steer": ("commands.workers", "Send a running worker new directions"),
        "followup": ("commands.workers", "Give a finished worker more to do"),
        "stop": ("commands.workers", "Stop a worker and all that it spawned"),
        "attach": ("ui.cli.attach", "Take a worker over, on its host's own screen"),
        "task": ("commands.tasks", "Keep the task board"),
        "reserve": ("commands.reservations", "Tell other agents which files you are changing"),
        "reservations": ("commands.reservations", "List reserved and just edited files"),
    },
    "Look after": {
        "setup": ("ui.cli.setup", "Put comms into Claude Code, Codex, Pi or another host"),
        "net": ("ui.cli.net", "Pair with other machines, and see how they are"),
        "doctor": ("ui.cli.setup", "Check everything, changing nothing"),
        "mcp": ("ui.cli.hosts", "Serve the agent tools over MCP"),
        "demo": ("ui.cli.upkeep", "See it all work, in a temporary home"),
        "completion": ("ui.cli.completion", "Print the completion script for a shell"),
        "backup": ("ui.cli.backups", "Save the home's state to one file"),
        "restore": ("ui.cli.backups", "Go back to a backup"),
        "prune": ("ui.cli.upkeep", "Drop old history"),
        "broker": ("ui.cli.upkeep", "Stop the broker"),
        "help": ("ui.commands.help", "List the commands, or explain one"),
    },
    "": {
        "hook": ("ui.cli.hosts", "Report a host's event"),
        "pi": ("ui.cli.pi", "Be the Pi extension's child"),
        "complete": ("ui.cli.completion", "Print the candidates for a command line"),
    },
}
COMMANDS = {name: row for rows in HEADINGS.values() for name, row in rows.items()}


def only_in_shell(name: str) -> bool:
    return COMMANDS[name][0].startswith("ui.cli.")


def listed(in_shell: bool) -> dict[str, dict[str, str]]:
    """Under each heading, the commands that a person may type there, with their summaries."""
    return {
        heading: {name: row[1] for name, row in rows.items() if in_shell or not only_in_shell(name)}
        for heading, rows in HEADINGS.items()
        if heading
    }


def load(name: str) -> Command | Group:
    if name not in COMMANDS:
        raise CommsError("USAGE", f"There is no command {name!r}.{near_miss(name, COMMANDS)}")
    module, summary = COMMANDS[name]
    __import__(f"comms.{module}")
    declared = vars(sys.modules[f"comms.{module}"])
    found: Command | Group = declared.get(f"{name}_") or declared[name]  # `continue` is a keyword
    found.summary = summary
    return found


def choose(name: str, argv: list[str]) -> tuple[Command, list[str]]:
    """The command or the action that these words name, and its own words."""
    found = load(name)
    if isinstance(found, Command):
        return found, argv
    action, argv = found.choose(argv)
    return action or found.actions[found.default], argv


def everything() -> list[Command]:
    """Every command, with a group's actions in its place."""
    commands: list[Command] = []
    for found in map(load, COMMANDS):
        commands += found.actions.values() if isinstance(found, Group) else [found]
    return commands
