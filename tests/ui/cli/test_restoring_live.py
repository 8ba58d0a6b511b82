"""A restore that takes back things which were going on when the backup was made, or came later."""

import asyncio

from comms.client.session import attach
from comms.system import identity
from comms.system.home import Home
from comms.upkeep import restore
from support.clients import arrival, texts, yes


def conversation(native, **hello):
    adapter = {"native": native, "kind": "claude", "agent": True, "receiver": True}
    return attach({**identity.surroundings(), **adapter, **hello}, Home(), yes)


async def go_back(box):
    def install():
        with restore.staged(Home(), box.cwd / "saved.tgz") as (folder, _):
            restore.install(Home(), folder)

    await asyncio.to_thread(install)


async def test_a_worker_that_was_running_is_lost_and_an_open_ask_goes_on(box, pair):
    a, b = pair
    (box.home / "config.toml").write_text('[profiles.slow]\ncommand = ["sleep", "600"]\n')
    worker = await a.workers.spawn("slow", "work")
    async for _ in a.watch(everything=True):
        if any(peer.id == worker.id and peer.presence == "online" for peer in await a.peers()):
            break
    box.run("a", "backup", "saved.tgz")
    await a.workers.stop(worker)
    asking = asyncio.create_task(a.ask("b", "Still there?"))
    await arrival(b)

    await go_back(box)
    await b.reply((await arrival(b)).respond_to, "Yes")
    assert (await asking).reply.text == "Yes"
    assert (await a.workers.wait(worker.id)).outcome == "lost"


async def test_a_conversation_is_offered_again_the_session_that_it_had_continued(box, join):
    peer = await join("peer")
    async with conversation("one", name="coder") as old:
        await old.send("peer", "before")
    box.run("peer", "backup", "saved.tgz")
    async with conversation("two", follows="one", proved=True) as new:
        await new.send("peer", "undone")
        await go_back(box)
        await new.send("peer", "after")
        assert new.id == "one"
    assert await texts(peer) == ["before", "after"]
