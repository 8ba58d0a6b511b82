"""The browser, with no terminal."""

import asyncio

from comms.ui.render.text import paint
from comms.ui.screens.browser import Browser
from comms.ui.screens.inspector import ViewPage


async def test_tab_passes_over_a_page_that_cannot_load_and_says_why(join):
    pages = [ViewPage("comms"), ViewPage("comms", id="x-99"), ViewPage("comms", held=True)]
    browser, changed = Browser(pages), asyncio.Event()
    browser.changed = changed.set
    running = asyncio.create_task(browser.run(await join("a")))
    browser.press("tab")
    while "[Held]" not in (screen := paint(browser.lines(80, 10), colour=False)):
        await changed.wait()
        changed.clear()
    assert "There is no exchange x-99" in screen
    browser.press("q")
    await running
