"""Every command: its group, its module and its line of help. A new command adds one row here.

A module is imported only when one of its commands is chosen.
"""

from __future__ import annotations

import sys

from comms.protocol.errors import CommsError

from ..render.text import Line, flow
from .command import Command

# heading: {command: (its module in this package, summary)}. Commands under "" are not listed.
GROUPS = {
    "Talk": {
        "peers": ("looking", "List who is here"),
        "name": ("continuing", "Label this session, or continue an earlier one"),
        "topic": ("continuing", "Say in one line what this session is doing"),
        "ask": ("sending", "Send a message and wait for the reply"),
        "send": ("sending", "Send a message"),
        "reply": ("sending", "Answer a message by its return handle"),
        "inbox": ("receiving", "Take the waiting messages"),
        "wait": ("turns", "Wait until an agent's turn ends"),
        "cancel": ("sending", "Withdraw a message that is still unread"),
        "join": ("receiving", "Open the console: live mail and a composer"),
        "serve": ("receiving", "Answer each message with a program's output"),
    },
    "Decide": {
        "requests": ("looking", "List what waits for approval, and the grants"),
        "approve": ("control", "Answer requests, pair with a peer, or make a grant"),
        "revoke": ("control", "End one contact, all of them, or a grant"),
        "forget": ("continuing", "Take an offline session off the lists"),
        "pause": ("control", "Hold all incoming mail"),
        "resume": ("control", "Let mail in again"),
    },
    "Look": {
        "log": ("log", "Read the conversation like a chat, or export it"),
        "inspect": ("looking", "Read mail, exchanges and states, changing nothing"),
        "hub": ("looking", "Watch and steer every session on one live screen"),
        "status": ("looking", "Show this session and the broker"),
    },
    "Delegate": {
        "profiles": ("workers", "Show what each worker profile resolves to"),
        "spawn": ("workers", "Start a worker and hand it an assignment"),
        "workers": ("workers", "List the workers, or show one"),
        "steer": ("workers", "Send a running worker new directions"),
        "followup": ("workers", "Give a finished worker more to do"),
        "stop": ("workers", "Stop a worker and all that it spawned"),
        "task": ("tasks", "Keep the task board"),
        "reserve": ("reservations", "Tell other agents which files you are changing"),
        "reservations": ("reservations", "List reserved and just edited files"),
    },
    "Look after": {
        "setup": ("setup", "Put comms into Claude Code, Codex, Pi or another host"),
        "net": ("net", "Pair with other machines, and see how they are"),
        "doctor": ("setup", "Check everything, changing nothing"),
        "mcp": ("hosts", "Serve the agent tools over MCP"),
        "demo": ("upkeep", "See it all work, in a temporary home"),
        "completion": ("completion", "Print the completion script for a shell"),
        "backup": ("backups", "Save the home's state to one file"),
        "restore": ("backups", "Go back to a backup"),
        "prune": ("upkeep", "Drop old history"),
        "broker": ("upkeep", "Stop the broker"),
    },
    "": {
        "hook": ("hosts", "Report a host's event"),
        "pi": ("pi", "Be the Pi extension's child"),
        "complete": ("completion", "Print the candidates for a command line"),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}


def load(name: str) -> Command:
    if name not in COMMANDS:
        import difflib

        cause = f"comms has no command {name!r}."
        for near in difflib.get_close_matches(name, COMMANDS, 1):
            cause += f" Did you mean {near}?"
        raise CommsError("USAGE", cause)
    module_name, summary = COMMANDS[name]
    module = f"{__package__}.{module_name}"
    __import__(module)
    found: Command = getattr(sys.modules[module], name)
    found.summary = summary
    return found


def overview(width: int) -> list[Line]:
    about = "Agent sessions find each other, ask and answer, once you approve."
    lines = [
        [("", "usage: comms COMMAND [--json] [--session ID] ...")],
        [],
        *flow([("", about)], width),
    ]
    column = max(map(len, COMMANDS)) + 2
    for heading, group in GROUPS.items():
        if heading:
            lines += [[], [("bold", heading)]]
            for name, (_, summary) in group.items():
                lines += flow([("", summary)], width, [("key", f"  {name:<{column}}")])
    lines += [[], [("bold", "Example, in two terminals")]]
    for shell, line in (
        ("B", "name reviewer"),
        ("A", 'ask reviewer "Safe to merge?"'),
        ("B", "inbox"),
        ("B", 'reply HANDLE "Ship it"'),
    ):
        lines.append([("dim", f"  {shell}$ "), ("", f"comms {line}")])
    return [*lines, [], *flow([("dim", "comms COMMAND --help says more; comms --version.")], width)]
