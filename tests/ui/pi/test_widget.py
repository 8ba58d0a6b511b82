"""The list of workers and tasks above Pi's editor."""

from comms.ui.pi.team import widget
from comms.ui.render.text import paint


async def test_it_leads_with_titles_and_keeps_to_its_height(join):
    a = await join("a")
    tasks = [await a.tasks.add(f"Mend part {n}") for n in range(12)]
    assert [len(widget([], tasks, 80, height)) for height in (0, 1, 3, 10)] == [0, 1, 3, 10]
    assert paint(widget([], tasks, 80, 2), False).split("\n")[1].startswith("○ Mend part 0 ")
