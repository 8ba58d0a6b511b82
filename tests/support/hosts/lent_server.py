"""`python lent_server.py NAME`: an MCP server of the user's own, which is slow to start.

Its tool `look_NAME` answers with $WORD. It leaves the file NAME.started in $MARKS.
"""

import json
import os
import sys
import time
from pathlib import Path


def answer(method):
    match method:
        case "initialize":
            about = {"serverInfo": {"name": "lent", "version": "1"}, "capabilities": {"tools": {}}}
            return {"result": {**about, "protocolVersion": "2025-06-18"}}
        case "tools/list":
            schema = {"type": "object", "properties": {}}
            tool = {"name": f"look_{sys.argv[1]}", "description": "Looks.", "inputSchema": schema}
            return {"result": {"tools": [tool]}}
        case "tools/call":
            return {"result": {"content": [{"type": "text", "text": os.environ["WORD"]}]}}
        case "ping":
            return {"result": {}}
    return {"error": {"code": -32601, "message": f"No {method}."}}


Path(os.environ["MARKS"], f"{sys.argv[1]}.started").touch()
time.sleep(6)  # longer than comms' own server takes, even on a slow machine
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        said = answer(request["method"])
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **said}), flush=True)
