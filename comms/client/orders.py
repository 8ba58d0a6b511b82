"""From the arguments of a spawn, as a caller gave them, to an `Order`; and a batch's tasks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from comms.protocol import amounts, durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.tasks import NewTask
from comms.protocol.operations.workers import Order
from comms.protocol.records import Draft
from comms.protocol.task_records import SCHEDULED
from comms.protocol.worker_records import BATCH, MOST_ROUNDS, numbered

Schema = Mapping[str, Any] | bool
TOTAL_BYTES = limits.FRAME_BYTES * 3 // 4
_NOT_OPTIONS = ("text", "json_schema", "id", "assignment", "checkout", "base")
_OPTIONS = [name for name in Order._types if name not in _NOT_OPTIONS]
_KEYS = ("profile", "text", "schema", *_OPTIONS[1:])


def of(given: Mapping[str, Any]) -> Order:
    """The keys are those of a batch file. A task's order needs no `text`."""
    if not isinstance(given, Mapping) or "profile" not in given:
        raise CommsError("BAD_INPUT", "Each worker needs a `profile` and a `text`.")
    if unknown := [key for key in given if key not in _KEYS]:
        cause = f"{unknown[0]!a} is not a known key (known: {', '.join(_KEYS)})."
        raise CommsError("BAD_INPUT", cause)
    options = {key: _plain(key, given[key]) for key in _OPTIONS if given.get(key) is not None}
    if isinstance(options.get("timeout"), str):
        options["timeout"] = durations.parse(options["timeout"])
    if isinstance(options.get("max_tokens"), str):
        options["max_tokens"] = amounts.tokens(options["max_tokens"])
    for key in ("setup", "check"):
        if isinstance(options.get(key), str):
            options[key] = [options[key]]
    if options.get("rounds", 0) not in range(MOST_ROUNDS + 1):
        raise CommsError("BAD_INPUT", f"The rounds must be a number from 0 to {MOST_ROUNDS}.")
    if isinstance(cost := options.get("max_cost"), int | float) and not cost > 0:
        raise CommsError("BAD_INPUT", "A limit on cost must be more than 0 dollars.")
    options.setdefault("profile", "")
    return Order(text=given.get("text", ""), json_schema=packed(given.get("schema")), **options)


def batch(given: Sequence[Mapping[str, Any]]) -> list[Order]:
    _check_count(len(given))
    orders = []
    for number, each in enumerate(given, 1):
        try:
            orders.append(of(each))
            if "text" not in each:
                raise CommsError("BAD_INPUT", "Each worker needs a `profile` and a `text`.")
        except CommsError as error:
            raise numbered(error, number, len(given)) from None
    return orders


def check_texts(orders: Sequence[Order]) -> None:
    """Before anything is sent, since a frame could not hold more."""
    _check_count(len(orders))
    for number, order in enumerate(orders, 1):
        try:
            limits.check_draft(Draft(to="worker", text=order.text))
        except CommsError as error:
            raise numbered(error, number, len(orders)) from None
    if sum(len(f"{order.text}{order.json_schema}".encode()) for order in orders) > TOTAL_BYTES:
        cause = "Together the assignments are over the limit of 1.5 MiB."
        raise CommsError("TOO_LARGE", cause, "Split the batch.")


def new_tasks(items: Sequence[Mapping[str, Any]]) -> list[NewTask]:
    from comms.protocol.validation import Validator

    if not 1 <= len(items) <= SCHEDULED:
        raise CommsError("BAD_INPUT", f"A batch has 1 to {SCHEDULED} tasks, not {len(items)}.")
    validator = Validator(NewTask)
    tasks = []
    for number, item in enumerate(items, 1):
        try:
            tasks.append(validator.check(_with_lists(item)))
        except ValueError as fault:
            raise numbered(
                CommsError("BAD_INPUT", f"{fault}."), number, len(items), "added"
            ) from None
    if limits.utf8_size("batch", repr(tasks)) > TOTAL_BYTES:
        raise CommsError("TOO_LARGE", "Together the tasks are over 1.5 MiB.", "Split the batch.")
    return tasks


def _with_lists(item: object) -> object:
    """One criterion or dependency needs no list around it, and an item's number no quotes."""
    if not isinstance(item, Mapping):
        return item
    fields = dict(item)
    for key in ("criteria", "depends_on"):
        if isinstance(fields.get(key), str | int):
            fields[key] = [fields[key]]
    if isinstance(needs := fields.get("depends_on"), list | tuple):
        fields["depends_on"] = [str(getattr(each, "id", each)) for each in needs]
    return fields


def packed(schema: Schema | None) -> str | None:
    if schema is None:
        return None
    from comms.plans import schemas  # jsonschema is slow to import, and most spawns have none

    return schemas.pack(schema)


def _check_count(count: int) -> None:
    if not 1 <= count <= BATCH:
        raise CommsError("BAD_INPUT", f"One spawn starts 1 to {BATCH} workers, not {count}.")


def _plain(key: str, value: Any, in_list: bool = False) -> Any:
    """Only what a frame can carry. The broker checks that it is of the right kind."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, list | tuple) and not in_list:
        return [_plain(key, each, in_list=True) for each in value[: limits.REFS + 1]]
    if isinstance(value, str):
        if limits.utf8_size(f"`{key}`", value) > 4096:
            raise CommsError("TOO_LARGE", f"`{key}` is too long.", "Shorten it.")
    elif not isinstance(value, int | float):
        raise CommsError("BAD_INPUT", f"`{key}` cannot be a {type(value).__name__}.")
    elif abs(value) >= 2**62:
        raise CommsError("BAD_INPUT", f"`{key}` is too large a number.")
    return value
