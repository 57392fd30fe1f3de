// MCP servers for tests: scripted ones on each transport, and the protocol's reference servers.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttp } from "node:http";
import { createServer as createHttps } from "node:https";
import { createServer as createTcp } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ROOT } from "../../scripts/tools.mjs";
import { protocol } from "./mcp.mjs";
import { onLines } from "./waiting.mjs";

export const node = (...args) => ({ command: process.execPath, args });
export const reference = (name, ...args) =>
  node(join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args);

export async function listen(listener) {
  const sockets = new Set();
  listener.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  function close() {
    listener.close();
    for (const socket of sockets) socket.destroy();
  }
  return { port: listener.address().port, sockets, close };
}

/**
 * `peers` gets one member for each process started: { pid, env, cwd, args, tell, send, notify, ask }.
 * `spec.start(peer)` runs first, and holds up the server until it resolves. `spec.frame(json)` writes a message.
 */
export async function stdioServer(spec = {}) {
  const server = protocol(spec);
  const frame = spec.frame ?? ((json) => `${json}\n`);
  function attend(socket) {
    const tell = (verb, value) =>
      socket.write(
        `${JSON.stringify([verb, verb.startsWith("std") ? Buffer.from(value).toString("base64") : value])}\n`,
      );
    let peer;
    let ready;
    onLines(socket, (line) => {
      if (peer) return ready.then(() => server.handle(JSON.parse(line), peer));
      peer = server.peer((message) => tell("stdout", frame(JSON.stringify(message))), { ...JSON.parse(line), tell });
      server.peers.push(peer);
      ready = Promise.resolve(spec.start?.(peer));
    });
  }
  const { port, close } = await listen(createTcp({ noDelay: true }, attend));
  return Object.assign(server, { port, close, entry: node(join(import.meta.dirname, "puppet.mjs"), String(port)) });
}

const openStream = (response, headers) =>
  response.writeHead(200, { "content-type": "text/event-stream", ...headers }).flushHeaders();

/**
 * Streamable HTTP at /mcp, answering in JSON or with `spec.stream` in events; or with `spec.legacy` HTTP+SSE.
 * `spec.http(request, response, message, body)` may answer first and return true. `spec.tls` is a key and a certificate.
 */
export async function httpServer(spec = {}) {
  const server = Object.assign(protocol(spec), { requests: [], sessions: new Set() });
  const frame = spec.frame ?? ((json) => `event: message\ndata: ${json}\n\n`);
  const event = (message) => frame(JSON.stringify(message));

  function legacy(method, { pathname, searchParams }, response, message) {
    if (method === "GET" && pathname === "/mcp") {
      openStream(response);
      response.write(`event: endpoint\ndata: ${spec.endpoint ?? "/messages"}?peer=${server.peers.length}\n\n`);
      return server.peers.push(server.peer((reply) => response.write(event(reply)), { response }));
    }
    if (method !== "POST" || pathname !== "/messages") return response.writeHead(pathname === "/mcp" ? 405 : 404).end();
    response.writeHead(202).end("Accepted");
    return server.handle(message, server.peers[searchParams.get("peer")]);
  }

  function streamable(method, { pathname }, response, message, session) {
    if (pathname !== (spec.path ?? "/mcp")) return response.writeHead(404).end();
    if (method !== "POST") return response.writeHead(method === "DELETE" ? 200 : 405).end();
    const headers = message.method === "initialize" ? { "mcp-session-id": randomUUID() } : undefined;
    if (headers) server.sessions.add(headers["mcp-session-id"]);
    else if (!spec.stateless && !server.sessions.has(session)) return response.writeHead(session ? 404 : 400).end();
    if (message.id === undefined || !message.method) {
      response.writeHead(202).end();
      return server.handle(message);
    }
    if (spec.stream) openStream(response, headers);
    const asEvent = (reply) => response[reply.method ? "write" : "end"](event(reply));
    const asJson = (reply) =>
      response.writeHead(200, { "content-type": "application/json", ...headers }).end(JSON.stringify(reply));
    return server.handle(message, server.peer(spec.stream ? asEvent : asJson, { response }));
  }

  async function attend(request, response) {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const message = body.startsWith("{") ? JSON.parse(body) : undefined;
    const { method, url, headers } = request;
    server.requests.push({ method, url, headers, body, message });
    if (await spec.http?.(request, response, message, body)) return;
    (spec.legacy ? legacy : streamable)(
      method,
      new URL(url, server.origin),
      response,
      message,
      headers["mcp-session-id"],
    );
  }

  const { port, close, sockets } = await listen(spec.tls ? createHttps(spec.tls, attend) : createHttp(attend));
  const origin = `http${spec.tls ? "s" : ""}://127.0.0.1:${port}`;
  return Object.assign(server, { origin, port, close, sockets, entry: { url: `${origin}/mcp` } });
}
