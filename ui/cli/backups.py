"""backup and restore."""

from __future__ import annotations

import asyncio
import os
import shlex
from argparse import Namespace
from pathlib import Path

from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.system import folders
from comms.system.home import Home
from comms.upkeep import archive
from comms.upkeep import restore as restoring

from ..render.text import clock, count, folder
from .command import arg, command
from .run import PREFIX, Run

_KEY = "It holds this machine's secret key, so only one home may run from it."


def _path(typed: str) -> Path:
    if typed in ("", "-"):
        raise CommsError("USAGE", "A backup is a file.", "Give its name, such as comms.tgz.")
    return Path(folders.real(os.path.expanduser(typed)))


def _summary(contents: archive.Contents) -> str:
    messages, sessions = count(contents.messages, "message"), count(contents.sessions, "session")
    if not contents.files:
        return f"{messages} and {sessions}"
    return f"{messages}, {sessions} and {count(contents.files, 'more file')}"


@command("comms backup ~/comms.tgz", arg("file", metavar="FILE", help="only you can read it"))
def backup(run: Run, args: Namespace) -> None:
    """It covers the store, the config, the workers' files and the network's keys.
    Mail goes on meanwhile."""
    home, target = Home(), _path(args.file)
    home.check_owner()
    contents = archive.write(home, target)
    result = {"file": str(target), **contents._asdict()}
    run.done(result, f"Backed up {_summary(contents)} to {folder(str(target))}.")
    if contents.machine_key:
        run.hint(_KEY, "warn", "!")
    if skipped := contents.skipped:
        which = count(len(skipped), "link or unreadable file", "links or unreadable files")
        run.hint(f"Left out {which}, such as {skipped[0]}.", "warn", "!")


@command(
    "comms restore ~/comms.tgz",
    arg("file", metavar="FILE", help="a backup, or the folder that an earlier restore kept"),
)
def restore(run: Run, args: Namespace) -> None:
    """It shows a card, needs a person, and keeps what it replaces."""
    if not run.human:
        raise CommsError("HUMAN_REQUIRED", "Only a person can restore a backup.")
    from ..screens import terminal

    home, source = Home(), _path(args.file)
    with restoring.staged(home, source) as (files, contents):
        restoring.check_no_worker_runs(home)
        if not asyncio.run(terminal.confirm(_card(home, source, contents), "Restore?")):
            raise CommsError("DECLINED", "You said No.", "Nothing changed.")
        restoring.check_no_worker_runs(home)  # the card may have been up for long
        kept = str(restoring.install(home, files))
    result = {"file": str(source), "replaced": kept, **contents._asdict()}
    run.done(result, f"Restored {_summary(contents)}.")
    run.hint(f"Revokes made since the backup are undone. Check with: {PREFIX} hub", "warn", "!")
    run.hint("What it replaced is kept. To go back:")
    run.err([[("key", f"  {PREFIX} restore {shlex.quote(kept)}")]])  # unwrapped, to be copied


def _card(home: Home, source: Path, contents: archive.Contents) -> Card:
    facts = [
        ("From", f"{folder(str(source))}, made {clock(contents.made_at)}"),
        ("Holds", _summary(contents)),
        ("Note", "Revokes made since then are undone: those peers can talk again."),
        ("Note", "Mail that waited then is delivered again."),
    ]
    if contents.machine_key:
        facts.append(("Note", "Machines that were removed since then are paired again."))
        facts.append(("Note", _KEY))
    return Card(
        id="",
        title=f"Replace the state of {folder(home.path)} with this backup?",
        yes="Mail, contacts, tasks, workers and config go back to the backup. "
        f"What they replace is kept in the home's folder {restoring.REPLACED}/.",
        no="Nothing changes.",
        facts=facts,
    )
