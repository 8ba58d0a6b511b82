"""The store's formats. `migrations/N.sql` takes a store from `user_version` N - 1 to N.

A released file is frozen: a test holds its checksum. Change the schema in a new one.
"""

import os

_FOLDER = os.path.join(os.path.dirname(__file__), "migrations")


def _read() -> list[str]:
    scripts: dict[int, str] = {}
    for name in sorted(os.listdir(_FOLDER)):
        number = int(name.removesuffix(".sql").partition("-")[0])
        with open(os.path.join(_FOLDER, name), encoding="utf-8") as file:
            scripts[number] = scripts.get(number, "") + file.read()
    return [scripts[number] for number in sorted(scripts)]


MIGRATIONS = _read()
