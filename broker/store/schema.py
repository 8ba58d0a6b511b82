"""The store's formats. `migrations/N.sql` takes a store from `user_version` N - 1 to N.

A released file is frozen: a test holds its checksum. Change the schema in a new one.
"""

import os

_FOLDER = os.path.join(os.path.dirname(__file__), "migrations")


def _read(number: int) -> str:
    with open(os.path.join(_FOLDER, f"{number}.sql"), encoding="utf-8") as file:
        return file.read()


FORMAT = 4
MIGRATIONS = [_read(number) for number in range(1, FORMAT + 1)]
