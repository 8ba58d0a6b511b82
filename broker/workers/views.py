"""What a viewer is shown of a worker.

Anyone in the scope sees that it exists and how it stands. Its assignment, result and transcript
are mail between worker and parent, and follow the rules for mail.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from comms.protocol.worker_records import INLINE_BYTES, Worker, file_of, transcript_of

from ..inspect.projection import Viewer
from ..mail.messages import find
from .runs import Run

if TYPE_CHECKING:
    from ..core import Core

_FROM_RUN = Worker._fields & Run._fields - {"plan", "subject", "result"}


def summary(core: Core, viewer: Viewer, run: Run) -> Worker:
    session, me = core.directory.sessions[run.id], viewer.me
    worker = Worker(
        name=viewer.label(session),
        scope=session.scope,
        profile=run.plan.profile,
        **{name: getattr(run, name) for name in _FROM_RUN},
    )
    if viewer.human or (me and me.id in (run.parent, run.id)):
        worker.plan, worker.subject = run.plan, run.subject
    if viewer.human:
        worker.withheld = None
    elif not me or me.id != run.parent:
        worker.withheld = "private"
    elif core.contacts.stance(me.id, run.id) != "open":
        worker.withheld = "revoked"
    else:
        worker.withheld = core.mailbox.hold(me)
    if not worker.withheld:
        worker.transcript = transcript_of(core.home, run.id)
        worker.tool = session.tool if run.live else None
    return worker


def whole(core: Core, viewer: Viewer, run: Run) -> Worker:
    worker = summary(core, viewer, run)
    if worker.withheld or not (row := find(core.store, "id", run.result)):
        return worker
    worker.reply = viewer.entry(row).message
    if run.result_bytes:
        worker.result_file = file_of(core.home, run.id, run.generation, "result")
    if run.outcome == "completed":
        worker.result = row.text if run.result_bytes else ""
        worker.cut = run.result_bytes > INLINE_BYTES
    return worker
