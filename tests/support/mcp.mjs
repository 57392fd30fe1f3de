// The protocol side of a scripted MCP server. Its spec may have:
//   tools: { name: { description, inputSchema, run(args, peer, request) } }
//   on:    { method: (params, peer, request, usual) => result }, in place of the usual answer
//   capabilities, version, instructions
import { randomUUID } from "node:crypto";

/** In place of a result: send no answer. */
export const SILENT = Symbol("no answer");
export const string = { type: "string" };
export const say = (text) => ({ content: [{ type: "text", text }] });
export const object = (properties, required) => ({ type: "object", properties, ...(required && { required }) });
export const echo = {
  description: "Repeat the text",
  inputSchema: object({ text: string }),
  run: ({ text }) => say(`echo: ${text}`),
};
/** A tool's `run` that answers with its arguments. */
export const mirror = (args) => say(JSON.stringify(args));
export const definitions = (tools) =>
  Object.entries(tools).map(([name, { run: _run, ...rest }]) => ({
    name,
    description: `The ${name} tool`,
    inputSchema: object({}),
    ...rest,
  }));

/** A handler that does something else in place of answering. */
export const silently =
  (act) =>
  async (...args) => {
    await act(...args);
    return SILENT;
  };

/** A handler for a stdio server, which answers with this very JSON text. */
export const verbatim = (result) =>
  silently((_params, peer, { id }) =>
    peer.tell("stdout", `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}\n`),
  );

export function protocol(spec) {
  const server = { tools: spec.tools ?? { echo }, received: [], peers: [] };
  const asked = new Map();
  const usual = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion: spec.version ?? protocolVersion,
      capabilities: spec.capabilities ?? { tools: { listChanged: true } },
      serverInfo: { name: "scripted", version: "1" },
      instructions: spec.instructions,
    }),
    ping: () => ({}),
    "tools/list": () => ({ tools: definitions(server.tools) }),
    "tools/call": ({ name, arguments: args }, ...rest) =>
      server.tools[name].run?.(args ?? {}, ...rest) ?? say(`ran ${name}`),
  };
  server.seen = (method) => server.received.filter((message) => message.method === method);
  /** The server's end of one conversation. */
  server.peer = (send, extra) => ({
    send,
    notify: (method, params) => send({ jsonrpc: "2.0", method, params }),
    ask(method, params, id = randomUUID()) {
      send({ jsonrpc: "2.0", id, method, params });
      return new Promise((done) => asked.set(id, done));
    },
    ...extra,
  });
  server.handle = async (message, peer) => {
    server.received.push(message);
    const { id, method, params = {} } = message;
    if (!method) return asked.get(id)?.(message);
    if (id === undefined) return;
    try {
      const answer = spec.on?.[method] ?? usual[method];
      if (!answer) throw { code: -32601, message: "Method not found" };
      const result = await answer(params, peer, message, () => usual[method](params, peer, message));
      if (result !== SILENT) peer.send({ jsonrpc: "2.0", id, result });
    } catch ({ code = -32603, message, data }) {
      peer.send({ jsonrpc: "2.0", id, error: { code, message, data } });
    }
  };
  return server;
}
