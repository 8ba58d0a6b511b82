"""JSON Schemas for results. A `$ref` is never fetched: only the schema's own parts resolve."""

import json
import re
from typing import Any, NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from comms.protocol.errors import CommsError

SCHEMA_BYTES = 64 << 10
_FENCED = re.compile(r"\s*```(?:json)?\s*\n(.*)\n```\s*", re.DOTALL)


def pack(schema: Any) -> str:
    """The schema as text, once it is known to be one."""
    try:
        text = json.dumps(schema, allow_nan=False)
        if not isinstance(schema, dict | bool):
            raise TypeError("it is not an object")
        validator_for(schema, Draft202012Validator).check_schema(schema)  # type: ignore[arg-type]
    except (SchemaError, TypeError, ValueError, RecursionError, AttributeError) as error:
        cause = f"{error.json_path}: {error.message}" if isinstance(error, SchemaError) else error
        raise CommsError("BAD_INPUT", f"That is not a JSON Schema: {cause}.") from None
    if len(text) > SCHEMA_BYTES:
        cause = f"The schema is over the limit of {SCHEMA_BYTES >> 10} KiB."
        raise CommsError("TOO_LARGE", cause, "Shorten it.")
    return text


def unfenced(answer: str) -> str:
    """Models like to put JSON in a code block."""
    return fenced[1] if (fenced := _FENCED.fullmatch(answer)) else answer


def fault(schema_text: str, result: str) -> str | None:
    """Why the result does not fit the schema, if it does not."""
    schema = json.loads(schema_text)
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        value = json.loads(result.removeprefix("\ufeff"), parse_constant=_refuse)
        error = best_match(validator.iter_errors(value))
    except ValueError as problem:
        return f"It is not JSON: {problem}"
    except Unresolvable as problem:
        return f"The schema refers to {problem.ref}, which is not part of it."
    except RecursionError:
        return "It, or its schema, is nested too deeply to check."
    return f"{error.json_path}: {error.message[:1000]}" if error else None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
