"""From a result's file to the ending that is reported."""

from comms.protocol.worker_records import INLINE_BYTES, Ending

SUMMARY_BYTES = 2_000


def judge(path: str, schema: str | None) -> Ending:
    """The ending of work that ran to its end without failing."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        data = b""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return Ending(
            outcome="invalid", detail="Its output is not UTF-8.", size=len(data), cut=True
        )
    if schema:
        from comms.plans.schemas import fault

        if said := fault(schema, text):
            detail = "Its output does not fit the schema."
            return Ending(
                outcome="invalid", detail=detail, text=said, size=len(data), cut=bool(data)
            )
    if cut := len(data) > INLINE_BYTES:
        start = data[:SUMMARY_BYTES].decode(errors="ignore")
        text = f"{start}\n[This is the start of {len(data):,} bytes. The whole result: {path}]"
    return Ending(outcome="completed", text=text, size=len(data), cut=cut)
