"""When waiting mail may enter a model. Pure: the broker and every host ask the same question.

The broker knows Pause and the count of batches, and enforces those. A host adds what only it can
see. The first reason that applies is the one to show, so they stand in order of how much the
person needs to hear of them.
"""

LOOP_LIMIT = 50

REASONS = {
    "paused": "intake is paused",
    "loop_guard": "the loop guard stopped intake after many batches with no human input",
    "dialog": "a card or the inspector is open",
    "human_input": "the person's own input goes first",
    "draft": "the person is typing",
    "busy": "a tool or the model is running",
}


def hold(
    *,
    paused: bool = False,
    batches: int = 0,
    loop_limit: int = LOOP_LIMIT,
    dialog: bool = False,
    human_input: bool = False,
    draft: bool = False,
    busy: bool = False,
    awaited: bool = False,
) -> str | None:
    """The reason to hold mail back, or None to let all of it in as one batch.

    `batches` counts those admitted since the last human input. `busy` is false at a turn boundary.
    `awaited` is the reply that settles an ask: the host is busy only with waiting for it.
    """
    applies = (paused, batches >= loop_limit, dialog, human_input, draft, busy and not awaited)
    return list(REASONS)[applies.index(True)] if any(applies) else None
