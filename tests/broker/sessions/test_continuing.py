"""What becomes of a session after /clear, as a host's adapter reports it."""

import asyncio
import contextlib
import os

import pytest

import comms
from comms.client.session import attach
from comms.system import identity
from comms.system.home import Home
from support.clients import Person, arrival, no, refused, texts, until, yes


def conversation(native, approve=yes, **hello):
    adapter = {"native": native, "kind": "claude", "agent": True, "receiver": True}
    return attach({**identity.surroundings(), **adapter, **hello}, Home(), approve)


@pytest.fixture
async def peer(join):
    """A contact of the conversation `one`, which is called coder and has just been cleared."""
    peer = await join("peer")
    async with conversation("one", name="coder") as old:
        await old.send("peer", "before")
    return peer


def configure(box, after_clear):
    (box.home / "config.toml").write_text(f'after_clear = "{after_clear}"')


async def listed(viewer):
    return [(peer.id, peer.name, peer.presence) for peer in await viewer.peers()]


async def test_the_first_send_brings_one_card_and_yes_carries_everything_over(box, peer):
    before, person = await arrival(peer), Person()
    async with conversation("two", person, follows="one", proved=True) as new:
        assert (new.id, new.name) == ("two", "coder")
        assert await listed(peer) == [("one", "coder", "away")]
        assert await peer.requests(human=True) == []
        await peer.reply(before.respond_to, "a late reply")
        sends = [asyncio.create_task(new.send("peer", text)) for text in ("1", "2")]
        card = await person.answer(True)
        await asyncio.gather(*sends)
        assert card.title.startswith("Continue as coder") and person.cards.empty()
        assert dict(card.facts).items() >= {"Knows": "peer", "Mail": "1 waiting"}.items()
        assert new.id == "one" and await texts(new) == ["a late reply"]
        assert await texts(peer) == ["1", "2"]
        (shown,) = await peer.peers(known=True)
        assert (shown.id, shown.presence) == ("one", "online") and shown.continued_at
        assert box.json(None, "status", env={"COMMS_AGENT": "two"})["session"]["id"] == "one"

    box.kill_broker()
    async with conversation("two") as resumed, conversation("one") as superseded:
        assert resumed.id == "one" and superseded.id not in ("one", "two")
        assert not any(other.approved for other in await superseded.peers())


async def test_the_first_mail_wakes_nobody_and_leaves_a_card_that_any_terminal_can_answer(peer):
    async with conversation("two", None, follows="one", proved=True) as new:
        asking = asyncio.create_task(peer.ask("coder", "Still there?"))
        status = await until(new, lambda status: status.session.continuing_mail, everything=False)
        assert (status.session.ready, status.session.continuing.name) == (0, "coder")
        assert not await new.offer_continue() and await new.take() == []
        with refused("APPROVAL_REQUIRED", "continues coder"):
            await new.send("peer", "too early")
        (card,) = await peer.requests(human=True)
        await peer.decide(card)
        await new.reply((await arrival(new)).respond_to, "Yes.")
        assert (await asking).reply.text == "Yes."


async def test_no_keeps_only_the_name_and_the_mail_stays_behind(peer):
    await peer.send("coder", "for the old one")
    async with conversation("two", no, follows="one", proved=True) as new:
        with refused("DECLINED", "contact"):  # the next card, which is the contact's own
            await new.send("peer", "hello")
        assert (await peer.send("coder", "for the new one")).to.id == "two"
        assert await texts(new) == ["for the new one"]
    async with conversation("one") as old:
        assert await texts(old) == ["for the old one"]


async def test_the_setting_decides_unless_the_predecessor_is_a_guess(box, peer):
    configure(box, "continue")
    async with conversation("two", no, follows="one", proved=True) as new:
        assert new.id == "one"
        async with conversation("fork", follows="two", proved=True) as fork:  # it is still online
            assert (fork.id, fork.name) == ("fork", "fork")
    async with conversation("three", no, follows="two") as guessed:
        assert (await guessed.status()).session.continuing.id == "one"
    configure(box, "fresh")
    async with conversation("four", no, follows="three", proved=True) as fresh:
        assert (await fresh.status()).session.continuing is None
        assert ("four", "coder", "online") in await listed(peer)


async def test_clearing_twice_still_leads_back_and_the_old_ones_return_ends_the_offer(peer):
    async with conversation("two", follows="one", proved=True):
        await peer.send("coder", "waiting")
    person = Person()
    async with conversation("three", person, follows="two", proved=True) as new:
        offer = asyncio.create_task(new.offer_continue())
        card, _ = await person.cards.get()
        assert card.peer.id == "one"
        async with conversation("one") as old:
            assert not await offer and new.id == "three"
            assert await texts(old) == ["waiting"] and await peer.requests(human=True) == []


async def test_a_pause_or_a_revoke_while_the_card_is_open_outlasts_its_yes(peer):
    async with conversation("two", follows="one", proved=True) as new:
        await new.pause()
        assert [revoked.id for revoked in await new.revoke("peer")] == ["peer"]
        assert await new.offer_continue()
        assert (await new.status()).session.paused and (await new.peers())[0].revoked


async def test_a_workers_result_follows_and_a_first_spawn_is_the_old_sessions(box):
    box.home.mkdir()
    (box.home / "config.toml").write_text('[profiles.sh]\ncommand = ["sh"]')
    os.mkfifo(go := box.root / "go")
    async with conversation("one") as old:
        await old.workers.spawn("sh", f"cat {go}")
    async with conversation("two", follows="one", proved=True) as new:
        await asyncio.to_thread(go.write_text, "the late result")
        second = await new.workers.spawn("sh", "echo second", wait=True)
        assert new.id == "one" and "second" in second.reply.text
        assert "the late result" in (await arrival(new)).text


async def test_a_newcomers_own_mail_stays_with_its_former_session(peer):
    async with conversation("two") as new:
        await peer.send("two", "for the former one")
        assert await new.continue_as("coder") and await texts(new) == []
        assert ("two", "two", "offline") in await listed(peer)
    async with comms.connect(session_id="two") as former:
        assert await texts(former) == ["for the former one"]


async def test_there_is_no_card_with_nothing_to_take_over(box):
    async with conversation("one", name="coder"):
        pass
    async with conversation("two", no, follows="one", proved=True) as new:
        assert new.name == "coder" and (await new.status()).session.continuing is None
        assert await new.peers(known=True) == []


async def test_only_a_person_continues_and_only_an_offline_session_of_the_scope(peer, wire):
    for hello in ({"command": ["cat"], "kind": "serve"}, {"scope": "other"}):
        with contextlib.closing(wire()) as other:
            other.hello(f"id-{len(hello)}", name=f"name-{len(hello)}", **hello)
    async with conversation("two") as new:
        with refused("SESSION_IN_USE", "online"):
            await new.continue_as("peer")
        with refused("NOT_ALLOWED", "serve"):
            await new.continue_as("name-2")
        with refused("UNKNOWN_PEER"):
            await new.continue_as("id-1")
        marked = wire()
        marked.hello(native="two", marked=True)
        said = marked.call("continue", peer="coder", approval="card", human=True)
        assert said["error"]["code"] == "HUMAN_REQUIRED"
        assert await new.continue_as("coder") and new.id == "one"


async def test_a_command_whose_mark_names_nobody_acts_as_the_host_above_it(box):
    async with conversation("one", kind="gemini", host=os.getpid()):
        for mark, acts_as in (("GEMINI_CLI_IN_SHELL", "one"), ("CODEX_THREAD_ID", "1")):
            assert box.json(None, "status", env={mark: "1"})["session"]["id"] == acts_as
