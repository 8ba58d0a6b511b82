"""The files that agents have just edited, and the warnings that they have had. Pure.

Both live in memory only. A new broker forgets them, and at worst repeats one warning.
"""

from collections.abc import Iterator

RECENT_SECONDS = 10 * 60.0
_MOST = 4096  # files for one session, and warnings for one session


class Edits:
    def __init__(self) -> None:
        self._edited: dict[str, dict[str, float]] = {}  # session: {path: when}, oldest first
        self._warned: dict[str, dict[tuple[str, str], None]] = {}  # session: {(cause, path)}

    def note(self, session_id: str, path: str, now: float) -> None:
        files = self._edited.setdefault(session_id, {})
        if now - files.pop(path, now) > RECENT_SECONDS:
            self._warn_afresh(session_id, path)
        files[path] = now
        if len(files) > _MOST:
            del files[next(iter(files))]

    def editors(self, path: str, now: float) -> Iterator[tuple[str, float]]:
        """Each session that has just edited this file, and when."""
        for session_id, files in self._edited.items():
            if path in files and now - files[path] <= RECENT_SECONDS:
                yield session_id, files[path]

    def recent(self, now: float) -> Iterator[tuple[str, str, float]]:
        for session_id, files in self._edited.items():
            for path, when in reversed(files.items()):
                if now - when > RECENT_SECONDS:
                    break
                yield session_id, path, when

    def is_news(self, session_id: str, cause: str, path: str) -> bool:
        """True the first time that it is asked. The cause of an edit is its editor's ID."""
        had = self._warned.setdefault(session_id, {})
        if (cause, path) in had:
            return False
        had[cause, path] = None
        if len(had) > _MOST:
            del had[next(iter(had))]
        return True

    def forget(self, session_id: str) -> None:
        self._edited.pop(session_id, None)
        self._warned.pop(session_id, None)

    def _warn_afresh(self, editor_id: str, path: str) -> None:
        """Its editor has come back to the file after a long while, which is news again."""
        for had in self._warned.values():
            had.pop((editor_id, path), None)
