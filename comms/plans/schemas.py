"""JSON Schemas for results. A `$ref` is never fetched: only the schema's own parts resolve.

Checking can take for ever, as with a pattern that backtracks, and no thread can be stopped. So a
supervisor runs this module as a program, which ends itself after so many seconds of CPU time:

    python -m comms.plans.schemas SECONDS  <  the schema on one line, then the result
"""

import json
import signal
import sys
from typing import Any, NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from comms.protocol.errors import CommsError

SCHEMA_BYTES = 64 << 10


def pack(schema: Any) -> str:
    """The schema as text, once it is known to be one."""
    try:
        text = json.dumps(schema, allow_nan=False)
        if len(text) > SCHEMA_BYTES:
            cause = f"The schema is over the limit of {SCHEMA_BYTES >> 10} KiB."
            raise CommsError("TOO_LARGE", cause, "Shorten it.")
        if not isinstance(schema, dict | bool):
            raise TypeError("it is not an object")
        validator_for(schema, Draft202012Validator).check_schema(schema)  # type: ignore[arg-type]
        _check_references(schema)
    except SchemaError as error:
        cause = f"That is not a JSON Schema: {error.json_path}: {error.message[:500]}."
        raise CommsError("BAD_INPUT", cause) from None
    except (TypeError, ValueError, RecursionError, AttributeError, OverflowError) as error:
        raise CommsError("BAD_INPUT", f"That is not a JSON Schema: {error}.") from None
    return text


def _check_references(schema: Any) -> None:
    """Follow every reference once. Its target may lie where no keyword leads."""
    dialect = schema.get("$schema", "") if isinstance(schema, dict) else ""
    specification = specification_with(dialect, default=DRAFT202012)
    root = specification.create_resource(schema)
    waiting, seen = [(REGISTRY.resolver_with_root(root), root)], set()
    while waiting:
        resolver, resource = waiting.pop()
        if not isinstance(resource.contents, dict) or id(resource.contents) in seen:
            continue
        seen.add(id(resource.contents))
        waiting += [(resolver.in_subresource(part), part) for part in resource.subresources()]
        for keyword in resource.contents.keys() & {"$ref", "$dynamicRef"}:
            reference = resource.contents[keyword]
            try:
                target = resolver.lookup(reference)
            except Unresolvable:
                cause = f"The schema refers to {reference[:200]!a}, which is not part of it."
                raise CommsError("BAD_INPUT", cause, "Put that part under $defs.") from None
            waiting.append((target.resolver, specification.create_resource(target.contents)))


def fault(schema_text: str, result: str) -> str | None:
    """Why the result does not fit the schema, if it does not."""
    schema = json.loads(schema_text)
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        value = json.loads(result.removeprefix("\ufeff"), parse_constant=_refuse)
    except (ValueError, RecursionError) as problem:
        return f"It is not JSON: {problem}"
    try:
        error = best_match(validator.iter_errors(value))
    except Unresolvable as problem:
        return f"The schema refers to {problem.ref}, which is not part of it."
    except RecursionError:
        return "It, or its schema, is nested too deeply to check."
    except Exception as problem:  # such as OverflowError, for 1e400 against multipleOf
        return f"It could not be checked: {problem}"
    return f"{error.json_path}: {error.message[:1000]}" if error else None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")


def main() -> None:
    """Prints the fault, or nothing."""
    schema, _, result = sys.stdin.buffer.read().decode().partition("\n")
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_VIRTUAL, float(sys.argv[1]))
    sys.stdout.buffer.write((fault(schema, result) or "").encode(errors="replace"))


if __name__ == "__main__":
    main()
