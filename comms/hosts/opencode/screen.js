// comms on the screen of OpenCode 1: it shows cards, and tells the server's plugin (server.js) what
// the person is doing. OpenCode's own permission prompt would not do for a card: --auto answers it.

import { createComponent, createElement, insert, setProp } from "@opentui/solid";
import { createEffect, createRoot } from "solid-js";

const CHOICES = [
  { title: "No, send nothing", value: "deny" },
  { title: "Yes, approve", value: "allow" },
];

function element(kind, properties, ...children) {
  const node = createElement(kind);
  for (const [name, value] of Object.entries(properties)) setProp(node, name, value);
  for (const child of children) insert(node, child, null);
  return node;
}

async function tui(api) {
  const channel = new BroadcastChannel("comms");
  const withdrawn = new Set();
  let cards = Promise.resolve(); // one at a time: a dialog replaces the one that is open
  let shownCard;

  function sayWhatIsShown() {
    const { name, params } = api.route.current;
    const session = name === "session" ? params.sessionID : undefined;
    channel.postMessage({ op: "showing", session, directory: api.state.path.directory, at: Date.now() });
  }

  const showCard = (id, message) =>
    new Promise((resolve) => {
      if (withdrawn.delete(id)) return resolve();
      const choose = ({ value }) => (resolve(value), api.ui.dialog.clear());
      // Without the filter, no draft that someone goes on typing can select Yes.
      const list = { title: "Approve?", placeholder: " ", options: CHOICES, skipFilter: true, onSelect: choose };
      const draw = () => {
        const text = element("text", { fg: api.theme.current.text }, message);
        const card = element("box", { paddingLeft: 4, paddingRight: 4, paddingBottom: 1 }, text);
        return element("box", {}, card, createComponent(api.ui.DialogSelect, list));
      };
      api.ui.dialog.replace(draw, () => resolve());
      api.ui.dialog.setSize("large");
      shownCard = id;
    }).finally(() => (shownCard = undefined));

  channel.onmessage = async ({ data: { op, id, message } }) => {
    const answer = (value) => channel.postMessage({ op: "answer", id, value });
    if (op === "hello") sayWhatIsShown();
    if (op === "occupied") answer(api.ui.dialog.open || Boolean(api.renderer.currentFocusedRenderable?.plainText));
    if (op === "card") answer(await (cards = cards.then(() => showCard(id, message))));
    if (op === "withdraw" && id === shownCard) api.ui.dialog.clear();
    else if (op === "withdraw") withdrawn.add(id);
  };

  createRoot((dispose) => {
    api.lifecycle.onDispose(() => (dispose(), channel.close()));
    createEffect(sayWhatIsShown);
  });
}

export default { id: "comms-screen", tui };
