// comms in the server of OpenCode 1: the tools, and a report of each session's turns.
// The screen's plugin (screen.js) runs in another thread of the same process.

import { openDesk, rootFinder, serial } from "../comms/desk.js";

async function server({ client, directory }) {
  const channel = new BroadcastChannel("comms");
  const endings = new Map(); // of the turns that have met an error: the event that will report it
  const inOrder = serial();
  const about = async (id) => (await client.session.get({ path: { id }, throwOnError: true })).data;
  const rootOf = rootFinder(about);

  const desk = openDesk(directory, {
    about,
    rootOf,
    send: (message) => channel.postMessage(message),
    toast: (body) => client.tui.showToast({ body }).catch(() => {}),
    async prompt(id, text) {
      // Without these, the wake would put a session that was only planning into the default agent.
      const { agent, model } = await about(id);
      const same = model && { model: { providerID: model.providerID, modelID: model.id }, variant: model.variant };
      await client.session.promptAsync({ path: { id }, body: { agent, ...same, parts: [{ type: "text", text }] }, throwOnError: true });
    },
  });

  async function hear({ type, properties: { sessionID, error } }) {
    if (type === "session.compacted") await desk.compacted(sessionID);
    if (type === "session.error") endings.set(sessionID, error?.name === "MessageAbortedError" ? "Interrupt" : "StopFailure");
    if (type !== "session.idle") return;
    const ending = endings.get(sessionID) ?? "Stop";
    endings.delete(sessionID);
    await desk.ended(sessionID, ending);
  }

  channel.onmessage = ({ data }) => {
    if (data.op === "answer") desk.answered(data);
    if (data.op === "showing" && data.directory === directory) inOrder(() => desk.follow(data));
  };
  channel.unref();
  channel.postMessage({ op: "hello" });

  const tools = new Map((await desk.tools()).map((tool) => [tool.name, tool]));
  const offer = ({ name, description }) => ({
    description,
    args: {}, // only Zod can make a field optional here, so the schema is given in "tool.definition"
    execute: (args, { sessionID, callID, abort }) => desk.call({ tool: name, sessionID, callID }, args, abort),
  });

  return {
    tool: Object.fromEntries([...tools].map(([name, tool]) => [name, offer(tool)])),
    async "tool.definition"({ toolID }, definition) {
      if (tools.has(toolID)) definition.jsonSchema = tools.get(toolID).inputSchema;
    },
    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.COMMS_AGENT = process.env.COMMS_WORKER || (await rootOf(sessionID));
    },
    "chat.message": ({ sessionID }, { message, parts }) =>
      inOrder(async () => {
        if ((await rootOf(sessionID)) !== sessionID) return;
        endings.delete(sessionID);
        const first = parts.find((part) => part.type === "text");
        const context = await desk.prompted(sessionID, first?.text, `${message.model.providerID}/${message.model.modelID}`);
        if (!context) return;
        const id = `${parts.at(-1)?.id ?? "prt_"}z`; // parts are sorted by ID
        parts.push({ id, sessionID, messageID: message.id, type: "text", text: context, synthetic: true });
      }),
    "tool.execute.before": (call, { args }) => desk.beforeTool(call, args),
    async "tool.execute.after"(call, result) {
      const context = await desk.afterTool(call);
      if (!context) return;
      if (Array.isArray(result.content)) result.content.push({ type: "text", text: context }); // of an MCP server
      else result.output += `\n\n${context}`;
    },
    event: async ({ event }) => void (event.type.startsWith("session.") && inOrder(() => hear(event))),
    async dispose() {
      channel.close();
      await inOrder(() => {});
      await desk.close();
    },
  };
}

export default { id: "comms", server };
