// comms in Copilot CLI: the tools, and a report of the session's turns. Copilot starts this file
// once for each session that is open, and ends it with that session.

import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { joinSession } from "@github/copilot-sdk/extension";
import { connect } from "./bridge.mjs";

const ID = process.env.SESSION_ID;
const NOTES = join(import.meta.dirname, "left");
const NOTE_MS = 10_000; // from the end of one session to the start of the one that replaces it

const calls = []; // of comms' tools, finished and not yet reported: Copilot's hooks name no call
let session;
let ours; // the words of a wake or a blocked stop on their way in, which are reported already
let [working, stopped] = [false, false];
let joined;
const started = new Promise((resolve) => (joined = resolve)); // hooks can come before that

/** Nothing tells a new session which one /clear left, so each leaves a note for the next. */
function leaveNote() {
  mkdirSync(NOTES, { recursive: true });
  writeFileSync(join(NOTES, String(process.ppid)), JSON.stringify({ id: ID, listed }));
}

function takeNote() {
  let note;
  for (const name of readdirSync(NOTES)) {
    const path = join(NOTES, name);
    const stale = performance.timeOrigin - statSync(path).mtimeMs > NOTE_MS; // from a Copilot that has quit
    const mine = name === String(process.ppid);
    if (mine && !stale) note = JSON.parse(readFileSync(path, "utf8"));
    if (mine || stale) rmSync(path);
  }
  return note;
}

/** Without a note, a cleared session merely starts afresh. */
function ifPossible(step) {
  try {
    return step();
  } catch {}
}

// `copilot -p` claims to have dialogs too, and then never answers one. It claims no canvases.
const attended = () => Boolean(session?.capabilities.ui?.elicitation && session.capabilities.ui.canvases);

const comms = connect(process.cwd(), {
  attended,
  showCard: ({ message, requestedSchema }) => session.ui.elicitation({ message, requestedSchema }),
  show: (text) => started.then(() => session.log(text)).catch(() => {}),
  prompt: (_, prompt) => session.send({ prompt: (ours = prompt) }),
});

async function report(event, input, fields) {
  await started;
  return comms.report(ID, event, { agent_id: input.agentId, cwd: input.workingDirectory, ...fields });
}

async function afterTool(input) {
  const call = input.toolName.startsWith("comms_") && !input.agentId ? calls.shift() : undefined;
  const { context } = await report("PostToolUse", input, { tool_name: input.toolName, tool_use_id: call });
  return { additionalContext: context || undefined };
}

const hooks = {
  async onUserPromptSubmitted(input) {
    if (input.agentId) return;
    const [steering, reported] = [working, input.prompt === ours];
    [working, stopped, ours] = [true, false, undefined];
    comms.stopWaiting(ID);
    // A prompt that joins a running turn must not end that turn's calls.
    if (steering || reported) return;
    const { context } = await report("UserPromptSubmit", input, { prompt: input.prompt });
    return { additionalContext: context || undefined };
  },
  async onPreToolUse(input) {
    const { block } = await report("PreToolUse", input, { tool_name: input.toolName, tool_input: input.toolArgs });
    if (block) return { permissionDecision: "deny", permissionDecisionReason: block };
  },
  onPostToolUse: afterTool,
  onPostToolUseFailure: afterTool,
  async onAgentStop(input) {
    if (input.agentId) return;
    const { block } = await report("Stop", input);
    if (block) return { decision: "block", reason: (ours = block) };
    [working, stopped] = [false, true];
  },
};

// Copilot waits for its extensions as it starts, but not after /clear, and no hook can make it. So
// the tools are then taken from the note, and offered before the new server has started.
const early = ifPossible(takeNote);
const listed = early?.listed.length ? early.listed : await comms.tools();
const tools = listed.map(({ name, description, inputSchema }) => ({
  name,
  description,
  parameters: inputSchema,
  skipPermission: true, // the card is the permission
  defer: "never",
  async handler(args, { toolCallId, agentId, signal }) {
    await started;
    const { text } = await comms.call(ID, name, args, { call: toolCallId, subagent: Boolean(agentId), signal });
    if (!agentId) calls.push(toolCallId);
    return text;
  },
}));

process.on("SIGTERM", () => {
  ifPossible(leaveNote);
  comms.close().then(() => process.exit());
});

session = await joinSession({ tools, hooks });
session.on("session.idle", async ({ data }) => {
  const ending = data.aborted ? "Interrupt" : "StopFailure";
  const unreported = !stopped;
  [working, stopped, calls.length] = [false, true, 0];
  if (unreported) await report(ending, {});
  if (!working) comms.wait(ID);
});
session.on("session.compaction_complete", ({ agentId, data }) => data.success && report("PostCompact", { agentId }));

// A resumed or forked session has a history, and follows nobody.
const previous = (early ?? ifPossible(takeNote))?.id;
const [start, ...history] = await session.getEvents();
const blank = !history.some(({ type }) => type === "session.resume") && performance.timeOrigin - Date.parse(start.timestamp) < NOTE_MS;
const forked = history.some(({ data }) => data?.infoType === "fork");
const cleared = previous && previous !== ID && blank && !forked;
await comms.report(ID, "SessionStart", cleared ? { source: "clear", previous } : {});
joined();
if (tools.length && attended()) session.log("comms is ready.", { ephemeral: true });
if (!working) comms.wait(ID);
