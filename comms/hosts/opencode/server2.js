// comms in the server of OpenCode 2: the tools, and a report of each session's turns.
//
// One server outlives all of a user's screens, and has the environment of whichever came first. So
// each screen gets a desk with its own environment, and so its own COMMS_HOME and COMMS_SCOPE.

import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openDesk, rootFinder, serial } from "../../comms/desk.js";
import { RPC, talk } from "../../comms/link2.js";

const ENDINGS = {
  "session.execution.succeeded": "Stop",
  "session.execution.failed": "StopFailure",
  "session.execution.interrupted": "Interrupt",
};
const CREATION_TRIES = 50;

async function setup(ctx) {
  const desks = new Set();
  const sockets = new Set();
  const shells = new Map(); // the shell calls that are under way: { command, session }
  const queue = serial();
  const rootOf = rootFinder(about);

  /** A screen shows a new session a moment before the server has made it. */
  async function about(sessionID, tries = CREATION_TRIES) {
    try {
      return await ctx.session.get({ sessionID });
    } catch (error) {
      if (!tries) throw error;
      return sleep(100).then(() => about(sessionID, tries - 1));
    }
  }

  function addDesk(env, send) {
    const desk = openDesk(ctx.location.directory, {
      about,
      rootOf,
      send,
      env,
      shared: true,
      toast: (options) => send({ op: "toast", options }),
      prompt: (sessionID, text) => ctx.session.prompt({ sessionID, text }),
      isElsewhere: (session) => [...desks].some((other) => other !== desk && other.open.has(session)),
    });
    desks.add(desk);
    return desk;
  }

  const headless = addDesk(undefined, () => {});
  const retired = new Set([headless]); // with no screen, so each needs its server only while it works

  function deskOf(session) {
    const all = [...desks];
    return all.find((desk) => desk.open.has(session)) ?? all.find((desk) => desk.shows(session)) ?? headless;
  }

  /** After any step, a session that one desk has let go may be shown at another. */
  const inOrder = (step) =>
    queue(async () => {
      await step();
      for (const desk of desks) await desk.takeShown();
      for (const desk of retired) {
        if (desk.open.size || (desk === headless && !sockets.size)) continue;
        await desk.close();
        if (desk !== headless) (retired.delete(desk), desks.delete(desk));
      }
    });

  function serveScreen(socket) {
    let desk;
    const send = talk(socket, (message) => {
      if (message.op === "hello") (desk = addDesk(message.env, send)).tools(); // which starts its server
      if (message.op === "answer") desk.answered(message);
      if (message.op === "showing") inOrder(() => desk.follow(message));
    });
    sockets.add(socket);
    socket.on("close", () => {
      sockets.delete(socket);
      if (desk) inOrder(() => (retired.add(desk), desk.screenGone()));
    });
  }

  async function hear({ type, data: { sessionID } }) {
    const desk = deskOf(sessionID);
    if (type === "session.execution.started") desk.began(sessionID);
    else if (type === "session.compaction.ended") await desk.compacted(sessionID);
    else await desk.ended(sessionID, ENDINGS[type]);
  }

  const tools = await headless.tools();
  await ctx.tool.transform((editor) => {
    for (const { name, description, inputSchema } of tools) {
      async function execute(args, { sessionID, id, signal }) {
        const desk = deskOf(await rootOf(sessionID));
        return { content: await desk.call({ tool: name, sessionID, callID: id }, args, signal) };
      }
      editor.add({ name, description, input: inputSchema, options: { codemode: false }, execute });
    }
  });

  await ctx.session.hook("prompt", ({ sessionID, prompt }) =>
    inOrder(async () => {
      const { parentID, model } = await about(sessionID);
      if (parentID) return;
      const context = await deskOf(sessionID).prompted(sessionID, prompt.text, model && `${model.providerID}/${model.id}`);
      if (context) prompt.text += `\n\n${context}`;
    }),
  );

  await ctx.tool.hook("execute.before", async ({ tool, sessionID, id, input }) => {
    const session = await rootOf(sessionID);
    if (tool === "shell") shells.set(id, { command: input?.command, session });
    await deskOf(session).beforeTool({ tool, sessionID, callID: id }, input);
  });

  await ctx.tool.hook("execute.after", async (event) => {
    const { tool, sessionID, id, result } = event;
    shells.delete(id);
    if (!result) return; // it failed, so there is nothing to add a notice to
    const context = await deskOf(await rootOf(sessionID)).afterTool({ tool, sessionID, callID: id });
    if (!context) return;
    const parts = typeof result.content === "string" ? [{ type: "text", text: result.content }] : (result.content ?? []);
    event.result = { ...result, content: [...parts, { type: "text", text: context }] };
  });

  // This hook does not say whose command it is. Where two sessions run the same, it acts as neither.
  await ctx.shell.hook("create.before", ({ command, env }) => {
    const sessions = new Set([...shells.values()].filter((each) => each.command === command).map((each) => each.session));
    if (sessions.size) env.COMMS_AGENT = env.COMMS_WORKER || (sessions.size === 1 ? [...sessions][0] : "1");
  });

  const subscription = new AbortController();
  (async () => {
    for await (const event of ctx.event.subscribe({ signal: subscription.signal }))
      if (/^session\.(execution\.|compaction\.ended)/.test(event.type)) inOrder(() => hear(event));
  })().catch(() => {});

  const folder = mkdtempSync(join(tmpdir(), "comms-"));
  const listener = createServer(serveScreen);
  await new Promise((resolve) => listener.listen(join(folder, "screens"), resolve));
  await ctx.rpc.register(RPC, { socket: async () => join(folder, "screens") });

  return async () => {
    subscription.abort();
    listener.close();
    rmSync(folder, { recursive: true, force: true });
    for (const socket of sockets) socket.destroy();
    await queue(() => Promise.all([...desks].map((desk) => desk.close())));
  };
}

export default { id: "comms", setup };
