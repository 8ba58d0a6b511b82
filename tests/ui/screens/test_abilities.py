"""Cards and screens keep to what the terminal says that it can do."""

import re

import pytest


def test_a_card_on_a_dumb_terminal_has_no_escape_and_takes_its_answer(terminal, other):
    b = other("b")
    a = terminal("send", "b", "hello", session="a", env={"TERM": "dumb"})
    a.wait("[y/N]")
    a.press("y")
    assert a.exit_status() == 0
    assert b"\x1b" not in a.raw and "\n╰ Approve? [y/N] Yes\n" in a.text
    assert b.take()["text"] == "hello"


@pytest.mark.parametrize("command", ["hub", "join"])
def test_a_vt100_gets_no_colour_mouse_or_second_screen(terminal, b, command):
    b.send("a", "hello")
    screen = terminal(command, session="a", env={"TERM": "vt100"})
    screen.wait("hello")
    screen.press("c-c")
    screen.exit_status()
    assert set(re.findall(rb"\x1b\[\?(\d+)", screen.raw)) <= {b"1", b"7"}
    assert not re.search(rb"\x1b\[(\d+;)*[349]\d[;m]", screen.raw)


@pytest.mark.parametrize("locale", [{"LANG": "C"}, {"LC_ALL": "POSIX"}])
def test_a_locale_without_unicode_gets_ascii_on_a_screen_and_the_text_in_a_pipe(
    box, terminal, b, locale
):
    b.send("a", "naïve 漢字")
    shell = terminal(session="a", env=locale)
    shell.run("unset LC_CTYPE")  # which the Python that started this shell has set
    assert "| na?ve ????" in shell.run("comms log; comms log --markdown > out")
    shell.start("comms hub")
    shell.wait("na?ve")
    assert shell.raw.isascii()
    assert "naïve 漢字" in (box.cwd / "out").read_text()


def test_a_terminal_with_no_entry_here_is_taken_for_a_modern_one(terminal, b):
    hub = terminal("hub", env={"TERM": "xterm-from-the-future"})
    hub.wait("● b")
    assert hub.colours
