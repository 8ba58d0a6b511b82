"""What a viewer is shown of a worker.

Anyone in the scope sees that it exists and how it stands. Its assignment, result and transcript
are mail between the worker and whoever gave that assignment, and follow the rules for mail.
"""

from comms.protocol.worker_records import INLINE_BYTES, Worker, file_of, transcript_of
from comms.system.home import Home

from ..consent.projection import Projection, Viewer
from ..mail import rows
from ..mail.projection import entry
from ..store.database import Store
from . import reports
from .halts import Halts
from .runs import Run

_FROM_RUN = Worker._fields & Run._fields - {"plan", "subject", "result", "worktree"}


class WorkerViews:
    def __init__(self, home: Home, store: Store, projection: Projection, halts: Halts) -> None:
        self._halts = halts
        self._home = home
        self._store = store
        self._projection = projection

    def summary(self, viewer: Viewer, run: Run) -> Worker:
        session = self._projection.directory.sessions[run.id]
        me = viewer.me
        worker = Worker(
            name=viewer.label(session),
            scope=session.scope,
            profile=run.plan.profile,
            withheld=self._withheld(viewer, run),
            **{name: getattr(run, name) for name in _FROM_RUN},
        )
        if viewer.human or (me and me.id in (run.parent, run.recipient, run.id)):
            worker.plan = run.plan
            worker.subject = run.subject
            worker.worktree = run.worktree
            worker.checkout = run.terms.checkout if run.worktree else None
        if run.live and run in self._halts:
            worker.state = "stopping"
            worker.detail = self._halts.detail(run)
        if not worker.withheld:
            worker.transcript = transcript_of(self._home, run.id)
            worker.tool = session.tool if run.live else None
        return worker

    def whole(self, viewer: Viewer, run: Run) -> Worker:
        worker = self.summary(viewer, run)
        if worker.withheld or not (row := rows.find(self._store, "id", run.result)):
            return worker
        worker.reply = entry(self._store, viewer, row).message
        if run.result_bytes:
            worker.result_file = file_of(self._home, run.id, run.generation, "result")
        if run.outcome == "completed":
            worker.result = row.text if run.result_bytes else ""
        else:
            worker.partial = reports.partial(row.text)
        if worker.result or worker.partial:
            worker.cut = run.result_bytes > INLINE_BYTES
        return worker

    def _withheld(self, viewer: Viewer, run: Run) -> str | None:
        if viewer.human:
            return None
        if not viewer.me or viewer.me.id != run.recipient:
            return "private"
        if self._projection.contacts.stance(run.recipient, run.id) != "open":
            return "revoked"
        return viewer.hold()
