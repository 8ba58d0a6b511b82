// A plugin's connection to `comms mcp`: the tools, the host's events, cards and wakes.
// It decides nothing. dialect.py, beside this file in comms, reads what it sends.

import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

const SERVER = []; // comms setup writes its own command line here
const REPORT_MS = 30_000; // a silent server may delay a turn by this much
const RESTARTS = 3; // in a row, while a session waits for mail

/** One run of the server. Once it has gone, every request fails with its last words. */
function startServer(cwd, { env, showCard }) {
  const child = spawn(SERVER[0], SERVER.slice(1), { cwd, env });
  const asked = new Map();
  const cards = new Map();
  let [count, partial, complaint, failure] = [0, "", "", undefined];

  const write = (frame) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);

  async function receive({ id, method, params, result, error }) {
    if (!method) return asked.get(id)?.(error ? new Error(error.message) : result);
    if (method === "notifications/cancelled") return cards.get(params.requestId)?.abort();
    if (id === undefined) return;
    if (method !== "elicitation/create") return write({ id, result: {} }); // a ping
    cards.set(id, new AbortController());
    const answer = await showCard(params, cards.get(id).signal).catch(() => ({ action: "cancel" }));
    if (!cards.get(id).signal.aborted) write({ id, result: answer });
    cards.delete(id);
  }

  function request(method, params, signal) {
    const id = ++count;
    const cancel = () => {
      write({ method: "notifications/cancelled", params: { requestId: id } });
      asked.get(id)(new Error("The call was cut short. Check with comms_inspect before you send again."));
    };
    return new Promise((resolve, reject) => {
      if (failure || signal?.aborted) return reject(failure ?? signal.reason);
      asked.set(id, (value) => (value instanceof Error ? reject(value) : resolve(value)));
      signal?.addEventListener("abort", cancel);
      write({ id, method, params });
    }).finally(() => {
      asked.delete(id);
      signal?.removeEventListener("abort", cancel);
    });
  }

  // Not readline: it also splits on U+2028.
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    const lines = (partial + chunk).split("\n");
    partial = lines.pop();
    for (const line of lines) if (line.startsWith("{")) receive(JSON.parse(line));
  });
  child.stderr.setEncoding("utf8").on("data", (chunk) => (complaint = (complaint + chunk).slice(-2000)));
  child.stdin.on("error", () => {}); // the end follows
  const ended = new Promise((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("close", () => resolve(complaint.trim().split("\n").pop() || "Its server has ended."));
  }).then((cause) => {
    failure = new Error(`comms is off: ${cause} Run comms doctor.`);
    for (const settle of asked.values()) settle(failure);
    for (const card of cards.values()) card.abort();
  });

  const clientInfo = { name: "comms-bridge", version: "1" };
  const hello = { protocolVersion: "2025-06-18", capabilities: { elicitation: {} }, clientInfo };
  const ready = request("initialize", hello).then(() => write({ method: "notifications/initialized" }));
  return { ready, ended, request, hangUp: () => child.stdin.end() };
}

/**
 * `host` is the plugin's side:
 *   attended()                whether a person is at the screen
 *   showCard(form, signal)    put an MCP elicitation to them, and give its result
 *   show(text)                tell them something that no model sees
 *   wouldInterrupt(session)   optional: whether a wake has to wait
 *   prompt(session, words)    start a turn
 *   env                       optional: the server's environment
 */
export function connect(cwd, host) {
  const waits = new Map(); // of the idle sessions
  const reports = new Set(); // under way
  let server;
  let complaint;

  async function request(method, params, signal) {
    if (!server) {
      server = startServer(cwd, host);
      server.ended.then(() => (server = undefined)); // the next request starts another
    }
    const current = server;
    await current.ready;
    return current.request(method, params, signal);
  }

  async function tell(session, event, fields, signal) {
    const payload = { hook_event_name: event, session_id: session, attended: host.attended(), cwd, ...fields };
    const call = { name: "comms_hook", arguments: payload, _meta: { session, report: true } };
    const { content, isError } = await request("tools/call", call, signal);
    if (isError) throw new Error(content[0].text);
    return JSON.parse(content[0].text);
  }

  /** A failure never stops the host. Its person hears of it once. */
  function complain({ message }) {
    if (message !== complaint) host.show(message);
    complaint = message;
    return {};
  }

  /** Report an event. The answer may have `context` for the model, or a reason to `block`. */
  async function report(session, event, fields = {}) {
    const told = tell(session, event, fields, AbortSignal.timeout(REPORT_MS)).catch(complain);
    reports.add(told);
    const answer = await told;
    reports.delete(told);
    if (answer.shown) host.show(answer.shown);
    return answer;
  }

  async function wakeForMail(session, signal) {
    for (let failures = 0; failures <= RESTARTS && !signal.aborted; ) {
      try {
        const { wake } = await tell(session, "Wait", {}, signal);
        if (!wake) throw new Error("comms cannot wake this session. Run comms doctor.");
        failures = 0;
        // Nothing announces an emptied draft, so look again while mail waits.
        while (await host.wouldInterrupt?.(session)) await sleep(250, null, { signal });
        signal.throwIfAborted();
        // Meanwhile the mail may have been cancelled or paused.
        if (!(await report(session, "UserPromptSubmit", { prompt: wake })).block) return await host.prompt(session, wake);
      } catch (error) {
        if (signal.aborted) return;
        if (++failures > RESTARTS) return complain(error);
        await sleep(1000 * failures);
      }
    }
  }

  function stopWaiting(session) {
    waits.get(session)?.abort();
    waits.delete(session);
  }

  return {
    report,
    stopWaiting,
    tools: () => request("tools/list", {}).then(({ tools }) => tools, (error) => (complain(error), [])),

    /** Gives { text, failed }. `call` is the host's ID for it, which its reports repeat. */
    async call(session, name, args, { call, subagent, signal }) {
      const _meta = { session, call, subagent, attended: host.attended() };
      const { content, isError } = await request("tools/call", { name, arguments: args ?? {}, _meta }, signal);
      return { text: content[0].text, failed: isError };
    },

    /** The session is idle: wake it when mail comes. A run with no screen ends instead. */
    wait(session) {
      if (!host.attended() || waits.has(session)) return;
      waits.set(session, new AbortController());
      wakeForMail(session, waits.get(session).signal);
    },

    async close() {
      for (const session of waits.keys()) stopWaiting(session);
      await Promise.all(reports); // the end of the last turn admits its mail
      server?.hangUp();
      await server?.ended;
    },
  };
}
