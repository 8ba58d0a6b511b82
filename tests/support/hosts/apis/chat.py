"""OpenAI's Chat Completions API, as Pi speaks it."""

import json

from support.hosts.apis import TOKENS_IN, TOKENS_OUT, new_id, role_of, text_of
from support.hosts.script import Call, Request, Tool, Turn, short_name

PATH = "/chat/completions"


def parse(body):
    turns, names = [], {}
    for message in body["messages"]:
        calls = []
        for made in message.get("tool_calls", []):
            name = names[made["id"]] = short_name(made["function"]["name"])
            calls.append(Call(name, json.loads(made["function"]["arguments"])))
        tool = names.get(message.get("tool_call_id"))
        turns.append(Turn(role_of(message), text_of(message.get("content")), tuple(calls), tool))
    tools = {
        short_name(spec["name"]): Tool(spec["name"], spec["description"], spec.get("parameters"))
        for spec in (offer["function"] for offer in body.get("tools", []))
    }
    return Request(turns, tools, body)


def side_answer(request):
    return None if request.tools else "scripted"


def shell(command):
    return Call("bash", {"command": command})


def error(failure):
    codes = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    body = {"type": kind, "code": codes.get(failure.status), "message": failure.message}
    return {}, {"error": body}


def say(text, end="stop"):
    if end == "broken":
        return _events({"content": text}, None)[:1]
    return _events({"content": text}, {"filter": "content_filter"}.get(end, end))


def call(calls, text):
    made = [
        {
            "index": index,
            "id": new_id("call"),
            "type": "function",
            "function": {"name": tool.name, "arguments": json.dumps(arguments)},
        }
        for index, (tool, arguments) in enumerate(calls)
    ]
    return _events({"content": text or None, "tool_calls": made}, "tool_calls")


def _events(delta, reason):
    chunk = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk"}
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
    usage["total_tokens"] = TOKENS_IN + TOKENS_OUT
    return [
        {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        {**chunk, "choices": [], "usage": usage},
    ]
