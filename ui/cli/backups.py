"""backup and restore."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

from comms.commands.declaring import Args, arg, command
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.records import Card
from comms.system import folders, identity
from comms.system.home import CONFIG, REPLACED, Home
from comms.upkeep import archive
from comms.upkeep import restore as restoring
from comms.upkeep.merged import StoreMerge

from ..render.text import clock, count, folder
from .run import Invocation

_KEY = "It holds this machine's secret key, so only one home may run from it."
_CONTACTS_ON_CARD = 6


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
def backup(run: Invocation, args: Args) -> None:
    """It covers the store, the config, the workers' files and the network's keys.
    Mail goes on meanwhile."""
    if identity.surroundings()["marked"]:  # it would get the mail that is withheld from it
        raise CommsError("HUMAN_REQUIRED", "An agent cannot make a backup.")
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
def restore(run: Invocation, args: Args) -> None:
    """It brings back what the home has lost, and undoes no later decision.
    It shows a card, needs a person, and keeps what it replaces."""
    if not run.human:
        raise CommsError("HUMAN_REQUIRED", "Only a person can restore a backup.")
    from ..screens import terminal

    home, source = Home(), _path(args.file)
    with restoring.staged(home, source) as staged:
        outlook = restoring.foresee(home, staged)
        contacts = [" ↔ ".join(pair) for pair in outlook.merged.contacts]
        if len(contacts) > _CONTACTS_ON_CARD:
            run.hint(f"Contacts in the backup: {', '.join(contacts)}", "")
            contacts = [f"the {len(contacts)} contacts listed above"]
        card = _card(home, source, staged.contents, outlook, contacts)
        if not asyncio.run(terminal.confirm(card, "Restore?")):
            raise CommsError("DECLINED", "You said No.", "Nothing changed.")
        kept = str(restoring.install(home, staged, outlook))
    result = {"file": str(source), "replaced": kept, **staged.contents._asdict()}
    if outlook.merged.store_stays:
        returned = count(outlook.merged.returned, "pruned message")
        run.done(result, f"Restored the backup, with {returned}. All that is newer stays.")
    else:
        run.done(result, f"Restored {_summary(staged.contents)}.")
    run.hint("What it replaced is kept, and can be restored in its turn:")
    run.err([[("key", f"  {Do('restore', kept)}")]])  # unwrapped, to be copied


def _card(
    home: Home,
    source: Path,
    contents: archive.Contents,
    outlook: restoring.Outlook,
    contacts: list[str],
) -> Card:
    merged = outlook.merged
    facts = [
        ("From", f"{folder(str(source))}, made {clock(contents.made_at)}"),
        ("Holds", _summary(contents)),
    ]
    if merged.store_stays:
        yes = (
            f"It brings back {count(merged.returned, 'pruned message')} and any missing files. "
            "Later mail, tasks and decisions stay as they are."
        )
    else:
        yes = "The backup takes the place of the store, which is missing, damaged or another one."
        facts += _brought_back(merged, contacts)
        if contents.machine_key:
            facts.append(("Key", _KEY))
    differing = ", ".join(outlook.settings)
    if differing and outlook.settings_return:
        facts.append(("Sets", f"{CONFIG} goes back, which changes {differing}."))
    elif differing:
        how = "To get the backup's, move yours away first."
        facts.append(("Keeps", f"Your {CONFIG}, which differs in {differing}. {how}"))
    facts.append(("Runs", "Tasks that were scheduled need a new card."))
    return Card(
        id="",
        title=f"Restore this backup into {folder(home.path)}?",
        yes=f"{yes} What it replaces is kept in the home's folder {REPLACED}/.",
        no="Nothing changes.",
        facts=facts,
    )


def _brought_back(merged: StoreMerge, contacts: list[str]) -> Iterator[tuple[str, str]]:
    if contacts:
        yield "Talk", f"These can talk, even if revoked since the backup: {', '.join(contacts)}."
    if merged.machines:
        yield "Net", f"These are paired, even if removed since: {', '.join(merged.machines)}."
    if merged.waiting:
        yield "Mail", f"{count(merged.waiting, 'message')} will wait, marked redelivered."
    if merged.left:
        yield "Lost", f"{count(merged.left, 'message')} will be only in the replaced store."
    yield "Ends", "Every grant."
