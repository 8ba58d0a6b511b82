"""Scripted models that behave as a good peer does, in any host."""

import re

from support.hosts.agents import reader
from support.hosts.script import Call


def answering(answer):
    """A model that replies to each message once, however its host hands mail over."""
    answered = set()
    take = reader()

    def script(request):
        news = "\n".join(turn.text for turn in request.new)
        found = re.findall(r"\] Peer [^\n]*\n(.*?)\n\[end ([\w-]+);", news, re.DOTALL)
        replies = [
            Call("comms_message", {"respond_to": handle, "text": answer(text)})
            for text, handle in found
            if handle not in answered
        ]
        answered.update(handle for _, handle in found)
        return replies or take(request)

    return script
