// comms in OpenCode's server: the tools, and a report of each session's turns.
//
// The screen's plugin (screen.js) runs in another thread of the same process. It says which session
// is shown, and answers requests to look at the draft and to show a card. A session is a peer while
// it is shown or working. A subagent has a session of its own in OpenCode, and is its root's in comms.

import { connect } from "../comms/bridge.mjs";

const WATCHED = /^(comms_.*|edit|write|apply_patch)$/; // no other tool has to wait for a report
const TOAST_LINES = 8;
const TOAST_MS = 10_000;

async function server({ client, directory }) {
  const channel = new BroadcastChannel("comms");
  const asked = new Map(); // requests to the screen
  const roots = new Map();
  const open = new Set();
  const turns = new Map(); // of the working sessions: the event that will report the end
  const wakes = new Map(); // the words of a wake on its way in, which is reported already
  let screen; // { session }, once there is a screen
  let left; // { session, at }: what the person left for the empty screen, as /new does
  let toast = { lines: [], at: 0 };
  let queue = Promise.resolve();

  /** OpenCode does not wait for a plugin's event handler, so their order is kept here. */
  const inOrder = (step) => (queue = queue.then(step).catch(() => {}));

  function askScreen(op, args, signal) {
    const id = crypto.randomUUID();
    signal?.addEventListener("abort", () => channel.postMessage({ op: "withdraw", id }));
    channel.postMessage({ op, id, ...args });
    return new Promise((resolve) => asked.set(id, resolve)).finally(() => asked.delete(id));
  }

  const about = async (id) => (await client.session.get({ path: { id }, throwOnError: true })).data;

  async function rootOf(id) {
    if (!roots.has(id)) {
      const { parentID } = await about(id);
      roots.set(id, parentID ? await rootOf(parentID) : id);
    }
    return roots.get(id);
  }

  const comms = connect(directory, {
    attended: () => Boolean(screen),
    async showCard({ message }, signal) {
      const answer = await askScreen("card", { message }, signal);
      return answer ? { action: "accept", content: { answer } } : { action: "cancel" };
    },
    show(text) {
      // A toast covers what lies under it, and does not scroll.
      const lines = text.split("\n");
      if (lines.length > TOAST_LINES) lines.splice(TOAST_LINES - 1, Infinity, "… comms log has the rest");
      // It also replaces the last one, which is often the question that this one answers.
      const before = Date.now() - toast.at < TOAST_MS ? toast.lines : [];
      toast = { lines, at: Date.now() };
      const message = [...before, ...lines].join("\n");
      client.tui.showToast({ body: { message, variant: "info", duration: TOAST_MS } }).catch(() => {});
    },
    wouldInterrupt: () => askScreen("occupied"),
    async prompt(id, text) {
      // Without these, the wake would put a session that was only planning into the default agent.
      const { agent, model } = await about(id);
      const same = model && { model: { providerID: model.providerID, modelID: model.id }, variant: model.variant };
      wakes.set(id, text);
      await client.session.promptAsync({ path: { id }, body: { agent, ...same, parts: [{ type: "text", text }] }, throwOnError: true });
    },
  });

  async function join(session) {
    if (open.has(session)) return;
    open.add(session);
    // By its age, since the news of its creation can come after its first prompt.
    const isNew = left && !open.has(left.session) && (await about(session)).time.created >= left.at;
    const previous = isNew ? left.session : undefined;
    left = undefined;
    await comms.report(session, "SessionStart", previous && { source: "clear", previous });
  }

  /** A session that is not working waits for mail if it is shown, and else goes offline. */
  async function rest(session) {
    if (turns.has(session) || !open.has(session)) return;
    if (session === screen?.session) return comms.wait(session);
    if (!screen) return;
    comms.stopWaiting(session);
    open.delete(session);
    await comms.report(session, "SessionEnd");
  }

  async function follow({ session: shown, at }) {
    const before = screen?.session;
    screen = { session: shown && (await rootOf(shown)) };
    if (before) await rest(before);
    if (before && !screen.session) left = { session: before, at };
    if (!screen.session) return;
    await join(screen.session);
    await rest(screen.session);
  }

  async function hear({ type, properties: { sessionID, error } }) {
    if (type === "session.compacted" && open.has(sessionID)) {
      await comms.report(sessionID, "PostCompact");
    } else if (type === "session.error" && turns.has(sessionID)) {
      turns.set(sessionID, error?.name === "MessageAbortedError" ? "Interrupt" : "StopFailure");
    } else if (type === "session.idle" && turns.has(sessionID)) {
      const ending = turns.get(sessionID);
      turns.delete(sessionID);
      await comms.report(sessionID, ending);
      await rest(sessionID);
    }
  }

  async function reportTool(event, { tool, sessionID, callID }, args) {
    const session = await rootOf(sessionID);
    const subagent = session === sessionID ? undefined : sessionID;
    return comms.report(session, event, { tool_name: tool, tool_use_id: callID, tool_input: args, agent_id: subagent });
  }

  channel.onmessage = ({ data }) => {
    if (data.op === "answer") asked.get(data.id)?.(data.value);
    if (data.op === "showing" && data.directory === directory) inOrder(() => follow(data));
  };
  channel.unref();
  channel.postMessage({ op: "hello" });

  const tools = new Map((await comms.tools()).map((tool) => [tool.name, tool]));
  const offer = ({ name, description }) => ({
    description,
    args: {}, // only Zod can make a field optional here, so the schema is given in "tool.definition"
    async execute(args, { sessionID, callID, abort }) {
      const session = await rootOf(sessionID);
      const { text } = await comms.call(session, name, args, { call: callID, subagent: session !== sessionID, signal: abort });
      return text;
    },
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
        const first = parts.find((part) => part.type === "text");
        const [steering, ours] = [turns.has(sessionID), first && wakes.get(sessionID) === first.text];
        wakes.delete(sessionID);
        turns.set(sessionID, "Stop");
        comms.stopWaiting(sessionID);
        await join(sessionID);
        // A prompt that joins a running turn must not end that turn's calls.
        if (ours || steering) return;
        const model = `${message.model.providerID}/${message.model.modelID}`;
        const { context } = await comms.report(sessionID, "UserPromptSubmit", { prompt: first?.text, model });
        if (!context) return;
        const id = `${parts.at(-1)?.id ?? "prt_"}z`; // parts are sorted by ID
        parts.push({ id, sessionID, messageID: message.id, type: "text", text: context, synthetic: true });
      }),
    async "tool.execute.before"(call, { args }) {
      if (!WATCHED.test(call.tool)) return;
      const { block } = await reportTool("PreToolUse", call, args);
      if (block) throw new Error(block);
    },
    async "tool.execute.after"(call, result) {
      const { context } = await reportTool("PostToolUse", call);
      if (!context) return;
      if (Array.isArray(result.content)) result.content.push({ type: "text", text: context }); // of an MCP server
      else result.output += `\n\n${context}`;
    },
    event: async ({ event }) => void (event.type.startsWith("session.") && inOrder(() => hear(event))),
    async dispose() {
      channel.close();
      await queue;
      await comms.close();
    },
  };
}

export default { id: "comms", server };
