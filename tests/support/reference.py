"""The docs' tables that come from the code. `make docs` writes them, and a test compares them."""

import inspect
import re
from pathlib import Path

from comms.commands import declaring
from comms.protocol import operations
from comms.protocol.errors import CODES
from comms.ui.commands import help, table

DOCS = Path(__file__).parents[2] / "docs/reference"


def operations_table():
    rows = ["| Operation | Arguments | Result | Does |", "|---|---|---|---|"]
    for name, operation in sorted(operations.table().items(), key=lambda item: item[1].__module__):
        if operation.internal:
            continue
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


def commands_list():
    """An option is explained where it first comes under a heading, and after that only named."""
    rows = []
    for heading, summaries in table.listed(in_shell=True).items():
        rows += ["", f"## {heading}"]
        explained = set()
        for command in table.everything():
            name = command.name.split()[0]
            if name not in summaries:
                continue
            forms = " or ".join(f"`{command.name}{form}`" for form in command.forms())
            where = " (shell only)" if table.only_in_shell(name) else ""
            rows += ["", f"**{forms}**{where}. {command.summary}. {command.details}".strip()]
            shown = [each for each in command.options if each not in declaring.COMMON]
            known = [each for each in shown if (each.usage, help.meaning(each)) in explained]
            items = [f"- `{o.usage}`: {help.meaning(o)}" for o in shown if o not in known]
            if known:
                items.append(f"- As above: {', '.join(f'`{each.label}`' for each in known)}")
            rows += ["", *items] if items else []
            explained.update((each.usage, help.meaning(each)) for each in shown)
    return rows


def pages():
    """Each page, as it has to be. A table is found by its first column's heading."""
    for name, rows in (("protocol.md", operations_table()), ("errors.md", errors_table())):
        start = re.escape(rows[0].split(" | ")[0])
        before, after = re.split(
            rf"^{start} \|.*\n(?:\|.*\n)*", (DOCS / name).read_text(), flags=re.M
        )
        yield DOCS / name, before + "\n".join(rows) + "\n" + after
    written, mark, _ = (DOCS / "commands.md").read_text().partition(" -->\n")
    yield DOCS / "commands.md", written + mark + "\n".join(commands_list()) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
