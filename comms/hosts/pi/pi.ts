// comms for Pi. This file reports Pi's events to a Python child and does as the child says.
// extension/pipe.py describes the frames, and extension/intake.py what a parcel is.

import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { resolve as resolvePath } from "node:path";
import type { ExtensionAPI, ExtensionContext, Theme, ToolRenderers } from "@earendil-works/pi-coding-agent";
import { decodePrintableKey, parseKey, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";

const COMMAND = ["python3", "-P", "-m", "comms.ui", "pi"]; // comms setup writes its own interpreter here
const PROTOCOL = 1;
const READ = "comms-read"; // a session entry: the model has read these parcels
const LEFT = Symbol.for("comms.left"); // on globalThis: /new loads this file afresh
const RESTARTS = 3;
const PREFLIGHT_MS = 10_000; // a prompt that has started no run by then was handled elsewhere
const COLOURS = { dim: "dim", name: "accent", key: "accent", ok: "success", warn: "warning", bad: "error" };

type Line = [style: string, text: string][];
type Details = { collapsed: Line[]; expanded?: Line[] };
type Handlers = Record<string, (args: any, signal: AbortSignal) => unknown>;

/** Start the child. Once it has gone, every request is answered with undefined. */
function startChild(cwd: string, env: NodeJS.ProcessEnv, handlers: Handlers) {
  const child = spawn(COMMAND[0], COMMAND.slice(1), { cwd, env });
  const asked = new Map<number, (value?: any) => void>();
  const serving = new Map<number, AbortController>();
  let [count, open, partial, complaint] = [0, true, "", ""];

  function write(frame: object) {
    const size = [process.stdout.columns ?? 80, process.stdout.rows ?? 24];
    if (open) child.stdin.write(`${JSON.stringify({ ...frame, size })}\n`);
  }

  async function receive(line: string) {
    const frame = JSON.parse(line);
    if (frame.re) return asked.get(frame.re)?.(frame.value);
    if (frame.cancel) return serving.get(frame.cancel)?.abort();
    const control = new AbortController();
    serving.set(frame.id, control);
    const value = await handlers[frame.op](frame.args, control.signal);
    serving.delete(frame.id);
    if (frame.id) write({ re: frame.id, value });
  }

  // An error that escaped would end Pi. Ending the child instead puts its mail back in the queue.
  function fail(error: Error) {
    complaint = error.message;
    child.kill();
  }

  function hangUp() {
    open = false;
    for (const answer of asked.values()) answer();
    for (const control of serving.values()) control.abort();
    child.stdin.end();
  }

  // Not readline: it also splits on U+2028.
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = (partial + chunk).split("\n");
    partial = lines.pop()!;
    for (const line of lines) if (open) receive(line).catch(fail);
  });
  child.stderr.setEncoding("utf8").on("data", (chunk) => (complaint = (complaint + chunk).slice(-2000)));
  child.stdin.on("error", () => {}); // "close" follows
  child.on("error", (error) => (complaint = error.message));
  const ended = new Promise<string>((resolve) => child.on("close", () => resolve(complaint.trim())));
  ended.then(hangUp);

  return {
    ended,
    tell: (op: string, args = {}) => write({ op, args }),
    ask(op: string, args = {}, signal?: AbortSignal): Promise<any> {
      const id = ++count;
      const cancel = () => write({ cancel: id });
      return new Promise((resolve) => {
        if (!open || signal?.aborted) return resolve(undefined);
        asked.set(id, resolve);
        signal?.addEventListener("abort", cancel);
        write({ op, args, id });
      }).finally(() => {
        asked.delete(id);
        signal?.removeEventListener("abort", cancel);
      });
    },
    async stop() {
      hangUp();
      const stuck = setTimeout(() => child.kill("SIGKILL"), 3000);
      await ended;
      clearTimeout(stuck);
    },
  };
}

function paint(line: Line, theme?: Theme): string {
  const span = ([style, text]: Line[0]) =>
    !theme ? text : theme.fg(COLOURS[style] ?? "text", style === "bold" || style === "name" ? theme.bold(text) : text);
  return line.map(span).join("");
}

/** A card was drawn for the width of its day. Where it must wrap now, the text stays behind a gutter. */
function card(details: Details, expanded: boolean, theme: Theme, pad = 0) {
  const lines = ((expanded && details.expanded) || details.collapsed).map((line) => paint(line, theme));
  let drawn: { width: number; lines: string[] } | undefined;
  const fit = (line: string, width: number) =>
    visibleWidth(line) <= width
      ? [line]
      : wrapTextWithAnsi(line, Math.max(1, width - 2)).map((part, i) => truncateToWidth(i ? theme.fg("dim", "│ ") + part : part, width));
  return {
    invalidate: () => (drawn = undefined),
    render(width: number) {
      if (drawn?.width !== width) drawn = { width, lines: lines.flatMap((line) => fit(" ".repeat(pad) + line, width)) };
      return drawn.lines;
    },
  };
}

/** Pi checks arguments before the child can, and would refuse an optional field that a model left blank. */
function withoutBlanks(value: any, schema: any): any {
  if (Array.isArray(value)) return value.map((item) => withoutBlanks(item, schema?.items));
  if (!value || typeof value !== "object") return value;
  const given = Object.entries(value).filter(([name, each]) => schema?.required?.includes(name) || (each !== null && each !== ""));
  return Object.fromEntries(given.map(([name, each]) => [name, withoutBlanks(each, schema?.properties?.[name])]));
}

const toolCard = (name: string): ToolRenderers => ({
  renderCall: (_, theme) => card({ collapsed: [[["bold", name]]] }, false, theme),
  renderResult({ content, details }: any, { expanded }, theme) {
    // Pi's own errors have no card, and they quote the model's arguments.
    const text = content.flatMap((part: any) => part.text?.split("\n") ?? []);
    const bare = { collapsed: text.map((line: string) => [["bad", line.replace(/[\p{Cc}\p{Cf}]/gu, " ")]]) };
    return card(details?.collapsed ? details : bare, expanded, theme);
  },
});

export default function (pi: ExtensionAPI) {
  const inherited = { ...process.env };
  const read = new Set<string>();
  const nested = new Set<string>();
  let ctx: ExtensionContext;
  let child: ReturnType<typeof startChild> | undefined;
  let [running, dialog, promptedAt, failure] = [false, false, 0, ""];
  let inFlight: string[] = []; // the unread parcels in the request under way
  let page: Line[] = [];
  let redraw = () => {};
  let connecting: Promise<void> | undefined;

  const look = () => ({
    busy: running || !ctx.isIdle(),
    dialog,
    human_input: ctx.hasPendingMessages() || Date.now() - promptedAt < PREFLIGHT_MS,
    draft: ctx.mode === "tui" && ctx.ui.getEditorText() !== "",
  });
  const theme = () => (ctx.mode === "tui" ? ctx.ui.theme : undefined);
  const say = (text: string, level: "info" | "error") => (ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text));
  const resized = () => child?.tell("resized");
  const off = () => `comms is off. ${failure}`;

  const handlers: Handlers = {
    look,
    wake(batch) {
      if (Object.values(look()).some(Boolean)) return false;
      pi.sendMessage({ customType: "comms", display: true, ...batch }, { triggerTurn: true });
      return true;
    },
    show({ details }) {
      if (ctx.mode === "tui") pi.appendEntry("comms", details);
      else say(details.collapsed.map((line: Line) => paint(line)).join("\n"), "info");
    },
    status: ({ line }) => ctx.ui.setStatus("comms", paint(line, theme())),
    widget: ({ lines }) => ctx.ui.setWidget("comms", lines.length ? lines.map((line: Line) => paint(line, theme())) : undefined),
    rename: ({ name }) => pi.setSessionName(name),
    async choose({ lines, options }, signal) {
      // The list takes "j" for Down, so someone who is typing a draft could approve by accident.
      const unlisten = ctx.ui.onTerminalInput((data) => ({ consume: parseKey(data) === "j" }));
      const title = lines.map((line: Line) => paint(line, theme())).join("\n");
      return ctx.ui.select(title, options, { signal, blockedKind: "permission" }).finally(unlisten);
    },
    paint({ lines }) {
      page = lines;
      redraw();
    },
    overlay: (_, signal) =>
      ctx.ui.custom(
        (tui, theme, _keys, done) => {
          signal.addEventListener("abort", () => done(null));
          redraw = () => tui.requestRender();
          return {
            invalidate() {},
            handleInput: (data) => child?.tell("key", { text: decodePrintableKey(data) ?? data, name: parseKey(data) }),
            render: (width) => page.map((line) => truncateToWidth(paint(line, theme), width, "", true)),
          };
        },
        { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%", anchor: "top-left" } },
      ),
  };

  async function connect(restarts: number, follows?: string) {
    const started = (child = startChild(ctx.cwd, inherited, handlers));
    const session = ctx.sessionManager.getSessionId();
    const hello = { protocol: PROTOCOL, session, follows, name: pi.getSessionName(), mode: ctx.mode, pid: process.pid };
    const welcome = await started.ask("start", hello);
    welcome?.tools?.forEach(register);
    started.ended.then((complaint) => {
      if (child !== started) return;
      if (welcome?.tools && restarts) return connect(restarts - 1, follows);
      failure = `${welcome?.error ?? `${complaint.split("\n").pop()} Run comms doctor.`} To try again: /reload`;
      ctx.ui.setStatus("comms", "comms is off");
      say(off(), "error");
    });
    if (!welcome?.tools) await started.ended;
  }

  function register({ name, description, inputSchema }: any) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: inputSchema,
      prepareArguments: (args) => withoutBlanks(args, inputSchema),
      async execute(id, args, signal, onUpdate) {
        child?.ask("preview", { arguments: args }).then((details) => onUpdate?.({ content: [], details }));
        const result = await child?.ask("tool", { name, arguments: args, nested: nested.delete(id) }, signal);
        if (result) return result;
        throw new Error(failure ? off() : "The call was cut short. Check with comms_inspect before you send again.");
      },
    });
  }

  const unread = (message: any): boolean => Boolean(message.details?.withdrawn) && !read.has(message.details.parcel);
  const hide = (messages: any[], except: string[] = []) =>
    messages.map((message) =>
      unread(message) && !except.includes(message.details.parcel)
        ? { ...message, content: [{ type: "text", text: message.details.withdrawn }] }
        : message,
    );

  function accepted() {
    const keys = inFlight.splice(0);
    if (!keys.length) return;
    pi.appendEntry(READ, keys);
    for (const key of keys) read.add(key);
    child?.tell("read", { keys });
  }

  pi.on("session_start", async ({ reason }, context) => {
    ctx = context;
    for (const entry of ctx.sessionManager.getEntries())
      if (entry.type === "custom" && entry.customType === READ) for (const key of entry.data as string[]) read.add(key);
    process.env.COMMS_AGENT = inherited.COMMS_WORKER || ctx.sessionManager.getSessionId();
    process.stdout.on("resize", resized);
    await (connecting = connect(RESTARTS, reason === "new" ? (globalThis as any)[LEFT] : undefined));
    (globalThis as any)[LEFT] = ctx.sessionManager.getSessionId();
  });
  pi.on("session_shutdown", async () => {
    const leaving = child;
    child = undefined;
    process.stdout.off("resize", resized);
    await leaving?.stop();
    if (inherited.COMMS_AGENT) process.env.COMMS_AGENT = inherited.COMMS_AGENT;
    else delete process.env.COMMS_AGENT;
  });
  pi.on("session_info_changed", ({ name }) => child?.tell("named", { name }));
  pi.on("ui_prompt_start", () => void (dialog = true));
  pi.on("ui_prompt_end", () => void (dialog = false));
  pi.on("input", async ({ source, streamingBehavior }) => {
    if (!streamingBehavior) promptedAt = Date.now();
    await connecting; // after /new, Pi takes a prompt before the tools are back
    child?.tell("input", { source });
  });
  pi.on("before_agent_start", async () => {
    const batch = await child?.ask("prompted");
    if (batch) return { message: { customType: "comms", display: true, ...batch } };
  });
  pi.on("agent_start", () => {
    [running, promptedAt] = [true, 0];
    child?.tell("working", { model: ctx.model ? `${ctx.model.provider}/${ctx.model.id}` : "" });
  });
  pi.on("tool_call", async ({ toolName, input }: any, { cwd, signal }) => {
    if ((toolName !== "edit" && toolName !== "write") || typeof input.path !== "string") return;
    const path = resolvePath(cwd, input.path.replace(/^@/, "").replace(/^~(?=\/)/, homedir)); // as those tools read it
    const reason = await child?.ask("writing", { paths: [path] }, signal);
    if (reason) return { block: true, reason };
  });
  pi.on("tool_execution_start", ({ toolCallId, toolName, parentToolCallId }) => {
    if (parentToolCallId) nested.add(toolCallId);
    child?.tell("working", { call: toolCallId, tool: toolName });
  });
  pi.on("tool_execution_end", ({ toolCallId }) => {
    nested.delete(toolCallId);
    child?.tell("working", { call: toolCallId });
  });
  pi.on("turn_end", async ({ outcome, entries, toolResults }, { signal }) => {
    if (outcome !== "completed") return;
    const batch = await child?.ask("boundary", { facts: look(), last: !toolResults.length }, signal);
    if (batch) return { entries: [...entries, { type: "custom_message", customType: "comms", display: true, ...batch }], continue: true };
  });
  pi.on("agent_settled", ({ aborted }) => {
    running = false;
    child?.tell("settled", { aborted });
  });
  pi.on("context", async ({ messages }, { signal }) => {
    const keys = messages.filter(unread).map((message: any) => message.details.parcel);
    inFlight = (keys.length && (await child?.ask("sending", { keys }, signal))) || [];
    if (keys.length > inFlight.length) return { messages: hide(messages, inFlight) };
  });
  pi.on("after_provider_response", ({ status }) => void (status === 200 && accepted()));
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    if (message.stopReason !== "aborted" && message.stopReason !== "error") accepted();
    inFlight = [];
  });
  pi.on("session_compact", async () => {
    const reminder = await child?.ask("compacted");
    if (reminder) pi.sendMessage({ customType: "comms", display: true, ...reminder }, { triggerTurn: false });
  });
  // Summaries are written without the "context" event.
  pi.on("session_before_compact", ({ preparation }) => {
    preparation.messagesToSummarize = hide(preparation.messagesToSummarize);
    preparation.turnPrefixMessages = hide(preparation.turnPrefixMessages);
  });
  pi.on("session_before_tree", ({ preparation: { entriesToSummarize: entries } }) => {
    entries.splice(0, Infinity, ...entries.filter((entry: any) => !unread(entry.message ?? entry)));
  });

  // By name, because a resumed transcript is drawn before the child has listed the tools.
  pi.registerToolRenderer((name, next) => (name.startsWith("comms_") ? toolCard(name) : next()));
  pi.registerMessageRenderer<Details>("comms", ({ details }, { expanded, outputPad }, theme) => card(details!, expanded, theme, outputPad));
  pi.registerEntryRenderer<Details>("comms", ({ data }, { expanded }, theme) => card(data!, expanded, theme, 1));
  pi.registerCommand("comms", {
    description: "Talk to other sessions: peers, ask, send, inspect, approve, pause",
    getArgumentCompletions: async (line) => (await child?.ask("complete", { line })) ?? null,
    async handler(line) {
      if (failure) return say(off(), "error");
      // The terminal takes no further prompt until this returns, and an ask may take minutes.
      const done = child?.ask("command", { line });
      if (ctx.mode !== "tui") await done;
    },
  });
}
