"""One request on several screens."""

import pytest

from comms import CommsError


def test_a_card_that_was_answered_elsewhere_goes_from_every_screen(terminal, other):
    a, _, _ = other("a"), other("b"), other("c")
    for peer in "bc":
        with pytest.raises(CommsError, match="has to approve"):
            a.send(peer, "hello")
    walker, hub = terminal("approve"), terminal("hub")
    hub.wait("2 need you")
    hub.press("enter")
    for screen in (walker, hub):
        screen.wait("[y/N]")
        assert "Let a contact b?" in screen.text and b"\a" in walker.raw
    a.approve("b")
    hub.wait("answered or withdrawn meanwhile")
    assert "[y/N]" not in hub.text
    walker.wait("[y/N] withdrawn")
    walker.wait(lambda screen: "contact c?" in screen and screen.endswith("[y/N]"))
    walker.press("y")
    assert walker.exit_status() == 0 and a.listed("c")["approved"]
