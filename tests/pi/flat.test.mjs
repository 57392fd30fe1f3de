// What users of pi-mcp-bridge rely on: the flat file, native tools, the cache, reconnection and the commands.
import assert from "node:assert/strict";
import { echoes, holds, says } from "../support/expect.mjs";
import { echo } from "../support/mcp.mjs";
import { test } from "../support/test.mjs";
import { sleep, until } from "../support/waiting.mjs";

const flat = (servers) =>
  Object.fromEntries(
    Object.entries(servers).map(([name, { entry }]) => [name, { type: entry.url ? "http" : "stdio", ...entry }]),
  );
const file = (servers) => ({ "~/.pi/mcp.json": flat(servers) });

/** A server whose tools are in the cache and which, from now on, answers only after `release()`. */
async function cached(t, files) {
  let gate;
  const server = await t.stdio({ start: () => gate });
  const first = await t.pi({ files: { ...file({ s: server }), ...files } });
  await first.tool("mcp__s__echo");
  await echoes(first);
  await first.stop();
  gate = new Promise((release) => Object.assign(server, { release }));
  return server;
}

test("tools are native and keep their hyphens", async (t) => {
  const pi = await t.pi({
    files: file({ "my-server": await t.stdio({ tools: { "get-item": {} } }), web: await t.http() }),
  });
  await pi.tool("mcp__my-server__get-item");
  await pi.tool("mcp__web__echo");
  says(await pi.call("mcp__my-server__get-item"), "ran get-item");
});

test("type sse skips Streamable HTTP", async (t) => {
  const server = await t.http({ legacy: true });
  const pi = await t.pi({ files: { "~/.pi/mcp.json": { s: { type: "sse", ...server.entry } } } });
  await pi.tool("mcp__s__echo");
  await echoes(pi);
  assert.equal(server.requests[0].method, "GET");
});

test("the project's file is merged over the user's by name", async (t) => {
  const files = {
    ...file({ a: await t.stdio(), b: await t.stdio() }),
    ".pi/mcp.json": flat({ b: await t.stdio({ tools: { local: {} } }) }),
  };
  const pi = await t.pi({ files, args: ["--approve"] });
  await pi.tool("mcp__a__echo");
  await pi.tool("mcp__b__local");
  assert(!(await pi.declared()).includes("mcp__b__echo"));
});

test("PI_MCP_CONFIG is the only file read", async (t) => {
  const other = await t.stdio();
  const files = {
    ...file({ other }),
    "~/.pi/agent/mcp.json": { mcpServers: { more: other.entry } },
    "only.json": flat({ s: await t.stdio() }),
  };
  await (await t.pi({ files, env: { PI_MCP_CONFIG: t.machine.path("only.json") } })).tool("mcp__s__echo");
  assert.equal(other.peers.length, 0);
});

test("cached tools are in the first request, and a call waits for the server", async (t) => {
  const server = await cached(t);
  const pi = await t.pi();
  assert((await pi.declared()).includes("mcp__s__echo"));
  setTimeout(server.release, 1500);
  await echoes(pi);
});

test("live tools replace cached ones", async (t) => {
  const server = await cached(t);
  server.tools = { fresh: {} };
  server.release();
  const pi = await t.pi();
  await pi.tool("mcp__s__fresh");
  assert(!(await pi.declared()).includes("mcp__s__echo"));
});

test("a changed entry does not use the cache, and a placeholder stands in until it connects", async (t) => {
  const server = await cached(t);
  server.entry.args.push("--changed");
  const pi = await t.pi({ files: file({ s: server }) });
  assert.deepEqual(await pi.declared(), ["mcp__s__connecting"]);
  server.release();
  await pi.tool("mcp__s__echo");
  assert(!(await pi.declared()).includes("mcp__s__connecting"), "the placeholder stays");
});

test("a damaged cache is replaced", async (t) => {
  await cached(t, { "~/.pi/mcp-cache.json": '{"s": {"tools": [{"na' });
  assert((await (await t.pi()).declared()).includes("mcp__s__echo"));
});

test("/mcp-cache-clear forgets the cache", async (t) => {
  await cached(t);
  const second = await t.pi();
  await second.command("/mcp-cache-clear");
  await second.stop();
  assert(!(await (await t.pi()).declared()).includes("mcp__s__echo"));
});

test("servers connect four at a time", async (t) => {
  const { promise: gate, resolve: release } = Promise.withResolvers();
  const server = await t.stdio({ start: () => gate });
  const pi = await t.pi({ files: file(Object.fromEntries([..."abcdef"].map((name) => [name, server]))) });
  await until(() => server.peers.length >= 4, "four start");
  await sleep(1000);
  assert.equal(server.peers.length, 4);
  release();
  await pi.tool("mcp__f__echo");
});

test("a server that died comes back by itself, and /mcp-reload restarts it", async (t) => {
  const server = await t.stdio();
  const pi = await t.pi({ files: file({ s: server }) });
  await pi.tool("mcp__s__echo");
  server.peers[0].tell("exit", 1);
  await until(() => server.seen("tools/list").length === 2, "it is started again");
  holds(await pi.command("/mcp-reload s"), "s: connected");
  assert.equal(server.peers.length, 3);
  await echoes(pi);
});

test("/mcp gives each server's state and tool count", async (t) => {
  const pi = await t.pi({ files: file({ notes: await t.stdio({ tools: { echo, a: {}, b: {} } }) }) });
  await pi.tool("mcp__notes__echo");
  await echoes(pi, "notes");
  assert.match(await pi.command("/mcp"), /notes.*\b3 tools/);
});
