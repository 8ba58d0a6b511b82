"""Real agent hosts, run in a sandbox against scripted models.

    def test_a_tool_result_reaches_the_model(host):  # once each for Pi, Claude Code and Codex
        host.model.queue(Call("comms_peers"), Say("done"))
        tui = host.tui()
        tui.submit("Who is there?")
        request = host.model.wait(lambda request: request.results)
        assert "reviewer" in request.results[0].text
        tui.wait("done")

The fixtures are in tests/hosts/conftest.py. Run one test with `tests/hosts/run.sh -k NAME`.
"""

from support.hosts.claude import Claude
from support.hosts.codex import Codex
from support.hosts.copilot import Copilot
from support.hosts.gemini import Gemini
from support.hosts.host import Host
from support.hosts.opencode import OpenCode, OpenCode2
from support.hosts.pi import Pi
from support.hosts.qwen import Qwen
from support.hosts.script import Call, Fail, Hold, Request, Say, Shell
from support.hosts.terminal import Terminal

HOSTS = {host.kind: host for host in (Pi, Claude, Codex, OpenCode, Copilot, Qwen, Gemini)}
HOSTS["opencode2"] = OpenCode2

__all__ = ["HOSTS", "Call", "Fail", "Hold", "Host", "Request", "Say", "Shell", "Terminal"]
