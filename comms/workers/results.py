"""From a result's file to the ending that is reported."""

import asyncio
import contextlib
import re
import signal
import subprocess

from comms.protocol.worker_records import INLINE_BYTES, Ending
from comms.system import interpreter

SUMMARY_BYTES = 2_000
# Checking against a schema gets this much CPU time, and more for a large result.
_CHECK_SECONDS, _CHECK_SECONDS_A_MIB, _CHECK_SECONDS_MOST = 2.0, 10.0, 60.0
_FENCED = re.compile(r"```(?:json)?[ \t\r]*\n(.*)\n```", re.DOTALL)


async def judge(path: str, schema: str | None) -> Ending:
    """The ending of work that ran to its end without failing."""
    data = _read(path)
    try:
        data.decode()
    except UnicodeDecodeError:
        return Ending(outcome="invalid", detail="Its output is not UTF-8.", cut=True)
    if schema and (said := await misfit(schema, data)):
        detail = "Its output does not fit the schema."
        return Ending(outcome="invalid", detail=detail, text=said, cut=bool(data))
    return Ending(outcome="completed", text=_shown(data, path), cut=len(data) > INLINE_BYTES)


def with_partial(ending: Ending, path: str) -> Ending:
    """The ending of work that did not complete, with the output that there is."""
    data = _read(path)
    ending.partial = _shown(data, path)
    ending.cut = len(data) > INLINE_BYTES
    return ending


def _shown(data: bytes, path: str) -> str:
    """The output as a text, or the start of a long one."""
    if len(data) <= INLINE_BYTES:
        return data.decode(errors="replace")
    start = data[:SUMMARY_BYTES].decode(errors="ignore")
    return f"{start}\n[This is the start of {len(data):,} bytes. The whole result: {path}]"


async def misfit(schema: str, result: bytes) -> str | None:
    """Why the result does not fit the schema, if it does not or cannot be shown to."""
    seconds = min(_CHECK_SECONDS + _CHECK_SECONDS_A_MIB * len(result) / 2**20, _CHECK_SECONDS_MOST)
    checker = await asyncio.create_subprocess_exec(
        *interpreter.command("comms.plans.schemas", str(seconds)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    try:
        # A line break in JSON is only ever white space.
        said, _ = await checker.communicate(schema.replace("\n", " ").encode() + b"\n" + result)
    finally:
        with contextlib.suppress(ProcessLookupError):
            checker.kill()
    if checker.returncode == -signal.SIGVTALRM:
        return f"Checking it took over {seconds:.0f} s. A pattern in the schema may backtrack."
    if checker.returncode:
        return "It could not be checked; broker.log in the comms home may say why."
    return said.decode() or None


def unfenced(answer: str) -> str:
    """Models like to put JSON in a code block."""
    fenced = _FENCED.fullmatch(answer.strip())
    return fenced[1] if fenced else answer


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return b""
