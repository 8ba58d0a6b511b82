"""A worker's question reaches a person, who answers it from any terminal."""

import asyncio

import comms
from comms.protocol import message_ids
from comms.protocol.operations.todo import AnswerWorker, ListTodo
from support.clients import refused, yes


async def test_it_waits_though_its_parent_has_gone_and_anybody_there_can_answer(box, team, join):
    async with comms.connect(session_id="boss", home=box.home, approve=yes) as boss:
        await boss.workers.spawn("reader", "work")
        puppet = await asyncio.to_thread(team.meet)
    puppet.begin("comms('ask', 'boss', 'Tabs or spaces?')")

    person = await join("person")
    (item,) = (await person.link.request(ListTodo(wait=True, human=True))).items
    assert (item.kind, item.text) == ("question", "Tabs or spaces?")
    (unattended,) = (await person.link.request(ListTodo())).items
    assert unattended.id == item.id and "Tabs" not in repr(unattended)

    answer = AnswerWorker(id=message_ids.new(), question=item.worker, text="Spaces")
    with refused("HUMAN_REQUIRED"):
        await person.link.request(answer)
    answer.human = True
    await person.link.request(answer)
    status, result = await asyncio.to_thread(puppet.answer)
    assert (status, result["results"][0]["reply"]["text"]) == (0, "Spaces")
    assert (await person.link.request(ListTodo(human=True))).items == []
    answer.id = message_ids.new()
    with refused("NOT_FOUND"):
        await person.link.request(answer)


async def test_a_question_to_a_program_that_listens_is_left_to_it(boss, team):
    await boss.workers.spawn("reader", "work")
    puppet = await asyncio.to_thread(team.meet)
    puppet.begin("comms('ask', 'boss', 'Tabs or spaces?')")
    await boss.take(wait=60)
    assert (await boss.link.request(ListTodo(human=True))).items == []
