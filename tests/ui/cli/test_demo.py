"""`comms demo`."""

import re

import pytest


def assert_nothing_is_left(box):
    assert [path.name for path in box.root.iterdir()] == ["project"]
    assert not list(box.cwd.iterdir())


def test_without_a_terminal_its_callback_approves_and_says_so(box):
    out = box.run(None, "demo").stdout
    steps = (
        "needs approval",
        "[y/N] Yes",
        "callback said Yes",
        "comms reply h-",
        "│ Ship it",
        "replied",
    )
    assert re.search(".*".join(map(re.escape, steps)), out, re.S), out
    assert_nothing_is_left(box)
    assert not box.brokers()


@pytest.mark.parametrize(
    ("key", "status", "shown"),
    [("y", 0, "│ Ship it"), ("n", 3, "You said No"), ("c-c", 130, "cancelled")],
)
def test_at_a_terminal_the_viewer_answers_the_card(box, terminal, key, status, shown):
    demo = terminal("demo", rows=60)
    demo.wait("[y/N]")
    demo.press(key)
    assert demo.exit_status() == status
    assert shown in demo.text and ("Ship it" in demo.text) == (key == "y")
    assert_nothing_is_left(box)
