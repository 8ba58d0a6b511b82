"""A card shows what its Yes will do now, and a Yes to one that has changed since does nothing."""

import asyncio

from comms.protocol.operations.consent import Decide
from comms.ui.render import elicitation
from support.clients import Person, refused, texts, until


def say_yes(session, card):
    return session.link.request(Decide(request=card.id, answer="yes", human=True))


async def test_a_card_shows_the_message_that_waits_and_not_one_left_earlier(box, join):
    b = await join("b")
    box.run("a", "send", "b", "harmless", status=3)
    (left,) = await b.requests(human=True)
    a = await join("a", approve=(person := Person()))
    sending = asyncio.create_task(a.send("b", "delete everything"))
    card, answer = await person.cards.get()
    assert card.subject == card.preview == "delete everything"

    with refused("CARD_VOID", "changed"):
        await say_yes(b, left)
    assert await texts(b) == []
    answer.set_result(True)
    await sending
    assert await texts(b) == ["delete everything"]


async def test_a_second_message_voids_the_card_and_the_next_shows_both(join):
    a, b = await join("a", approve=(person := Person())), await join("b")
    first = asyncio.create_task(a.send("b", "one"))
    stale, _ = await person.cards.get()
    second = asyncio.create_task(a.send("b", "two", subject="Second"))
    card, answer = await person.cards.get()
    assert (card.preview, card.whole) == ("1. one\n2. Second: two", True)
    assert elicitation.brief(card) is None

    with refused("CARD_VOID"):
        await say_yes(b, stale)
    answer.set_result(True)
    await asyncio.gather(first, second)
    assert await texts(b) == ["one", "two"]


async def test_a_yes_from_before_a_restart_does_not_fit_a_later_message(box, join):
    b = await join("b")
    box.run("a", "send", "b", "one", status=3)
    (stale,) = await b.requests(human=True)
    box.run("a", "send", "b", "two", status=3)
    box.kill_broker()
    with refused("CARD_VOID"):
        await say_yes(b, stale)
    (card,) = await b.requests(human=True)
    assert card.preview == "two"
    await say_yes(b, card)


async def test_a_peer_that_begins_to_serve_a_command_changes_the_card(box, join):
    person = await join("person")
    box.run("b", "name", "b")
    box.run("a", "send", "b", "hello", status=3)
    (stale,) = await person.requests(human=True)
    box.start("b", "serve", "--", "sh", "-c", "echo " + "long " * 20)
    async for _ in person.watch(everything=True):
        if (card := (await person.requests(human=True))[0]).command:
            break
    with refused("CARD_VOID"):
        await say_yes(person, stale)
    assert len(elicitation.brief(stale).split("\n")) == 4
    assert elicitation.brief(card) is None  # four lines would cut the command off


async def test_a_card_for_held_mail_follows_the_first_that_still_waits(box, join):
    box.home.mkdir()
    (box.home / "config.toml").write_text('inbound = "ask"')
    a, b = await join("a"), await join("b")
    first = await a.send("b", "one")
    (card,) = await b.requests(human=True)
    await a.send("b", "two")
    assert [each.id for each in await b.requests(human=True)] == [card.id]

    await a.cancel(first.id)
    with refused("CARD_VOID"):
        await say_yes(b, card)
    (card,) = await b.requests(human=True)
    assert card.preview == "two"
    await say_yes(b, card)
    await until(b, lambda status: status.session.ready == 1)
