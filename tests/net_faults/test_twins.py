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


def problems(machine):
    network = machine.network()
    return " ".join(each.problem or "" for each in [*network.machines, network.relay] if each)


@pytest.mark.parametrize("connect", [pytest.param(by_relay, marks=needs_server), by_pipe])
async def test_the_copy_is_kept_out_and_named_and_every_receipt_is_true(machine, connect):
    original, copy, other = machine("original"), machine("copy"), machine("other")
    connect(original, other)
    sender = await other.join("sender")
    original.run(None, "broker", "stop")
    await until(lambda: not original.brokers() and not original.links())
    shutil.copytree(
        original.home, copy.home, ignore=shutil.ignore_patterns("*.sock"), dirs_exist_ok=True
    )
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


async def test_a_copy_with_a_new_key_is_another_machine_and_repeats_nothing(machine):
    near, far = machine("near"), machine("far")
    near.pipe_to(far)
    receiver = await far.join("receiver")
    async with near.connect("sender") as sender:
        await near.sees("receiver@far")
        old = await sender.send("receiver@far", "under the old key")
        await reaches(sender, old.id, "held")
    near.run(None, "broker", "stop")
    await until(lambda: not near.brokers() and not near.links())
    near.renew_key()
    near.pipe_to(far)
    async with near.connect("sender") as sender:
        await near.sees("receiver@far")
        new = await sender.send("receiver@far", "under the new key")
        await reaches(sender, new.id, "held")
    held = (await receiver.inspect(held=True)).messages
    assert len(held) == 2
