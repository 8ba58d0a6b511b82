"""Patches, transcripts and what work has cost."""

from comms.protocol.task_records import Task
from comms.protocol.worker_records import Charter, Usage
from comms.ui.render import patches, task_cards, task_panel, transcripts
from comms.ui.render.text import measure, paint
from comms.workers.transcript import Note
from support import repository


def test_a_patch_splits_only_at_gits_own_headings_and_numbers_its_lines(tmp_path):
    repository.create(tmp_path, **{"a b.txt": "one\n-- two\nthree\n"})
    forged = "one\ndiff --git a/forged b/forged\n++ plus\x1b[2J\nthree\n"
    repository.commit(tmp_path, **{"a b.txt": forged, "z": "\0binary"})
    text, binary = patches.files(repository.git(tmp_path, "diff", "HEAD~").encode())
    assert (text.name, text.added, text.removed, binary.name) == ("a b.txt", 2, 1, "z")
    assert paint(patches.lines(text, 60), False).split("\n")[2:] == [
        "    1  one",
        "    2 --- two",
        "    2 +diff --git a/forged b/forged",
        "    3 +++ plus\\x1b[2J",
        "    4  three",
    ]
    assert "Binary files" in paint(patches.lines(binary, 60), False)


def test_a_transcript_draws_markdown_and_folds_output_until_it_is_expanded():
    said = {
        "say": "It is **done**.",
        "command": "make test",
        "return": "\n".join(f"line {n}" for n in range(30)),
        "tool": 'Read {"path": "a.py", "lines": [1, 2]}',
    }
    notes = [Note(at=0, kind=kind, text=text) for kind, text in said.items()]
    folded = paint(transcripts.lines(notes, 40, expanded=False), False)
    assert folded.startswith("│ It is done.\n\n$ make test\n  … 26 more lines\n  line 26")
    assert folded.endswith("▸ Read a.py · 1 · 2")
    expanded = transcripts.lines(notes, 40, expanded=True)
    assert "  line 0\n" in paint(expanded, False) and max(map(measure, expanded)) <= 40


def test_a_cost_says_what_it_leaves_out():
    task = Task(
        id="t-1",
        scope="",
        state="accepted",
        assignee=None,
        usage=Usage(input_tokens=300, cost_usd=0.5),
    )
    assert task_cards.cost(task) == "300 tokens in, $0.5000"
    task.unpriced_tokens = 100
    left_out = "plus 100 tokens with no known price"
    assert task_cards.cost(task) == f"300 tokens in, $0.5000 {left_out}"
    assert "$0.50+" in paint(task_panel.rows([task], 100), False)
    assert f"$0.50 {left_out}" in paint(task_panel.headline(task, 100), False)
    assert f"$0.50 {left_out}" in paint(task_panel.totals([task], 100), False)
    task.charter = Charter(id="run-1", tokens=300, cost_usd=0.5, unpriced_tokens=100, halt="login")
    assert f"$0.50 {left_out}" in paint(task_panel.totals([task], 120), False)
