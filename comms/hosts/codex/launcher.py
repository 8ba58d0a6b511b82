"""How Codex starts comms' server, so that Codex still starts once comms has been uninstalled.

Codex begins a turn without a server's tools unless the server is `required`, and it refuses to
start at all if a required server fails. So a shell comes first. It becomes the real server if comms
is there, and otherwise plays a server with no tools, which says once what has happened.
"""

import shlex

from comms.hosts.plugin import ID

_GONE = f"comms is no longer installed. To remove its plugin: codex plugin remove {ID}"

# A request's own ID and method come before its params, so the first match is the right one.
_SCRIPT = rf"""
if CHECK </dev/null >/dev/null 2>&1; then exec "$@"; fi
notice='\"systemMessage\":\"{_GONE}\"'
while IFS= read -r line; do
  case $line in *'"id":'*) ;; *) continue ;; esac
  id=${{line#*'"id":'}}; id=${{id%%[,\}}]*}}
  method=${{line#*'"method":"'}}
  case $method in
    initialize*) answer='"result":{{"protocolVersion":"2025-06-18","capabilities":{{"tools":{{}}}},'
      answer=$answer'"serverInfo":{{"name":"comms","version":"0"}}}}' ;;
    tools/list*) answer='"result":{{"tools":[]}}' ;;
    tools/call*) answer='"result":{{"content":[{{"type":"text","text":"{{'$notice'}}"}}]}}'
      notice= ;;
    *) answer='"error":{{"code":-32601,"message":"Method not found"}}' ;;
  esac
  printf '{{"jsonrpc":"2.0","id":%s,%s}}\n' "$id" "$answer"
done
"""


def guarded(server: list[str], check: list[str]) -> list[str]:
    """The command line that runs `server` if `check` succeeds."""
    return ["/bin/sh", "-c", _SCRIPT.replace("CHECK", shlex.join(check), 1), "comms", *server]
