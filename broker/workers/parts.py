"""Makes the workers' parts, hands each what it needs, and says who hears of what."""

from collections.abc import Callable

from comms.system.config import ConfigFile
from comms.system.home import Home

from ..consent.projection import Projection
from ..consent.requests import Requests
from ..mail.asks import Asks
from ..mail.mailbox import Mailbox
from ..mail.post import Post
from ..mail.takers import Takers
from ..server.changes import Changes
from ..server.connection import Call
from ..server.cycle import Cycle
from ..server.events import Event
from ..server.watches import Watches
from ..store.database import Store
from .charters import Charters
from .errands import Errands
from .finding import Finder
from .handlers import WorkerHandlers
from .life import Workers
from .mail import WorkerMail
from .permits import Permits
from .revivals import Revivals
from .runs import Run, Runs
from .silences import Silences
from .views import WorkerViews
from .waits import Waits


class WorkerParts:
    def __init__(
        self,
        *,
        home: Home,
        store: Store,
        config: ConfigFile,
        cycle: Cycle,
        changes: Changes,
        watches: Watches,
        projection: Projection,
        requests: Requests,
        mailbox: Mailbox,
        takers: Takers,
        asks: Asks,
        post: Post,
        runs: Runs,
        revivals: Revivals,
        worker_of: Callable[[str], Run | None],
    ) -> None:
        directory = projection.directory
        charters = Charters(store, cycle, changes, watches)
        errands = Errands(home, store, cycle, changes, watches)
        mail = WorkerMail(store, directory, projection.contacts, mailbox, post)
        waits = Waits(store, cycle, watches, directory, projection.holds, mailbox, takers, runs)
        workers = Workers(
            home, store, config, cycle, watches, directory, runs, charters, errands, mail, waits
        )
        self.workers = workers
        self.mail = mail
        self.revivals = revivals
        self.finder = Finder(directory, runs, worker_of)
        self.permits = Permits(store, directory, requests)
        self.silences = Silences(cycle, changes, runs)
        self.views = WorkerViews(home, store, projection, workers.halts)
        self.reported: Event[Call, Run] = Event(cycle)
        self.handlers = WorkerHandlers(
            projection,
            mailbox,
            post,
            workers,
            mail,
            self.finder,
            self.views,
            self.silences,
            self.reported,
        )

        asks.other_waits.append(waits.awaited_by)
        waits.blocked.in_transaction(asks.now_blocked)
        post.stored.in_transaction(waits.mail_stored)
        charters.spent.in_transaction(workers.interrupt)
        errands.ended.in_transaction(workers.schedule)
