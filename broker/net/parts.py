"""The parts of the broker that the network is handed."""

from typing import NamedTuple

from comms.system.config import ConfigFile
from comms.system.home import Home

from ..consent.contacts import Contacts
from ..consent.requests import Requests
from ..mail.asks import Asks
from ..mail.mailbox import Mailbox
from ..mail.post import Post
from ..mail.rows import Row
from ..server.changes import Changes
from ..server.cycle import Cycle
from ..server.events import Event
from ..sessions.directory import Directory
from ..store.database import Store


class Parts(NamedTuple):
    home: Home
    store: Store
    cycle: Cycle
    changes: Changes
    config: ConfigFile
    directory: Directory
    contacts: Contacts
    requests: Requests
    mailbox: Mailbox
    asks: Asks
    post: Post
    swept: Event[float]  # the history has been pruned
    unanswered: Event[Row]  # an agent here has left a request without a reply
