// The plugin that holds a worker in OpenCode 2 to its profile, beyond what permissions can say.
// worker2.py gives it its options.

import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const LISTING_MS = 5000; // from a server's connecting until its tools are registered

async function setup(ctx) {
  const { tools, servers, startMs, commandMs, port, password } = ctx.options;
  const isOf = (server, tool) => tool.startsWith(`${server.replace(/[^\w-]/g, "_")}_`);
  const isGranted = (tool) => tools.includes(tool) || servers.some((server) => isOf(server, tool));

  await ctx.mcp.transform((editor) => {
    for (const [name] of editor.list()) {
      // A worker has no Code Mode, through which a server's tools are otherwise reached.
      if (servers.includes(name)) editor.update(name, (server) => Object.assign(server, { codemode: false, disabled: false }));
      else editor.remove(name);
    }
  });

  // OpenCode would send a first request without the tools of a server that is still starting.
  async function started(server) {
    let deadline = Date.now() + startMs;
    while (Date.now() < deadline && !(await ctx.tool.list()).some(({ id }) => isOf(server, id))) {
      const state = (await ctx.mcp.list()).data.find(({ name }) => name === server)?.status.status ?? "pending";
      if (state !== "pending") deadline = Math.min(deadline, Date.now() + LISTING_MS); // it may have failed, or have none
      await sleep(100);
    }
  }
  let starting;
  await ctx.session.hook("prompt", async () => void (await (starting ??= Promise.all(servers.map(started)))));

  // One permission covers several tools: `edit` also removes Git worktrees.
  await ctx.session.hook("context", (request) => {
    for (const tool of Object.keys(request.tools)) if (!isGranted(tool)) delete request.tools[tool];
  });

  await ctx.tool.hook("execute.before", (call) => {
    if (!isGranted(call.tool)) throw new Error(`This worker has no tool ${call.tool}.`);
    // A turn would end while a command in the background still ran.
    if (call.tool === "shell") call.input = { timeout: commandMs, ...call.input, background: false };
  });

  // ACP gives the usage only when a turn ends, and never says when a spent quota is renewed.
  const readers = new Set();
  const tell = (event) => readers.forEach((reader) => reader.write(`data: ${JSON.stringify(event)}\n\n`));
  await ctx.session.hook("http.response", ({ response }) => tell({ retryAfter: Number(response.headers.get("retry-after")) || 0 }));
  const feed = createServer((request, response) => {
    if (request.headers.authorization !== password) return response.writeHead(401).end();
    readers.add(response.writeHead(200));
    response.write("\n");
  });
  await new Promise((resolve, reject) => feed.on("error", reject).listen(port, "127.0.0.1", resolve));
  const subscription = new AbortController();
  (async () => {
    for await (const { type, data } of ctx.event.subscribe({ signal: subscription.signal })) {
      if (/^session\.((step|compaction)\.(ended|failed)|usage\.recorded)$/.test(type) && data.tokens) tell({ tokens: data.tokens, cost: data.cost });
    }
  })().catch(() => {});

  return () => {
    subscription.abort();
    for (const reader of readers) reader.end();
    feed.close();
  };
}

export default { id: "comms-worker", setup };
