"""hub, workers, spawn and profiles."""

import os
from typing import Any

from comms.client.session import Session, attach
from comms.client.workers import Workers
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.system.config import ConfigFile

from ..render import cards, worker_lines
from ..screens import hub as hub_pages
from ..screens.browser import Browser
from .context import PREFIX, Command, Context
from .words import Words

SPAWN_OPTIONS = ("--worktree", "--cwd DIR", "--effort LEVEL", "--model NAME")
_LISTED = 30


class _Hub(Browser):
    """It has a connection of its own, which sees the whole home and shows cards on its pages."""

    async def run(self, session: Session) -> None:
        async with attach(_onlooker(session), session.link.calls.home, self.confirm) as own:
            await super().run(own)


def _onlooker(session: Session) -> dict[str, Any]:
    return {**session.link.calls.surroundings(), "via": "hub"}


async def hub(context: Context, words: Words) -> None:
    words.end()
    if not context.human:
        raise CommsError("HUMAN_REQUIRED", "The hub is for a person.")
    actor = {**_onlooker(context.session), "session": context.session.id}
    await context.surface.browse(_Hub(hub_pages.tabs(actor)))


async def workers(context: Context, words: Words) -> None:
    name, known = words.last(), Workers(context.session, context.human)
    if name:
        worker = await known.get(name)
        await context.surface.show(lambda width: worker_lines.details(worker, width))
        if reply := worker.reply:
            await context.surface.show(lambda width: cards.message(reply, width))
        return
    everyone = await known.all()
    if not everyone:
        return await context.say(f"No workers yet. See {PREFIX} profiles.", "dim", "")
    await context.surface.show(
        lambda width: [line for _, line in worker_lines.tree(everyone, width)[:_LISTED]]
    )
    if len(everyone) > _LISTED:
        await context.say(f"{len(everyone) - _LISTED:,} more are in {PREFIX} hub.", "dim", "")


async def spawn(context: Context, words: Words) -> None:
    profile = words.need()
    if not words.rest.strip():
        raise words.misuse("Say what the worker is to do.")
    options = spawn_options(words)
    if "--read-only" in words.options:
        options["write"] = False
    if length := words.option("--timeout"):
        options["timeout"] = durations.parse(length)
    starter = Workers(context.session, context.human)
    worker = await starter.spawn(profile, words.rest, name=words.option("--name"), **options)
    await context.say(f"Started {worker.name} ({worker.id}). Its result comes as mail.")


def spawn_options(words: Words) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name in ("effort", "model"):
        if value := words.option(f"--{name}"):
            options[name] = value
    if folder := words.option("--cwd"):
        options["cwd"] = os.path.expanduser(folder)
    if "--worktree" in words.options:
        options["worktree"] = True
    return options


async def profiles(context: Context, words: Words) -> None:
    from comms.plans.profiles import survey

    words.end()
    calls = context.session.link.calls
    found = survey(ConfigFile(calls.home).strict(), calls.cwd)
    if not found:
        return await context.say("No profiles: install a host, or add one to config.toml.", "", "")
    await context.surface.show(lambda width: worker_lines.profiles(found, width))


COMMANDS = {
    "hub": Command(hub, "", "sessions, workers, tasks and files, live"),
    "workers": Command(workers, "[WORKER]", "list the workers, or show one"),
    "spawn": Command(
        spawn,
        "PROFILE TEXT",
        "start a worker",
        (*SPAWN_OPTIONS, "--name NAME", "--timeout TIME", "--read-only"),
    ),
    "profiles": Command(profiles, "", "what can be spawned here"),
}
