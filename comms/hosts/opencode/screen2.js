// comms on a screen of OpenCode 2: it shows cards, and tells the server's plugin (server2.js) what
// the person is doing. OpenCode's own permission prompt would not do for a card: --auto answers it.

import { connect } from "node:net";
import { createEffect, createRoot } from "solid-js";
import { RPC, talk } from "../../comms/link2.js";

const CHOICES = [
  { title: "No, send nothing", value: "deny" },
  { title: "Yes, approve", value: "allow" },
];
const RETRY_MS = 2000;

async function setup(context) {
  const { client, data, keymap, renderer, ui } = context;
  const links = new Map(); // by folder, since the server runs a plugin for each: { socket, send }
  const withdrawn = new Set();
  let cards = Promise.resolve(); // one at a time: a dialog replaces the one that is open
  let shownCard;
  let shown = {}; // { session, directory, at }
  let closed = false;

  async function showCard(id, message) {
    if (withdrawn.delete(id)) return undefined;
    shownCard = id;
    // With no filter, no draft that someone goes on typing can select Yes.
    const answer = ui.dialog.select({ title: `${message}\n\nApprove?`, placeholder: " ", options: CHOICES, search: () => CHOICES });
    ui.dialog.set({ size: "large" });
    return answer.finally(() => (shownCard = undefined));
  }

  async function hear({ op, id, message, options }, send) {
    const answer = (value) => send({ op: "answer", id, value });
    if (op === "toast") ui.toast.show(options);
    if (op === "occupied") answer(keymap.mode.current() !== "base" || Boolean(renderer.currentFocusedRenderable?.plainText));
    if (op === "card") answer(await (cards = cards.then(() => showCard(id, message))));
    if (op === "withdraw" && id === shownCard) ui.dialog.clear();
    else if (op === "withdraw") withdrawn.add(id);
  }

  function sayWhatIsShown() {
    for (const [directory, { send }] of links)
      send?.({ op: "showing", session: directory === shown.directory ? shown.session : undefined, at: shown.at });
  }

  /** The plugin may be reloaded, and the server restarted. */
  function lost(directory) {
    links.delete(directory);
    setTimeout(() => !closed && directory === shown.directory && link(directory), RETRY_MS).unref();
  }

  async function link(directory) {
    if (links.has(directory)) return;
    links.set(directory, {});
    const path = await client.rpc(RPC).socket({}, { location: { directory } }).catch(() => undefined);
    if (!path || closed) return lost(directory);
    const socket = connect(path).on("close", () => lost(directory));
    const send = talk(socket, (message) => hear(message, send));
    links.set(directory, { socket, send });
    send({ op: "hello", env: process.env });
    sayWhatIsShown();
  }

  const dispose = createRoot((dispose) => {
    createEffect(() => {
      const route = ui.router.current();
      const session = route.type === "session" ? route.sessionID : undefined;
      const { directory } = (session && data.session.get(session)?.location) || context.location || data.location.default();
      if (session === shown.session && directory === shown.directory) return;
      shown = { session, directory, at: Date.now() };
      sayWhatIsShown();
      link(directory);
    });
    return dispose;
  });

  return () => {
    closed = true;
    dispose();
    for (const { socket } of links.values()) socket?.destroy();
  };
}

export default { id: "comms", setup };
