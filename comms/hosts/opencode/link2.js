// How a screen of OpenCode 2 reaches comms' plugin in the server, which is another process.
//
// It asks OpenCode for the plugin's socket, and they exchange lines of JSON there. So each learns at
// once when the other has gone, and no card passes through the API that an agent can call.

export const RPC = { id: "comms", methods: { socket: { input: { type: "object" }, output: { type: "string" } } }, events: {} };

/** Hands each message that arrives to `hear`, and gives the function that sends one. */
export function talk(socket, hear) {
  let partial = "";
  socket.on("error", () => {}); // "close" follows
  socket.setEncoding("utf8").on("data", (chunk) => {
    const lines = (partial + chunk).split("\n");
    partial = lines.pop();
    for (const line of lines) hear(JSON.parse(line));
  });
  return (message) => void (socket.writable && socket.write(`${JSON.stringify(message)}\n`));
}
