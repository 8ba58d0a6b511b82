"""The list of what needs a person."""

import asyncio

from comms.protocol.operations.todo import ListTodo, MarkTodo
from support.clients import refused


async def listed(session, **options):
    return (await session.link.request(ListTodo(**{"human": True, **options}))).items


def mark(session, items, how):
    return session.link.request(MarkTodo(keys=[item.key for item in items], mark=how, human=True))


async def test_a_wait_ends_only_for_news_and_an_item_goes_when_it_is_settled(box, join):
    b = await join("b")
    box.run("a", "send", "b", "hello", status=3)
    first = await listed(b, wait=True)
    await mark(b, first, "seen")
    box.kill_broker()
    waiting = asyncio.create_task(listed(b, wait=True))
    await asyncio.to_thread(box.run, "c", "send", "b", "hello", status=3)
    items = await waiting
    assert [(item.session.id, item.seen) for item in items] == [("a", True), ("c", False)]
    await b.decide(items[0].card)
    assert [item.session.id for item in await listed(b)] == ["c"]


async def test_held_mail_is_one_item_that_stays_dismissed_however_much_follows(pair):
    a, b = pair
    await b.revoke("a")
    first = await a.send("b", "SECRET")
    await a.send("b", "SECRET")
    (item,) = await listed(a)
    assert (item.kind, item.id, item.summary) == ("held", first.id, "2 messages from a held for b.")
    await mark(a, [item], "dismissed")
    await a.send("b", "more")
    assert await listed(a) == []


async def test_with_no_person_it_has_only_its_own_scope_and_nobodys_words(box, join):
    b = await join("b")
    box.run("a", "send", "b", "SECRET", status=3)
    elsewhere = {"COMMS_SCOPE": "other"}
    box.run("d", "name", "d", env=elsewhere)
    box.run("c", "send", "d", "SECRET", status=3, env=elsewhere)
    assert [item.title for item in await listed(b)] == ["SECRET", "SECRET"]
    (item,) = await listed(b, human=False)
    assert "SECRET" not in repr(item)
    with refused("HUMAN_REQUIRED"):
        await b.link.request(MarkTodo(keys=[item.key], mark="seen"))
