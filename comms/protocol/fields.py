"""The types of operations' arguments, each with the bounds that the broker holds it to.

A bound is a keyword of pydantic-core's schema for that type. The operations import this module
for type checkers only, since `typing` would slow every command down. The broker looks up
the names in their annotations in the operation's own module, and then here.
"""

from typing import Annotated, Literal

from comms.protocol import limits

MESSAGE_ID = r"m-[0-9a-z]{1,40}"
YEAR = 366 * 24 * 3600

Word = Annotated[str, {"max_length": limits.LABEL_CHARS + 10}]  # an ID or a name
Tag = Annotated[str, {"pattern": r"^[a-z][a-z0-9-]{0,15}$"}]
MessageId = Annotated[str, {"pattern": f"^{MESSAGE_ID}$"}]
Path = Annotated[str, {"max_length": 4096, "pattern": r"^[^\x00]*$"}]
Count = Annotated[int, {"ge": 0, "lt": 2**62}]
Pid = Annotated[int, {"ge": 0, "lt": 2**31}]
Approval = Literal["none", "wait", "card"]
