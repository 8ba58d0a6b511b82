"""The wire APIs. Each module has the same parts:

PATH                   where the host posts
parse(body)            the host-neutral Request
side_answer(request)   the text that answers a request outside the main loop, else None
shell(command)         the Call to the host's shell tool
say(text, end)         the events of a text answer
call(calls, text)      the events of an answer that says the text and calls each (Tool, arguments)
error(failure)         the headers and the body of a Fail
"""

import uuid

TOKENS_IN = 100  # of every request
TOKENS_OUT = 10


def text_of(content):
    """The text of a message's content, which is a string, a list of parts or nothing."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or [] if "text" in part)


def role_of(message):
    return "system" if message["role"] == "developer" else message["role"]


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
