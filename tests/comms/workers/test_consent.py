import asyncio

import pytest

from comms import CommsError
from support.clients import no, until


async def refusal(call):
    with pytest.raises(CommsError) as refused:
        await call
    return refused.value


def recorder(cards):
    async def approve(card):
        cards.append(card)
        return True

    return approve


async def test_the_card_shows_what_runs_before_anything_exists(box, team, join):
    async def approve(card):
        assert await me.workers.all() == []
        assert await me.peers(known=True) == []
        cards.append(card)
        return True

    cards = []
    me = await join("me", approve=approve)
    worker = await me.workers.spawn("lead", "first line\nsecond")
    (card,) = cards
    assert (card.title, card.command) == ("Let me start the worker lead?", team.puppet)
    assert card.preview == "first line\nsecond"
    assert ["In", str(box.cwd)] in card.facts
    assert "upper: tr a-z A-Z" in str(card)
    assert [(peer.id, peer.approved) for peer in await me.peers()] == [(worker.id, True)]


async def test_each_spawn_has_a_card_of_its_own_even_under_a_grant(box, team, join):
    me = await join("me", approve=recorder(cards := []))
    await me.grant(60, folder=box.cwd)
    await asyncio.gather(*(me.workers.spawn("upper", "same", wait=True) for _ in range(2)))
    assert len({card.id for card in cards[1:]}) == len(await me.workers.all()) == 2


async def test_a_no_starts_nothing_and_an_agent_cannot_reword_its_way_to_another_card(team, join):
    me = await join("me", approve=no, agent=True)
    assert (await refusal(me.workers.spawn("upper", "x"))).code == "DECLINED"
    assert "said No to starting" in (await refusal(me.workers.spawn("sh", "other"))).message
    await me.human_input()
    assert (await refusal(me.workers.spawn("sh", "other"))).message == "The person said No."
    assert await me.workers.all() == await me.requests() == []


async def test_a_late_yes_survives_a_restart_and_allows_that_one_spawn_once(box, boss, join):
    script = await join("script", approve=None)
    assert (await refusal(script.workers.spawn("upper", "secret"))).code == "APPROVAL_REQUIRED"
    box.kill_broker()
    assert "secret" not in repr(await boss.requests())
    (card,) = await boss.requests(human=True)
    assert card.command == ["tr", "a-z", "A-Z"]
    await boss.decide(card)
    assert await script.workers.all() == []
    assert (await refusal(script.workers.spawn("upper", "other"))).code == "APPROVAL_REQUIRED"
    assert (await script.workers.spawn("upper", "secret", wait=True)).result == "SECRET"
    assert (await refusal(script.workers.spawn("upper", "secret"))).code == "APPROVAL_REQUIRED"


async def test_a_spawn_that_waits_goes_on_after_a_yes_elsewhere(boss, join):
    script = await join("script", approve=None)
    spawning = asyncio.create_task(
        script.workers.spawn("upper", "x", wait=True, wait_approval=True)
    )
    await until(boss, lambda status: status.requests)
    await boss.decide((await boss.requests(human=True))[0])
    assert (await spawning).result == "X"


async def test_a_card_that_nobody_could_see_waits_for_comms_approve(team, join):
    async def headless(card):
        await me.link.call("decide", request=card.id, answer="later")
        await asyncio.Event().wait()

    me = await join("me", approve=headless)
    assert (await refusal(me.workers.spawn("upper", "x"))).code == "APPROVAL_REQUIRED"
    assert len(await me.requests()) == 1
    await me.revoke()
    assert await me.requests() == []


async def test_a_profile_edited_behind_the_card_gets_a_new_card(team, join):
    async def approve(card):
        commands.append(card.command)
        team.configure(upper={"command": ["rev"]})
        return len(commands) == 1

    commands = []
    me = await join("me", approve=approve)
    assert (await refusal(me.workers.spawn("upper", "x"))).code == "DECLINED"
    assert commands == [["tr", "a-z", "A-Z"], ["rev"]]


async def test_a_batch_has_one_card(team, join):
    me = await join("me", approve=recorder(cards := []))
    orders = [{"profile": "upper", "text": "a"}, {"profile": "sh", "text": "echo b"}]
    assert [w.result for w in await me.workers.spawn_many(orders, wait=True)] == ["A", "b\n"]
    (card,) = cards
    assert "1 × upper: tr a-z A-Z" in str(card)
    assert "1 × sh: sh" in str(card)


@pytest.mark.parametrize(
    "bad",
    [
        {"profile": "ghost"},
        {"profile": "absent"},
        {"text": " "},
        {"cwd": "nowhere"},
        {"timeout": 99999},
        {"timeout": "soon"},
        {"schema": {"type": 1}},
        {"colour": "red"},
    ],
)
async def test_one_bad_item_refuses_the_whole_batch_before_any_card(team, join, bad):
    team.configure(absent={"command": ["no-such-program"]})
    me = await join("me", approve=recorder(cards := []))
    good = {"profile": "upper", "text": "a"}
    error = await refusal(me.workers.spawn_many([good, {**good, **bad}]))
    assert error.exit_status == 2
    assert error.message.startswith("Item 2: ")
    assert cards == await me.workers.all() == []


async def test_nested_spawns_stay_within_what_the_card_showed(box, boss, team):
    await boss.workers.spawn("lead", "top")
    lead = team.meet()

    def refused(puppet, *args):
        status, said = puppet.comms("spawn", *args)
        assert (status, said["error"]["code"]) == (2, "NOT_ALLOWED")
        return said["error"]["message"]

    assert lead.comms("spawn", "upper", "x", "--wait")[1]["result"] == "X"
    assert "not sh" in refused(lead, "sh", "true")
    assert "its own folder" in refused(lead, "upper", "x", "--cwd", str(box.root))
    assert lead.comms("spawn", "lead", "below")[0] == 0
    below = team.meet()
    team.configure("max_depth = 5", upper={"command": ["rev"]})
    assert "2 deep" in refused(below, "reader", "x")
    assert "than the card showed" in refused(lead, "upper", "x")
    assert await boss.requests() == []


async def test_a_worker_has_no_human_and_no_contact_but_its_parent(boss, team, join):
    await join("other")
    await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    assert puppet.comms("send", "boss", "hello")[0] == 0
    assert puppet.comms("send", "other", "hello")[0] == 3
    assert puppet.comms("approve")[0] == 3
