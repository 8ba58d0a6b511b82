// What holds Pi to a worker's profile. worker.py puts a line before this that defines TERMS.
//
// Pi has no guard for its file tools, and its MCP support would start every server of the user's.

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { createMcpExtension } from "@earendil-works/pi-coding-agent";

/** With links followed, as far as the path exists. */
function real(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(real(dirname(path)), basename(path));
}

function writable(given: string, cwd: string): boolean {
  // Some versions of Pi drop a leading @ and some keep it, so both readings must pass.
  return [given, given.replace(/^@/, "")].every((each) => {
    const path = real(resolve(cwd, each.replace(/^~(?=\/|$)/, homedir()).replace(/^file:\/\//, "")));
    return TERMS.writable.some((folder: string) => path.startsWith(`${folder}/`));
  });
}

export default function (pi: any) {
  pi.on("tool_call", ({ toolName, input }: any, ctx: any) => {
    if (["edit", "write"].includes(toolName) && !writable(String(input.path), ctx.cwd)) {
      return { block: true, reason: `This worker may change files only in ${TERMS.writable[0]}.` };
    }
  });

  const servers = Object.entries(TERMS.servers).map(([name, config]: [string, any]) => ({
    name,
    config: { ...config, enabled: true, exposure: "direct" },
    source: "comms",
  }));
  if (servers.length) {
    const loadConfig = () => ({ servers, errors: [], autoEnableCodemode: false });
    return createMcpExtension({ loadConfig, startupWaitMs: TERMS.wait })(pi);
  }
}
