"""From the arguments of a spawn, as a caller gave them, to orders that are fit for the wire."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from comms.protocol import durations, limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import PlanWorker
from comms.protocol.records import Draft
from comms.protocol.worker_records import BATCH, numbered

Schema = Mapping[str, Any] | bool
TOTAL_BYTES = limits.FRAME_BYTES * 3 // 4
_OPTIONS = (
    *("name", "cwd", "effort", "timeout", "write", "tools"),
    *("model", "skills", "worktree", "fork", "siblings"),
)
_KEYS = ("profile", "text", "schema", *_OPTIONS)


def batch(given: Sequence[Mapping[str, Any]], new_id: Callable[[], str]) -> list[PlanWorker]:
    """Each order comes as the request for its plan, which has the same fields."""
    if not 1 <= len(given) <= BATCH:
        raise CommsError("BAD_INPUT", f"One spawn starts 1 to {BATCH} workers, not {len(given)}.")
    orders = []
    for number, each in enumerate(given, 1):
        try:
            orders.append(_order(each, new_id()))
        except CommsError as error:
            raise numbered(error, number, len(given)) from None
    if sum(len(f"{order.text}{order.json_schema}".encode()) for order in orders) > TOTAL_BYTES:
        cause = "Together the assignments are over the limit of 1.5 MiB."
        raise CommsError("TOO_LARGE", cause, "Split the batch.")
    return orders


def packed(schema: Schema | None) -> str | None:
    if schema is None:
        return None
    from comms.plans import schemas  # jsonschema is slow to import, and most spawns have none

    return schemas.pack(schema)


def _order(given: Mapping[str, Any], assignment: str) -> PlanWorker:
    if not isinstance(given, Mapping) or not {"profile", "text"} <= set(given):
        raise CommsError("BAD_INPUT", "Each worker needs a `profile` and a `text`.")
    if unknown := [key for key in given if key not in _KEYS]:
        cause = f"{unknown[0]!a} is not a known key (known: {', '.join(_KEYS)})."
        raise CommsError("BAD_INPUT", cause)
    worker_id = f"w-{os.urandom(4).hex()}"
    limits.check_draft(Draft(to=worker_id, text=given["text"]))
    options = {key: _plain(key, given[key]) for key in _OPTIONS if given.get(key) is not None}
    if isinstance(options.get("timeout"), str):
        options["timeout"] = durations.parse(options["timeout"])
    return PlanWorker(
        id=worker_id,
        assignment=assignment,
        profile=_plain("profile", given["profile"]),
        text=given["text"],
        json_schema=packed(given.get("schema")),
        **options,
    )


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
