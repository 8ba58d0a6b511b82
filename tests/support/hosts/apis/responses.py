"""OpenAI's Responses API, as Codex speaks it."""

import json
import time

from support.hosts.apis import TOKENS_IN, TOKENS_OUT, chat, new_id, role_of, text_of
from support.hosts.script import Call, Request, Tool, Turn, short_name

PATH = "/responses"


def parse(body):
    turns, names = [Turn("system", body.get("instructions", ""))], {}
    for item in body["input"]:
        match item.get("type", "message"):
            case "message":
                turns.append(Turn(role_of(item), text_of(item["content"])))
            case "function_call":
                name = names[item["call_id"]] = short_name(item["name"])
                turns.append(Turn("assistant", calls=(Call(name, json.loads(item["arguments"])),)))
            case "function_call_output":
                tool = names.get(item.get("call_id"))
                turns.append(Turn("tool", text_of(item["output"]), tool=tool))
    return Request(turns, dict(_tools(body.get("tools", []))), body)


def _tools(specs, namespace=None):
    for spec in specs:
        if spec["type"] == "namespace":
            yield from _tools(spec["tools"], spec["name"])
        elif spec["type"] == "function":
            tool = Tool(spec["name"], spec["description"], spec["parameters"], namespace)
            yield short_name(tool.name), tool


def side_answer(request):
    if request.body.get("text", {}).get("format") or not request.tools:
        return '{"title": "scripted"}'
    return None


def shell(command):
    # Codex hands back a command that is still running after this long; 30 s is its maximum.
    return Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})


def error(failure):
    if not failure.resets_in:
        return chat.error(failure)
    resets_at = int(time.time() + failure.resets_in)
    body = {"type": "usage_limit_reached", "message": failure.message, "resets_at": resets_at}
    headers = {
        "x-codex-primary-used-percent": 100,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": resets_at,
    }
    return headers, {"error": body}


def say(text, end="stop"):
    *events, last = _events([_message(text)])
    if end == "broken":
        return events
    if end != "stop":
        reason = {"length": "max_output_tokens", "filter": "content_filter"}[end]
        response = {**last["response"], "incomplete_details": {"reason": reason}}
        last = {"type": "response.incomplete", "response": response}
    return [*events, last]


def _message(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}


def call(calls, text):
    made = [
        {
            "type": "function_call",
            "id": new_id("fc"),
            "call_id": new_id("call"),
            "name": tool.name,
            "namespace": tool.namespace,
            "arguments": json.dumps(arguments),
        }
        for tool, arguments in calls
    ]
    return _events([_message(text), *made] if text else made)


def _events(items):
    response = {"id": new_id("resp")}
    yield {"type": "response.created", "response": response}
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    usage["total_tokens"] = TOKENS_IN + TOKENS_OUT
    yield {"type": "response.completed", "response": {**response, "usage": usage}}
