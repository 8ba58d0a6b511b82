"""The `/comms` table, on a surface with no terminal."""

import re

from comms.ui.commands import table
from comms.ui.render.text import paint
from comms.ui.slash.commands import Slash


class Paper:
    text = ""

    async def show(self, draw):
        self.text = paint(draw(200), colour=False)


async def test_a_word_that_has_no_use_is_refused_and_nothing_is_done(pair):
    a, b = pair
    slash = Slash(a, paper := Paper())
    sent = await a.send("b", "kept")
    wordless = [f"{each.name} b" for each in table.everything() if not each.words]
    wordless = [line for line in wordless if not table.only_in_shell(line.split()[0])]
    assert "pause b" in wordless
    others = [f"cancel {sent.id} too", "revoke --grant g-1 b", "revoke --all", "approve b --fro 1h"]
    others += ["peers --limit x", "reply h-1234 --timeout 5 text", "name --x"]
    for line in wordless + others:
        assert (await slash.attempt(line)).code == "USAGE", line
        assert re.search(rf"→ .*/comms (help )?{line.split()[0]}", paper.text), paper.text
    assert not (await a.status()).session.paused and not (await b.status()).session.paused
    assert (await a.peers())[0].approved
    assert [message.text for message in await b.take()] == ["kept"]
    assert await slash.run("help ask") and "--also TO" in paper.text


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


async def test_an_option_among_the_words_is_an_option_and_one_after_the_text_is_refused(pair, join):
    a, b = pair
    c = await join("c")
    await a.pair("c")
    slash = Slash(a, paper := Paper())
    assert await slash.run("send b --also c hi")
    assert [m.text for each in (b, c) for m in await each.take()] == ["hi", "hi"]
    assert not await slash.run("send b hi --also c") and "--also goes before the text" in paper.text
    assert await slash.run('send b "quoted" --subject S') and await slash.run(
        "send b -- try --quiet"
    )
    assert [m.text for m in await b.take()] == ["quoted", "try --quiet"]

    assert not await slash.run("task add Fix it --criteria the tests pass")
    assert await slash.run('task add "Fix it" --criteria "It passes"')
    assert await slash.run("task claim t-1 mine now") and await slash.run("task review t-1")
    assert (await slash.attempt("task accept t-1 --revision 1")).code == "STALE"
    task = await a.tasks.get("t-1")
    assert (task.title, task.criteria, task.state) == ("Fix it", ["It passes"], "review")
