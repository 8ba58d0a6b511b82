"""Anthropic's Messages API, as Claude Code speaks it."""

import json
import time

from support.hosts.apis import TOKENS_IN, TOKENS_OUT, new_id, text_of
from support.hosts.script import Call, Request, Tool, Turn, short_name

PATH = "/v1/messages"


def parse(body):
    turns, names = [Turn("system", text_of(body.get("system")))], {}
    for message in body["messages"]:
        content, calls = message["content"], []
        for block in [] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                name = names[block["id"]] = short_name(block["name"])
                calls.append(Call(name, block["input"]))
            elif block["type"] == "tool_result":
                tool = names.get(block["tool_use_id"])
                turns.append(Turn("tool", text_of(block.get("content")), tool=tool))
        if (text := text_of(content)) or calls:
            turns.append(Turn(message["role"], text, tuple(calls)))
    tools = {
        short_name(spec["name"]): Tool(spec["name"], spec["description"], spec["input_schema"])
        for spec in body.get("tools", [])
        if "input_schema" in spec
    }
    return Request(turns, tools, body)


def side_answer(request):
    return None if request.tools else '{"title": "scripted"}'


def shell(command):
    return Call("Bash", {"command": command})


def error(failure):
    kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
    body = {"type": kinds.get(failure.status, "api_error"), "message": failure.message}
    headers = {}
    if failure.resets_in:
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-reset": int(time.time() + failure.resets_in),
        }
    return headers, {"type": "error", "error": body}


def say(text, end="stop"):
    reasons = {"stop": "end_turn", "length": "max_tokens", "filter": "refusal", "broken": None}
    events = list(_events([_text(text)], reasons[end]))
    return events[:3] if end == "broken" else events


def _text(text):
    return {"type": "text", "text": ""}, {"type": "text_delta", "text": text}


def call(calls, text):
    blocks = [
        (
            {"type": "tool_use", "id": new_id("toolu"), "name": tool.name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for tool, arguments in calls
    ]
    return _events([_text(text), *blocks] if text else blocks, "tool_use")


def _events(blocks, reason):
    usage = {"input_tokens": TOKENS_IN, "output_tokens": 1}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": TOKENS_OUT}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}
