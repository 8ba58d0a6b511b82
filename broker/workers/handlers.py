"""Looking at workers and controlling them, and what their supervisors ask and report.

`starting.py` and `followups.py` have the handlers that queue a run.
"""

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations import Done
from comms.protocol.operations import workers as ops
from comms.protocol.records import Message, Receipt
from comms.protocol.worker_records import Ending, Usage, Worker

from ..consent.projection import Projection
from ..mail.mailbox import Mailbox
from ..mail.post import Post
from ..server.connection import Call
from ..server.events import Event
from ..server.router import handles
from .finding import Finder
from .life import STOP_SECONDS, Workers
from .mail import WorkerMail
from .runs import Run
from .silences import Silences
from .views import WorkerViews

_LISTED = 500
_UNSAVED_STOP_SECONDS = STOP_SECONDS + 10  # by then the broker has ended its processes itself


class WorkerHandlers:
    def __init__(
        self,
        projection: Projection,
        mailbox: Mailbox,
        post: Post,
        workers: Workers,
        mail: WorkerMail,
        finder: Finder,
        views: WorkerViews,
        silences: Silences,
        reported: Event[Call, Run],
    ) -> None:
        """`reported` is emitted for a supervisor's last call, which can be given more to do."""
        self._projection = projection
        self._mailbox = mailbox
        self._post = post
        self._workers = workers
        self._runs = workers.runs
        self._mail = mail
        self._finder = finder
        self._views = views
        self._silences = silences
        self._reported = reported

    @handles(ops.ListWorkers)
    def workers(self, call: Call, request: ops.ListWorkers) -> ops.WorkerList:
        viewer = self._projection.of(call, request.piped)
        runs = [run for run in self._runs.latest(_LISTED) if self._finder.is_visible(call, run)]
        return ops.WorkerList(workers=[self._views.summary(viewer, run) for run in runs])

    @handles(ops.GetWorker)
    def worker(self, call: Call, request: ops.GetWorker) -> Worker:
        run = self._finder.find(call, request)
        return self._views.whole(self._projection.of(call, request.piped), run)

    @handles(ops.WaitForWorker)
    def wait(self, call: Call, request: ops.WaitForWorker) -> None:
        self._when_over(call, request, [self._finder.find(call, request)], yields=True)

    @handles(ops.StopWorker)
    def stop(self, call: Call, request: ops.StopWorker) -> None:
        run = self._finder.controlled(call, request, by_ancestors=True)
        family = self._runs.subtree(run)
        detail = f"{'A person' if call.human else call.session.id} stopped it."

        def answer() -> Worker:
            return self._views.summary(self._projection.of(call, request.piped), run)

        def without_the_store() -> None:
            self._workers.stop_unsaved(run, detail)
            self._workers.waits.until(
                call,
                lambda: answer() if all(map(self._workers.halts.is_over, family)) else None,
                at_the_latest=(_UNSAVED_STOP_SECONDS, answer),
            )

        call.if_unsaved = without_the_store
        self._when_over(call, request, family, yields=False)
        self._workers.stop(run, detail)

    @handles(ops.Steer)
    def steer(self, call: Call, steer: ops.Steer) -> Receipt:
        earlier = self._post.earlier(steer.id)
        if earlier and earlier.recipient == steer.worker:
            return self._mailbox.receipt(earlier, earlier.state)
        run = self._finder.controlled(call, steer)
        if run.state not in ("queued", "running"):
            fix = Hint("Give it more to do with {}.", Do("followup", run.id, "TEXT"))
            raise CommsError("WORKER_STATE", f"{run.id} is {run.state}, so cannot be steered.", fix)
        subject = "New directions from a person" if call.human else "New directions"
        by = call.connection.session.id if call.connection.session else None
        row = self._mail.steer(run, by, steer.id, subject, steer.text)
        return self._mailbox.receipt(row, "stored")

    @handles(ops.Launched)
    def launched(self, call: Call, request: ops.Launched) -> Worker:
        run = self._finder.controlled(call, request)
        self._workers.unlaunched(run, request.failure)
        return self._views.summary(self._projection.of(call, request.piped), run)

    def _when_over(
        self, call: Call, request: ops.NamedWorker, family: list[Run], yields: bool
    ) -> None:
        def over() -> bool:
            return not any(run.live for run in family)

        def answer(claimed: bool, question: Message | None) -> Worker:
            worker = self._views.whole(self._projection.of(call, request.piped), family[0])
            worker.claimed = claimed
            worker.question = question
            return worker

        self._workers.waits.for_result(call, family[0], over, answer, yields)

    # For supervisors

    @handles(ops.Supervise)
    def supervise(self, call: Call, request: ops.Supervise) -> None:
        run = self._own(call, request)
        self._workers.supervise(call, run, request.seen)
        self._silences.heard(run)

    @handles(ops.ReportProgress)
    def progress(self, call: Call, report: ops.ReportProgress) -> Done:
        run = self._own(call, report)
        if not run.live:
            return Done()
        before = usage = run.usage
        if report.usage:
            usage = Usage.load({str(name): amount for name, amount in report.usage.items()})
        self._runs.save(
            run,
            context=report.context,
            usage=usage,
            trouble=report.trouble,
            preparing=report.preparing,
        )
        self._silences.heard(run)
        if usage and usage != before:
            self._workers.spend(run, before, usage)
        return Done()

    @handles(ops.WaitForChildren)
    def children(self, call: Call, request: ops.WaitForChildren) -> None:
        run = self._own(call, request)

        def answer() -> Done | None:
            children = (other for other in self._runs.unparked.values() if other.parent == run.id)
            return None if any(child.live for child in children) else Done()

        self._workers.waits.until(call, answer)

    @handles(ops.Halted)
    def halted(self, call: Call, request: ops.Halted) -> Done:
        self._workers.halted(self._own(call, request))
        return Done()

    @handles(ops.EndWorker)
    def end(self, call: Call, request: ops.EndWorker) -> Done:
        run = self._own(call, request)
        given = {name: getattr(request, name) for name in Ending._fields}
        self._workers.end(run, Ending(**given))
        self._reported.emit(call, run)
        return Done()

    def _own(self, call: Call, request: ops.OwnRun) -> Run:
        run = self._runs.get(call.session.id, request.generation)
        if not run or self._projection.directory.receivers.get(run.id) is not call.connection:
            raise CommsError("WORKER_STATE", "Only a worker's supervisor can do this.")
        return run
