"""A copy of a home runs beside its original, with the same key."""

import shutil

import pytest

from support.machines import needs_server, reaches, until


def by_relay(original, other):
    other.run_relay()
    original.use_relay(other)
    original.pair(other)


def by_pipe(original, other):
    original.pipe_to(other)


async def copy_home(original, copy):
    await original.stop()
    sockets = shutil.ignore_patterns("*.sock")
    shutil.copytree(original.home, copy.home, ignore=sockets, dirs_exist_ok=True)


def problems(machine):
    network = machine.network()
    return " ".join(each.problem or "" for each in [*network.machines, network.relay] if each)


@pytest.mark.parametrize("connect", [pytest.param(by_relay, marks=needs_server), by_pipe])
async def test_the_copy_is_kept_out_and_named_and_every_receipt_is_true(machine, connect):
    original, copy, other = machine("original"), machine("copy"), machine("other")
    connect(original, other)
    sender = await other.join("sender")
    await copy_home(original, copy)
    receiver = await original.join("receiver")
    await original.sees("sender@other")
    await other.sees("receiver@original")
    await receiver.pair("sender@other")

    copy.network()
    sent = [await sender.send("receiver@original", "while the copy starts")]
    await until(lambda: str(original.home) in problems(copy))
    assert "carries no mail" in problems(copy)
    await until(lambda: str(copy.home) in problems(original) + problems(other))
    sent += [await sender.send("receiver@original", str(number)) for number in range(5)]
    for receipt in sent:
        await reaches(sender, receipt.id, "stored")
    assert len(await receiver.take()) == len(sent)
    assert other.view_of(original).refused == 0


async def test_a_copy_that_runs_while_the_original_is_off_undoes_no_receipt(machine):
    original, copy, other = machine("original"), machine("copy"), machine("other")
    by_pipe(original, other)
    sender = await other.join("sender")
    await copy_home(original, copy)
    async with original.connect("receiver") as receiver:
        await original.sees("sender@other")
        await other.sees("receiver@original")
        await receiver.pair("sender@other")
        sent = await sender.send("receiver@original", "for the original")
        await reaches(sender, sent.id, "stored")
    await original.stop()
    copy.network()
    await until(lambda: other.view_of(original).lost_there)
    await copy.stop()
    async with original.connect("receiver") as receiver:
        await receiver.admit([message.id for message in await receiver.take()])
        await reaches(sender, sent.id, "admitted")


@needs_server
async def test_only_one_carries_after_the_original_was_frozen_while_its_copy_started(machine):
    original, copy, other = machine("original"), machine("copy"), machine("other")
    by_relay(original, other)
    await copy_home(original, copy)
    await until(lambda: original.view_of(other).reachable)
    (link,) = original.links()
    link.suspend()
    await until(lambda: copy.view_of(other).reachable)
    link.resume()
    twins = {original, copy}
    (out,) = await until(lambda: [each for each in twins if "carries no mail" in problems(each)])
    (carrying,) = twins - {out}
    await until(lambda: carrying.view_of(other).reachable)
    assert not out.network().relay.connected


async def test_a_copy_with_a_new_key_is_another_machine_and_repeats_nothing(machine):
    near, far = machine("near"), machine("far")
    near.pipe_to(far)
    receiver = await far.join("receiver")
    async with near.connect("sender") as sender:
        await near.sees("receiver@far")
        old = await sender.send("receiver@far", "under the old key")
        await reaches(sender, old.id, "held")
    await near.stop()
    near.renew_key()
    near.pipe_to(far)
    async with near.connect("sender") as sender:
        await near.sees("receiver@far")
        new = await sender.send("receiver@far", "under the new key")
        await reaches(sender, new.id, "held")
    held = (await receiver.inspect(held=True)).messages
    assert len(held) == 2
