"""Google's generateContent API, as Gemini CLI speaks it."""

import json

from support.hosts.apis import TOKENS_IN, TOKENS_OUT, new_id, text_of
from support.hosts.script import Call, Request, Tool, Turn, short_name

PATH = ("streamGenerateContent", "generateContent")


def parse(body):
    turns = [Turn("system", text_of(body.get("systemInstruction", {}).get("parts")))]
    for content in body["contents"]:
        parts = content.get("parts", [])
        if content["role"] == "model":
            made = [part["functionCall"] for part in parts if "functionCall" in part]
            calls = tuple(Call(short_name(call["name"]), call["args"]) for call in made)
            turns.append(Turn("assistant", text_of(parts), calls))
            continue
        for result in (part["functionResponse"] for part in parts if "functionResponse" in part):
            values = result["response"].values()
            text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in values)
            turns.append(Turn("tool", text, tool=short_name(result["name"])))
        if text := text_of(parts):
            turns.append(Turn("user", text))
    tools = {}
    for group in body.get("tools", []):
        for spec in group.get("functionDeclarations", []):
            schema = spec.get("parametersJsonSchema", {})
            tools[short_name(spec["name"])] = Tool(spec["name"], spec["description"], schema)
    return Request(turns, tools, body)


def side_answer(request):
    return None if request.tools else "scripted"


def shell(command):
    return Call("run_shell_command", {"command": command})


def error(failure):
    states = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}
    body = {"code": failure.status, "message": failure.message}
    body["status"] = states.get(failure.status, "INTERNAL")
    if failure.resets_in:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        body["details"] = [{"@type": kind, "retryDelay": f"{failure.resets_in}s"}]
    return {}, {"error": body}


def say(text, end="stop"):
    reasons = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY", "broken": None}
    return _events([{"text": text}], reasons[end])


def call(calls, text):
    made = [{"id": new_id("call"), "name": tool.name, "args": args} for tool, args in calls]
    said = [{"text": text}] if text else []
    return _events([*said, *({"functionCall": each} for each in made)], "STOP")


def _events(parts, reason):
    candidate = {"content": {"role": "model", "parts": parts}}
    if not reason:
        return [{"candidates": [candidate]}]
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    usage["totalTokenCount"] = TOKENS_IN + TOKENS_OUT
    return [{"candidates": [{**candidate, "finishReason": reason}], "usageMetadata": usage}]
