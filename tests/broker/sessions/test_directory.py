"""Sessions, names, presence and routing."""

import asyncio
import os
import sys

import pytest

import comms
from comms import Draft
from support.clients import Person, arrival, refused, texts, until, yes


async def presence(viewer):
    return {peer.id: peer.presence for peer in await viewer.peers(known=True)}


async def test_renaming_changes_no_route_and_no_approval(pair):
    a, b = pair
    await b.rename("reviewer")
    assert [(p.id, p.name, p.approved) for p in await a.peers()] == [("b", "reviewer", True)]
    await a.send("reviewer", "by name")
    await a.send("b", "by ID")
    assert await texts(b) == ["by name", "by ID"]


async def test_a_recipient_stays_pinned_while_its_card_is_open(join):
    person = Person()
    a = await join("a", approve=person)
    meant, other = await join("b", "reviewer"), await join("c")
    sending = asyncio.create_task(a.send("reviewer", "for b"))
    _, answer = await person.cards.get()
    await meant.rename("elsewhere")
    await other.rename("reviewer")
    answer.set_result(True)
    assert (await sending).to.id == "b"
    assert (await texts(meant), await texts(other)) == (["for b"], [])


async def test_several_matches_list_their_ids(join):
    a = await join("a")
    await join("b", "twin"), await join("c", "twin")
    with refused("AMBIGUOUS_PEER", "b (online), c (online)"):
        await a.send("twin", "hello")


async def test_an_id_that_is_also_anothers_name_is_ambiguous_until_spelled_out(join):
    a, owner = await join("a"), await join("b", "owner")
    await join("c", "b")
    with refused("AMBIGUOUS_PEER", "id:b (online), c (online)"):
        await a.send("b", "hello")
    await a.send("id:b", "hello")
    assert await texts(owner) == ["hello"]


@pytest.mark.upstream("id-prefix")
@pytest.mark.parametrize("typed", ["session-12", "reviewr", "Reviewer"])
async def test_a_near_miss_is_suggested_and_never_routed(join, typed):
    a, b = await join("a"), await join("session-1234", "reviewer")
    with refused("UNKNOWN_PEER", "Did you mean"):
        await a.send(typed, "hello")
    assert await b.take() == []


async def test_a_session_cannot_address_itself(join):
    with refused("UNKNOWN_PEER", "itself"):
        await (await join("a")).send("a", "hello")


@pytest.mark.upstream("namesake", "chosen-id", "reconnected-target")
async def test_a_namesake_inherits_nothing_and_the_same_id_everything(join):
    a = await join("a")
    async with comms.connect("reviewer", session_id="old"):
        await a.pair("old")
    await a.send("reviewer", "while offline")
    namesake = await join("new", "reviewer")
    assert await namesake.take() == []
    assert not next(peer for peer in await a.peers() if peer.id == "new").approved
    back = await join("old")
    await a.send("old", "just after")
    assert (back.name, await texts(back)) == ("reviewer", ["while offline", "just after"])


async def test_peers_lists_approved_then_others_then_offline_contacts(join):
    a = await join("a")
    async with comms.connect(session_id="absent"), comms.connect(session_id="absent-stranger"):
        await a.pair("absent")
    await join("stranger"), await join("zed")
    await a.pair("zed")
    listed = [(peer.id, peer.presence, peer.approved) for peer in await a.peers()]
    assert listed == [
        ("zed", "online", True),
        ("stranger", "online", False),
        ("absent", "offline", True),
    ]
    assert "absent-stranger" in await presence(a)


async def test_presence_follows_the_shell_and_the_receiver(box, join, wire):
    a = await join("a")
    shell = box.spawn("sleep", "600")
    wire().hello("b", shell=shell.pid)
    assert (await presence(a))["b"] == "away"
    async with comms.connect(session_id="b"):
        assert (await presence(a))["b"] == "online"
    shell.kill()
    async for _ in a.watch(everything=True):
        if (await presence(a))["b"] == "offline":
            break


async def test_a_closed_terminal_cannot_be_addressed_by_name(box, join, wire):
    a = await join("a")
    shell = box.spawn("sleep", "600")
    wire().hello(terminal=True, shell=shell.pid, name="gone")
    shell.kill()
    async for _ in a.watch(everything=True):
        if not await a.peers():
            break
    with refused("UNKNOWN_PEER", "closed"):
        await a.send("gone", "hello")


async def test_a_killed_host_goes_offline_though_its_adapter_lives(box, join, wire):
    a, host = await join("a"), box.spawn("sleep", "600")
    adapter = wire()
    adapter.hello("agent", receiver=True, kind="pi", agent=True, host=host.pid)
    host.kill()
    assert adapter.read() is None
    assert (await presence(a))["agent"] == "offline"


async def test_a_session_has_one_receiver_and_any_number_of_senders(pair, join):
    with refused("SESSION_IN_USE", "python"):
        await join("a")
    await (await join("a", receiver=False)).send("b", "from beside")
    assert (await arrival(pair[1])).sender.id == "a"


async def test_a_dead_receiver_is_replaced_though_its_socket_lives_on(box, wire):
    process = box.spawn(sys.executable, "-c", "input()", stdin=-1)
    assert "ok" in wire().hello("a", receiver=True, pid=process.pid)
    process.kill(), process.wait()
    assert "ok" in wire().hello("a", receiver=True)


@pytest.mark.upstream("replaced-connection")
async def test_a_replaced_connection_cannot_alter_its_successor(join, wire):
    viewer, old, new = await join("viewer"), wire(), wire()
    old.hello("a", receiver=True, client="same")
    new.hello("a", receiver=True, client="same")
    assert old.read() is None
    old.close()
    assert new.call("status")["ok"]["session"]["name"] == "a"
    assert await presence(viewer) == {"a": "online"}


@pytest.mark.upstream("scopes")
async def test_scopes_isolate_listing_routing_and_mail(pair, join, monkeypatch):
    a, b = pair
    await a.send("b", "default scope")
    monkeypatch.setenv("COMMS_SCOPE", "other")
    outsider, namesake = await join("c"), await join("d", "b")
    assert list(await presence(outsider)) == ["d"]
    with refused("UNKNOWN_PEER"):
        await outsider.send("a", "hello")
    await outsider.send("b", "other scope")
    with refused("SCOPE_MISMATCH"):
        await join("b", receiver=False)
    assert (await texts(b), await texts(namesake)) == (["default scope"], ["other scope"])


async def test_the_sender_comes_from_the_connection(pair, wire):
    bare = wire()
    bare.hello("a")
    said = bare.call("send", id="m-1", to="b", text="hi", sender="someone")
    assert "`sender` is not a known key" in said["error"]["message"]
    assert await pair[1].take() == []


async def test_looking_needs_no_session_and_sending_does(pair, wire):
    bare = wire()
    bare.hello()
    assert len(bare.call("peers")["ok"]["peers"]) == 2
    assert bare.call("send", id="m-1", to="b", text="hi")["error"]["code"] == "NO_SESSION"
    assert bare.call("take")["error"]["code"] == "NO_SESSION"


@pytest.mark.parametrize("session_id", ["", "a b", "../a", "x" * 129])
async def test_a_malformed_session_id_is_refused(join, session_id):
    with refused("BAD_INPUT", "session ID"):
        await join(session_id)


@pytest.mark.upstream("unchanged-presence")
async def test_pulses_show_activity_and_a_repeated_one_is_no_change(pair):
    a, b = pair

    async def shown(activity):
        async for _ in a.watch(everything=True):
            if ((peer := (await a.peers())[0]).activity, peer.tool) == activity:
                return (await a.status()).revision

    b.pulse(True, "bash")
    first = await shown(("busy", "bash"))
    for _ in range(3):
        b.pulse(True, "bash")
    b.pulse(False)
    second = await shown(("idle", None))
    assert second == first + 1


@pytest.mark.upstream("same-folder")
async def test_equivalent_paths_are_one_folder(box, join, wire):
    os.symlink(box.cwd, box.root / "link")
    person = await join("person", approve=yes)
    await person.grant(60, folder=f"{box.root}/link/../link")
    wire().hello("b", cwd=f"{box.root}/link/", receiver=True)
    a = await join("a", approve=None)
    assert (await a.post(Draft(to="b", text="no card"))).state == "stored"
    assert {peer.cwd for peer in await a.peers()} == {str(box.cwd)}
    await until(a, lambda status: status.grants[0].folder == str(box.cwd))
