"""The mouse and joined emoji on the full screen."""


def test_a_click_selects_then_opens_and_the_wheel_scrolls(terminal, b):
    b.send("a", "first 👨‍👩‍👧")
    b.send("a", "second\n" + "\n".join(f"line {n}" for n in range(40)))
    hub = terminal("hub", rows=20)
    hub.wait("second")
    assert "first 👨‍👩‍👧 ".encode() in hub.raw  # in one piece, or a terminal would not join it
    hub.click("second")
    hub.wait("▌   second")
    hub.click("second")
    hub.wait("│ line 3\n")
    hub.type("\x1b[<65;5;5M" * 3)
    hub.wait_gone("│ line 3\n")
    hub.press("escape")
    hub.wait("Exchanges")
    hub.click("Tasks")
    hub.wait("[Tasks]")
