// Streamable HTTP and legacy SSE, with the oddities of real servers.
import assert from "node:assert/strict";
import { echoes, holds } from "../support/expect.mjs";
import { echo, silently } from "../support/mcp.mjs";
import { test } from "../support/test.mjs";
import { sleep } from "../support/waiting.mjs";

test("JSON answers work, with the session id and protocol version sent back", async (t) => {
  const server = await t.http();
  await echoes(await t.ready(server));
  assert.match(
    server.requests.find(({ message }) => message?.method === "tools/call").headers["mcp-protocol-version"],
    /^2025-/,
  );
});

test("event streams may hold comments, empty events, CRLF and data over several lines", async (t) => {
  const frame = (json) => `: keep-alive\r\n\r\nid: 1\r\ndata:\r\n\r\ndata: ${json.replace(",", ",\r\ndata: ")}\r\n\r\n`;
  await echoes(await t.ready(await t.http({ stream: true, frame })));
});

test("an expired session is renewed and the call runs once", async (t) => {
  const server = await t.http();
  const pi = await t.ready(server);
  await echoes(pi);
  server.sessions.clear();
  await echoes(pi);
  assert.equal(server.seen("tools/call").length, 2);
});

test("a notification may be answered 200 null", async (t) => {
  const http = (_request, response, message) =>
    message?.method?.startsWith("notifications/") &&
    response.writeHead(200, { "content-type": "application/json" }).end("null");
  await echoes(await t.ready(await t.http({ http })));
});

test("a redirect within the origin is followed", async (t) => {
  const http = (request, response) => request.url === "/mcp" && response.writeHead(307, { location: "/mcp/" }).end();
  await echoes(await t.ready(await t.http({ path: "/mcp/", http })));
});

test("a redirect to another origin gets no configured header", async (t) => {
  const other = await t.http();
  const server = await t.http({
    http: (_request, response) => response.writeHead(307, { location: other.entry.url }).end(),
  });
  const pi = await t.pi({ servers: { s: { ...server.entry, headers: { "X-Api-Key": "key-123" } } } });
  await pi.prompt("hello");
  holds(await pi.command("/mcp"), "another origin");
  assert(
    server.requests.some(({ headers }) => headers["x-api-key"] === "key-123"),
    "the server itself never got the header",
  );
  assert(!JSON.stringify(other.requests).includes("key-123"), "the other origin got the key");
});

test("a call whose connection is cut is not sent again", async (t) => {
  const server = await t.http({ tools: { echo, write: { run: silently((_args, peer) => peer.response.destroy()) } } });
  const pi = await t.ready(server);
  assert((await pi.call("mcp__s__write")).isError);
  await echoes(pi);
  assert.equal(server.seen("tools/call").filter(({ params }) => params.name === "write").length, 1);
});

test("connections are reused", async (t) => {
  const server = await t.http();
  const pi = await t.ready(server);
  for (let i = 0; i < 20; i++) await echoes(pi);
  assert(server.sockets.size <= 6, `${server.sockets.size} connections for 20 calls`);
});

test("a legacy SSE server is found by falling back", async (t) => {
  await echoes(await t.ready(await t.http({ legacy: true })));
});

test("a dropped legacy SSE stream is initialized again", async (t) => {
  const server = await t.http({ legacy: true });
  const pi = await t.ready(server);
  await echoes(pi);
  const before = server.seen("initialize").length;
  for (const peer of server.peers) peer.response.destroy();
  await sleep(500);
  await echoes(pi);
  assert(server.seen("initialize").length > before);
});
