// TLS, proxies, and the ways in which HTTP servers lose sessions and streams.
import assert from "node:assert/strict";
import { certificate } from "../support/certificate.mjs";
import { fails, says } from "../support/expect.mjs";
import { echo, mirror, object, SILENT, say, silently, string } from "../support/mcp.mjs";
import { test } from "../support/test.mjs";
import { sleep, until } from "../support/waiting.mjs";

const call = (host) => host.call("s", "echo", { text: "a" });

test("a certificate is trusted through caFile, NODE_EXTRA_CA_CERTS or the system's roots, and not otherwise", async (t) => {
  const { tls, caFile } = certificate(t.machine);
  const { entry } = await t.http({ tls });
  fails(await call(await t.host({ s: entry })), "caFile");
  says(await call(await t.host({ s: { ...entry, caFile } })), "echo: a");
  for (const name of ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"])
    says(await call(await t.host({ s: entry }, { env: { [name]: caFile } })), "echo: a");
});

test("HTTP_PROXY carries requests, except those to loopback", async (t) => {
  const [proxy, local] = [await t.http(), await t.http()];
  // The name is reserved, and only the proxy ever sees it.
  const host = await t.host(
    { s: { url: "http://mcp.invalid/mcp" }, local: local.entry },
    { env: { HTTP_PROXY: proxy.origin } },
  );
  says(await call(host), "echo: a");
  says(await host.call("local", "echo"));
  assert.deepEqual([...new Set(proxy.requests.map(({ url }) => url))], ["http://mcp.invalid/mcp"]);
});

const error = (message) => JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } });
const LOSSES = [
  [400, error("Bad Request: No valid session ID provided")],
  [400, ""],
  [200, error("Session not found")],
  [500, "unknown session"],
  [410, ""],
];

for (const [status, body] of LOSSES) {
  test(`a session lost with ${status} ${body.slice(-30)} is renewed, and the call runs once`, async (t) => {
    const isLost = ({ headers }) => headers["mcp-session-id"] && !server.sessions.has(headers["mcp-session-id"]);
    const server = await t.http({
      http: (request, response) => isLost(request) && response.writeHead(status).end(body),
    });
    const host = await t.host({ s: server.entry });
    await call(host);
    server.sessions.clear();
    says(await call(host), "echo: a");
    assert.equal(server.seen("tools/call").length, 2);
  });
}

test("a tool's own complaint about a session is not taken for a lost one", async (t) => {
  const server = await t.http({
    tools: { echo: { run: () => Promise.reject({ message: "Browser session expired" }) } },
  });
  fails(await call(await t.host({ s: server.entry })), "Browser session expired");
  assert.deepEqual([server.seen("tools/call").length, server.seen("initialize").length], [1, 1]);
});

test("a body is read for what it is, whatever its label", async (t) => {
  for (const [type, wrap] of [
    ["text/plain", String],
    ["text/event-stream", String],
    ["application/json", (json) => `data: ${json}\n\n`],
  ]) {
    const run = silently((_args, { response }, { id }) =>
      response.writeHead(200, { "content-type": type }).end(wrap(JSON.stringify({ id, result: say("read") }))),
    );
    says(await call(await t.host({ s: (await t.http({ tools: { echo: { run } } })).entry })), "read");
  }
});

test("a silent stream times out, and a web page is called one", async (t) => {
  const silent = await t.http({ stream: true, tools: { echo: { run: () => SILENT } } });
  fails(await call(await t.host({ s: { ...silent.entry, timeout: 1 } })), "no answer within 1 s");
  const page = await t.http({ http: (_request, response) => response.end("<!doctype html>") });
  fails(await call(await t.host({ s: page.entry })), "web page");
});

test("the first call waits until the server's own stream is open", async (t) => {
  let isOpen = false;
  async function http({ method }, response) {
    if (method !== "GET") return false;
    await sleep(50);
    isOpen = true;
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    return true;
  }
  const server = await t.http({ http, tools: { echo: { run: () => say(`open: ${isOpen}`) } } });
  says(await call(await t.host({ s: server.entry })), "open: true");
});

test("a legacy endpoint on another origin gets nothing", async (t) => {
  const other = await t.http({ legacy: true });
  const server = await t.http({ legacy: true, endpoint: `${other.origin}/messages` });
  fails(await call(await t.host({ s: { type: "sse", ...server.entry } })), "another origin");
  assert.equal(other.sockets.size, 0);
});

test("under revision 2026-07-28 a subscription brings changes, and a round of input is answered", async (t) => {
  const question = {
    method: "elicitation/create",
    params: { message: "Which?", requestedSchema: object({ city: string }) },
  };
  const run = (_args, _peer, { params }) =>
    params.inputResponses
      ? mirror([params.requestState, params.inputResponses.q.content])
      : { resultType: "input_required", inputRequests: { q: question }, requestState: "7" };
  let subscriber;
  const on = {
    "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities: { tools: { listChanged: true } } }),
    "subscriptions/listen": silently((_params, peer) => {
      subscriber = peer;
    }),
  };
  const server = await t.http({ stateless: true, stream: true, on, tools: { echo: { run } } });
  const answer = ({ Dialog }) => ({ Text: Dialog.Choose?.options[0] ?? "Oslo" });
  const host = await t.host({ s: { ...server.entry, protocol: "2026-07-28" } }, { answer });
  says(await call(host), '["7",{"city":"Oslo"}]');
  server.tools = { a: {}, b: {} };
  (await until(() => subscriber, "it subscribes")).notify("notifications/tools/list_changed");
  await until(async () => (await host.row("s")).tool_count === 2, "the change is seen");
  assert.equal(server.seen("initialize").length, 0);
});

test("a tool's own 404 is its error, and its call is not sent again", async (t) => {
  const run = silently((_args, { response }, { id }) =>
    response.writeHead(404).end(JSON.stringify({ jsonrpc: "2.0", id, error: { code: 1, message: "No issue 42" } })),
  );
  const server = await t.http({ tools: { echo: { run } } });
  fails(await call(await t.host({ s: server.entry })), "No issue 42");
  assert.equal(server.seen("tools/call").length, 1);
});

test("a token that a server quotes in an error is masked", async (t) => {
  const refusals = [
    () => Promise.reject({ message: "bad token-4711" }),
    () => ({ ...say("bad token-4711"), isError: true }),
  ];
  for (const run of refusals) {
    const { entry } = await t.http({ tools: { echo: { run } } });
    const result = await (await t.host({ s: { ...entry, bearerToken: "token-4711" } })).call("s", "echo", {}, true);
    fails(result, "bad ***");
    assert(!JSON.stringify(result).includes("token-4711"));
  }
});

test("the server's own stream is opened again after an outage, and the lists are read again", async (t) => {
  let tries = 0;
  function http({ method }, response) {
    if (method !== "GET") return false;
    if (++tries === 1) return response.writeHead(200).end("id: 1\ndata:\n\n");
    server.tools = { echo, fresh: {} };
    return tries < 5 ? response.writeHead(503).end() : response.writeHead(200).write(": open\n\n");
  }
  const server = await t.http({ http });
  const host = await t.host({ s: server.entry });
  await call(host);
  await until(async () => (await host.row("s")).tool_count === 2, "the change is seen");
});

test("a whole answer counts though its response is left open", async (t) => {
  const run = silently((_args, { response }, { id }) => response.write(JSON.stringify({ id, result: say("read") })));
  says(await call(await t.host({ s: { ...(await t.http({ tools: { echo: { run } } })).entry, timeout: 10 } })), "read");
});
