"""The docs' tables that come from the code. `make docs` writes them, and a test compares them."""

import inspect
import re
from pathlib import Path

from comms.protocol import operations
from comms.protocol.errors import CODES

DOCS = Path(__file__).parents[2] / "docs/reference"


def operations_table():
    rows = ["| Operation | Arguments | Result | Does |", "|---|---|---|---|"]
    for name, operation in sorted(operations.table().items(), key=lambda item: item[1].__module__):
        arguments = [
            f"`{field}`" if field in operation._defaults else f"**`{field}`**"
            for field in operation._types
            if field != "human"
        ]
        does = " ".join(inspect.cleandoc(operation.__doc__).partition("\n\n")[0].split())
        rows.append(
            f"| `{name}` | {', '.join(arguments)} | {_result(operation.returns)} | {does} |"
        )
    return rows


def _result(record):
    """A record that only one subject uses is spelled out."""
    if ".operations" not in record.__module__:
        return record.__name__
    return ", ".join(f"`{field}`" for field in record._types)


def errors_table():
    rows = ["| Code | Exit | Outcome | Next action |", "|---|---|---|---|"]
    for code, (status, outcome, action) in CODES.items():
        rows.append(f"| `{code}` | {status} | {f'`{outcome}`' if outcome else ''} | {action} |")
    return rows


def pages():
    """Each page, as it has to be. A table is found by its first column's heading."""
    for name, rows in (("protocol.md", operations_table()), ("errors.md", errors_table())):
        start = re.escape(rows[0].split(" | ")[0])
        before, after = re.split(
            rf"^{start} \|.*\n(?:\|.*\n)*", (DOCS / name).read_text(), flags=re.M
        )
        yield DOCS / name, before + "\n".join(rows) + "\n" + after


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
