"""The `/comms` table, on a surface with no terminal."""

import pytest

from comms.ui.render.text import paint
from comms.ui.slash import candidates
from comms.ui.slash.commands import COMMANDS, Slash


class Paper:
    text = ""

    async def show(self, draw):
        self.text = paint(draw(200), colour=False)


async def test_a_word_that_has_no_use_is_refused_and_nothing_is_done(pair):
    a, b = pair
    slash = Slash(a, paper := Paper())
    sent = await a.send("b", "kept")
    wordless = [f"{name} b" for name, command in COMMANDS.items() if not command.usage]
    assert "pause b" in wordless
    others = [f"cancel {sent.id} too", "revoke --grant g-1 b", "revoke --all", "approve b --fro 1h"]
    others += ["peers --limit x", "help ask more", "reply h-1234 --timeout 5 text", "name --x"]
    for line in wordless + others:
        assert (await slash.attempt(line)).code == "USAGE", line
        assert f"Type: /comms {line.split()[0]}" in paper.text
    assert not (await a.status()).session.paused and not (await b.status()).session.paused
    assert (await a.peers())[0].approved
    assert [message.text for message in await b.take()] == ["kept"]
    assert await slash.run("help ask") and "--also PEER" in paper.text


async def test_tab_offers_options_and_each_kind_of_word(pair):
    a, b = pair
    await b.send("a", "hello")
    (message,) = await a.take()
    grant = await a.grant(60, folder=".")
    slash = Slash(a, Paper())
    for line, wanted in {
        "ask --timeout 5 ": "b",
        "ask b --al": "--also",
        "ask b --also ": "b",
        "reply ": message.respond_to,
        "send b --corrects ": message.id,
        "inspect x": message.exchange,
        "revoke --grant ": grant.id,
        "help pau": "pause",
    }.items():
        assert [word for word, _ in await slash.complete(line)] == [wanted], line
    assert await slash.complete("ask b some text --al") == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_word_of_a_command_is_of_a_kind_that_tab_knows(name):
    command = COMMANDS[name]
    metavars = [word.strip("[].") for word in command.usage.split()]
    metavars += [option.split()[1] for option in command.options if " " in option]
    known = {*candidates.KINDS, "COMMAND"}
    assert [each for each in metavars if each not in known and not each.islower()] == []
