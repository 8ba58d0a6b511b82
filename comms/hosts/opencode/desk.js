// The sessions of one OpenCode screen, in OpenCode's server: what both versions' plugins share.
//
// The screen's plugin says which session is shown, and answers requests to look at the draft and
// to show a card. A session is a peer while it is shown or working. A subagent has a session of its
// own in OpenCode, and is its root's in comms.

import { connect } from "./bridge.mjs";

const WATCHED = /^(comms_.*|edit|write|patch|apply_patch)$/; // no other tool has to wait for a report
const TOAST_LINES = 8;
const TOAST_MS = 10_000;

/** Gives a function that runs steps one after another. OpenCode does not wait for event handlers. */
export function serial() {
  let queue = Promise.resolve();
  return (step) => (queue = queue.then(step).catch(() => {}));
}

/** Gives a function from a session to its root. `about(id)` gives OpenCode's record of a session. */
export function rootFinder(about) {
  const roots = new Map();
  return async function rootOf(id) {
    if (!roots.has(id)) {
      const { parentID } = await about(id);
      roots.set(id, parentID ? await rootOf(parentID) : id);
    }
    return roots.get(id);
  };
}

/**
 * `host` is the plugin's side:
 *   about(id), rootOf(id)     as above
 *   send(message)             to the screen's plugin
 *   toast(options)
 *   prompt(session, words)    start a turn
 *   env                       optional: the environment of comms' server
 *   shared                    whether OpenCode's server outlives its screens and headless runs
 *   isElsewhere(session)      optional: whether another desk has it
 */
export function openDesk(directory, host) {
  const asked = new Map(); // requests to the screen
  const open = new Set();
  const working = new Set();
  const wakes = new Map(); // the words of a wake on its way in, which is reported already
  let screen; // { session }, while there is a screen
  let left; // { session, at }: what the person left for the empty screen, as /new does
  let toast = { lines: [], at: 0 };

  function askScreen(op, args, signal) {
    if (!screen) return undefined;
    const id = crypto.randomUUID();
    signal?.addEventListener("abort", () => host.send({ op: "withdraw", id }));
    host.send({ op, id, ...args });
    return new Promise((resolve) => asked.set(id, resolve)).finally(() => asked.delete(id));
  }

  const comms = connect(directory, {
    env: host.env,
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
      host.toast({ message: [...before, ...lines].join("\n"), variant: "info", duration: TOAST_MS });
    },
    wouldInterrupt: () => askScreen("occupied"),
    async prompt(session, words) {
      wakes.set(session, words);
      await host.prompt(session, words);
    },
  });

  async function join(session) {
    if (open.has(session)) return;
    open.add(session);
    // By its age, since the news of its creation can come after its first prompt.
    const isNew = left && !open.has(left.session) && (await host.about(session)).time.created >= left.at;
    const previous = isNew ? left.session : undefined;
    left = undefined;
    await comms.report(session, "SessionStart", previous && { source: "clear", previous });
  }

  /** A session that is not working waits for mail if it is shown, and else goes offline. */
  async function rest(session) {
    if (working.has(session) || !open.has(session)) return;
    if (session === screen?.session) return comms.wait(session);
    if (!screen && !host.shared) return;
    comms.stopWaiting(session);
    open.delete(session);
    await comms.report(session, "SessionEnd");
  }

  async function takeShown() {
    const session = screen?.session;
    if (!session || host.isElsewhere?.(session)) return;
    await join(session);
    await rest(session);
  }

  function begin(session) {
    working.add(session);
    comms.stopWaiting(session);
  }

  async function reportTool(event, { tool, sessionID, callID }, args) {
    const session = await host.rootOf(sessionID);
    const subagent = session === sessionID ? undefined : sessionID;
    return comms.report(session, event, { tool_name: tool, tool_use_id: callID, tool_input: args, agent_id: subagent });
  }

  return {
    open,
    takeShown,
    tools: comms.tools,
    close: comms.close,
    shows: (session) => screen?.session === session,

    // From the screen

    answered: ({ id, value }) => asked.get(id)?.(value),

    async follow({ session: shown, at }) {
      const before = screen?.session;
      screen = { session: shown && (await host.rootOf(shown)) };
      if (before) await rest(before);
      if (before && !screen.session) left = { session: before, at };
      await takeShown();
    },

    async screenGone() {
      screen = undefined;
      for (const answer of asked.values()) answer();
      for (const session of [...open]) await rest(session);
    },

    // From OpenCode, of a root session

    /** Gives the words to add to the prompt, if any. */
    async prompted(session, text, model) {
      const steering = working.has(session);
      const ours = text !== undefined && wakes.get(session) === text;
      wakes.delete(session);
      begin(session);
      await join(session);
      // A prompt that joins a running turn must not end that turn's calls.
      if (ours || steering) return undefined;
      return (await comms.report(session, "UserPromptSubmit", { prompt: text, model })).context;
    },

    /** A turn may begin with no prompt, as when a command in the background ends. */
    began: (session) => void (open.has(session) && begin(session)),

    /** `ending` is the event that reports how. */
    async ended(session, ending) {
      if (!working.delete(session)) return;
      await comms.report(session, ending);
      await rest(session);
    },

    compacted: (session) => open.has(session) && comms.report(session, "PostCompact"),

    // Of any session's tools. A `call` is { tool, sessionID, callID }.

    async call({ tool, sessionID, callID }, args, signal) {
      const session = await host.rootOf(sessionID);
      const { text } = await comms.call(session, tool, args, { call: callID, subagent: session !== sessionID, signal });
      return text;
    },

    async beforeTool(call, args) {
      if (!WATCHED.test(call.tool)) return;
      const { block } = await reportTool("PreToolUse", call, args);
      if (block) throw new Error(block);
    },

    /** Gives the words to add to its result, if any. */
    afterTool: async (call) => (await reportTool("PostToolUse", call)).context,
  };
}
