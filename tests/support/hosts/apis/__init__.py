"""The wire APIs. Each module has the same parts:

PATH                   where the host posts
parse(body)            the host-neutral Request
side_answer(request)   the text that answers a request outside the main loop, else None
shell(command)         the Call to the host's shell tool
say(text)              the events of a text answer
call(calls)            the events of an answer that calls each (Tool, arguments)
"""

import uuid


def text_of(content):
    """The text of a message's content, which is a string, a list of parts or nothing."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or [] if "text" in part)


def role_of(message):
    return "system" if message["role"] == "developer" else message["role"]


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
