"""The table of operations: a class for each, in a module for each subject.

A class states its name on the wire, its arguments and its result. Clients build requests from it,
the broker validates frames by it, and `make docs` writes docs/reference/protocol.md's table from
it, with the docstring as the description. A command imports only the subjects that it uses.

May import: comms.protocol.
"""

from __future__ import annotations

from comms.protocol.records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, Generic, TypeVar

    R = TypeVar("R", bound=Record, covariant=True)
else:
    R = None

    class Generic:
        """What `typing.Generic` is to a type checker. Here it records the result's class."""

        def __class_getitem__(cls, result):
            if result is None:
                return cls
            return type(cls.__name__, (cls,), {"returns": result})


_TABLE: dict[str, type[Operation[Any]]] = {}


class Operation(Record, Generic[R]):
    """A request. Only the arguments that were given go on the wire."""

    if TYPE_CHECKING:
        op: ClassVar[str]
        internal: ClassVar[bool]  # only comms' own processes call it, so it may change
        returns: ClassVar[type[Any]]

    human: bool = False  # a person made this call, and only they will see its result

    def __init_subclass__(cls, name: str = "", internal: bool = False) -> None:
        cls._learn_fields()
        if name:
            cls.op = name
            cls.internal = internal
            _TABLE[name] = cls

    if not TYPE_CHECKING:  # which has to see the signature that the fields make

        def __init__(self, /, **arguments):
            self.__dict__ = arguments

    def read(self, value: dict[str, Any]) -> R:
        """The result, from the broker's answer."""
        result: R = self.returns.load(value)
        return result


class Done(Record):
    """The result of an operation that has nothing to report."""


def table() -> dict[str, type[Operation[Any]]]:
    """Every operation, by its name on the wire."""
    import importlib
    import pkgutil

    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _TABLE
