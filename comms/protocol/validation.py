"""Check input against a record's annotations, and say in one line what was wrong with it.

This builds pydantic-core's schemas directly, because importing pydantic's models would add a
third to a broker's start. Nothing is coerced, and an unknown key is refused.
"""

import sys
import types
import typing
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic_core import SchemaValidator, ValidationError, core_schema

from comms.protocol import fields
from comms.protocol.inert import slug
from comms.protocol.records import Record

R = TypeVar("R", bound=Record)
_PLAIN = {str: "str", int: "int", float: "float", bool: "bool", bytes: "bytes"}
_NAMES = {"Annotated": Annotated, "Any": Any, "Literal": Literal, "Sequence": Sequence}


class Validator(Generic[R]):
    """With `lenient`, unknown keys are dropped."""

    def __init__(self, record: type[R], lenient: bool = False) -> None:
        self._record, self._lenient = record, lenient
        self._built: SchemaValidator | None = (
            None  # at its first use, which a start need not wait for
        )

    def check(self, values: object) -> R:
        """Raises ValueError with words for a person."""
        if self._built is None:
            self._built = SchemaValidator(schema_of(self._record, self._lenient))
        try:
            return self._record(**self._built.validate_python(values))
        except ValidationError as error:
            raise ValueError(_describe(error, self._record._types)) from None


def schema_of(record: type[Record], lenient: bool = False) -> core_schema.CoreSchema:
    names = _NAMES | vars(fields)
    for base in reversed(record.__mro__):
        names |= vars(sys.modules[base.__module__])
    described = {}
    for name, annotation in record._types.items():
        # Python 3.11 cannot join None to a type that has bounds, so that is done here.
        schema = _schema(eval(annotation.removesuffix(" | None"), names))
        if annotation.endswith(" | None"):
            schema = core_schema.nullable_schema(schema)
        described[name] = core_schema.typed_dict_field(
            schema, required=name not in record._defaults
        )
    extra: core_schema.ExtraBehavior = "ignore" if lenient else "forbid"
    return core_schema.typed_dict_schema(described, extra_behavior=extra, strict=True)


def _schema(kind: Any) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        schema = _schema(parts[0])
        for bounds in parts[1:]:
            schema |= bounds
        return schema
    if origin is Literal:
        return core_schema.literal_schema(list(parts))
    if origin in (list, Sequence):
        return core_schema.list_schema(_schema(parts[0]), strict=True)
    if origin is dict:
        return core_schema.dict_schema(_schema(parts[0]), _schema(parts[1]), strict=True)
    if origin in (typing.Union, types.UnionType):
        choices = [_schema(part) for part in parts if part is not types.NoneType]
        schema = choices[0] if len(choices) == 1 else core_schema.union_schema(choices)
        return core_schema.nullable_schema(schema) if types.NoneType in parts else schema
    if kind is Any:
        return core_schema.any_schema()
    if kind in _PLAIN:
        return {"type": _PLAIN[kind], "strict": True}
    return core_schema.no_info_after_validator_function(lambda v: kind(**v), schema_of(kind))


def explain(error: ValidationError, model: Any) -> str:
    """The same words, for what one of pydantic's own models refused."""
    return _describe(error, model.model_fields)


def _describe(error: ValidationError, known: Collection[str]) -> str:
    """Names each key and what it should be. It never repeats a value: that may be private text."""
    problems = []
    for problem in error.errors(include_input=False)[:5]:
        key = ".".join(slug(str(part)) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            hint = f" (known: {', '.join(known)})" if len(problem["loc"]) == 1 else ""
            problems.append(f"`{key}` is not a known key{hint}")
        elif problem["type"] == "missing":
            problems.append(f"`{key}` is required")
        else:
            said = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            said = said[0].lower() + said[1:]
            problems.append(f"`{key}` {said}" if key else said)
    return "; ".join(problems)
