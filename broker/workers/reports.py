"""The words of a result. Pure.

A completed run's text is the worker's own, exactly, since a program may parse it. What comms has
to add, such as the branch that holds the work, goes in the refs.
"""

from comms.protocol.worker_records import Ending, file_of
from comms.system.home import Home

from .runs import Run

_NAMED = 10
_PARTIAL = "What follows is partial:\n"


def detail(ending: Ending, unread: int) -> str:
    sentences = [ending.detail]
    if unread:
        sentences.append(f"It never read {unread} of its directions.")
    if ending.spared:
        sentences.append(f"Left running, since it may be serving you: {', '.join(ending.spared)}.")
    return " ".join(sentences).strip()


def text(run: Run, ending: Ending) -> str:
    if run.outcome == "completed":
        return ending.text if ending.text.strip() else "It completed with no output."
    reason = f"No result: {run.detail}"
    if run.leftover:
        reason += " Some of its processes may still run."
    reason = f"{reason}\n{ending.text}".rstrip()
    if ending.partial.strip():
        gap = "\n" if ending.text.strip() else " "
        return reason + gap + _PARTIAL + ending.partial
    return reason


def partial(result_text: str) -> str | None:
    """What `text` was given of a run that did not complete."""
    return result_text.partition(_PARTIAL)[2] or None


def refs(home: Home, run: Run, ending: Ending, prepared: bool) -> list[str]:
    """`prepared`: its worktree was made whole, which is when it gets its branch."""
    found = []
    if ending.cut:
        found.append(file_of(home, run.id, run.generation, "result"))
    if (worktree := run.worktree) and prepared and run.supervisor:
        unchanged = "" if run.has_change else ", with no change"
        found.append(f"branch {worktree.branch} in {worktree.path}{unchanged}")
    if snapshot := ending.snapshot:
        found += [f"cannot land: {fault}" for fault in snapshot.faults[:_NAMED]]
        found += [f"ignored, so in no commit: {path}" for path in snapshot.ignored[:_NAMED]]
        found += [f"left out, as it leads outside: {path}" for path in snapshot.left_out[:_NAMED]]
    if run.outcome == "completed":  # any other has its detail in the text
        found += [f"left running: {name}" for name in ending.spared]
    return found
