"""Which repository a call is made in, and so which tasks are on its board."""

from comms.system import folders, project

from ..server.connection import Call
from .rows import Row


class Place:
    """A call names its folder. An older client's does not, and is taken to be in its session's."""

    def __init__(self, call: Call, cwd: str) -> None:
        session = call.connection.session
        self.folder = cwd or (session.cwd if session else "")
        self.repository: str | None = None
        if self.folder.startswith("/") and (found := project.of(self.folder)).checkout:
            self.repository = folders.storable(found.root)

    def shows(self, row: Row) -> bool:
        return self.shows_project(row.project)

    def shows_project(self, repository: str | None) -> bool:
        return repository in (None, self.repository) or not self.folder
