// What users of pi-mcporter rely on: the proxy tool, MCPorter's config and the exposure levels.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { says } from "../support/expect.mjs";
import { echo, object, SILENT, say, string } from "../support/mcp.mjs";
import { test } from "../support/test.mjs";
import { sleep } from "../support/waiting.mjs";

const tools = {
  create_issue: {
    description: "Create a new issue in a team",
    inputSchema: object({ title: string, teamId: string, priority: { type: "number" } }, ["title", "teamId"]),
    run: (args) => say(JSON.stringify(args)),
  },
  list_issues: { description: "List issues matching a filter" },
  list_private: { description: "List private projects" },
  hang: { description: "Never answers", run: () => SILENT },
};
const SERVERS = "~/.mcporter/mcporter.json";
const POLICY = "~/.pi/agent/mcporter.json";
async function linear(t, policy, { files, ...rest } = {}) {
  const server = await t.stdio({ tools });
  const pi = await t.pi({
    files: {
      [SERVERS]: { mcpServers: { linear: server.entry } },
      ...(policy && { [POLICY]: { version: 1, ...policy } }),
      ...files,
    },
    ...rest,
  });
  return { server, pi, proxy: (input) => pi.call("mcporter", input) };
}
const callEcho = async (pi, server) =>
  says(await pi.call("mcporter", { action: "call", selector: `${server}.echo`, args: { text: "hi" } }), "echo: hi");
const count = (text, part) => text.split(part).length - 1;

test("search, describe and call", async (t) => {
  const { proxy } = await linear(t);
  const found = await proxy({ action: "search", query: "create issue", limit: 1 });
  says(found, "linear.create_issue", "Create a new issue");
  assert(!found.text.includes("list_issues"));
  says(await proxy({ action: "describe", selector: "linear.create_issue" }), "teamId", "priority", "required");
  says(
    await proxy({ action: "call", selector: "linear.create_issue", args: { title: "a", teamId: "T", priority: 2 } }),
    '"priority":2',
  );
  says(
    await proxy({ action: "call", selector: "linear.create_issue", argsJson: '{"title":"b","teamId":"T"}' }),
    '"title":"b"',
  );
});

test("timeoutMs limits one call", async (t) => {
  const { proxy } = await linear(t);
  await proxy({ action: "search", query: "issue" });
  const result = await proxy({ action: "call", selector: "linear.hang", timeoutMs: 500 });
  assert(result.isError && result.text.includes("0.5 s"), result.text);
});

test("a near miss gets the right selector back, and nothing runs", async (t) => {
  const { proxy, server } = await linear(t);
  const result = await proxy({ action: "call", selector: "linear.create_isue", args: {} });
  assert(result.isError && result.text.includes("create_issue"), result.text);
  assert.equal(server.seen("tools/call").length, 0);
});

test("command strings, baseUrl, headers and MCPORTER_CONFIG", async (t) => {
  const [local, web] = [await t.stdio(), await t.http()];
  const command = `"${local.entry.command}" ${local.entry.args.join(" ")} "two words"`;
  const mcpServers = {
    local: { command },
    web: { baseUrl: web.entry.url, headers: { Authorization: "Bearer ${KEY}", "X-Team": "${TEAM:-core}" } },
  };
  const pi = await t.pi({
    files: { "~/elsewhere.json": { mcpServers } },
    env: { KEY: "k1", MCPORTER_CONFIG: t.machine.path("~/elsewhere.json") },
  });
  await callEcho(pi, "local");
  await callEcho(pi, "web");
  const { headers } = web.requests.at(-1);
  assert.deepEqual(
    [local.peers[0].args, headers.authorization, headers["x-team"]],
    [["two words"], "Bearer k1", "core"],
  );
});

test("servers are imported from other clients", async (t) => {
  const { entry } = await t.stdio();
  const pi = await t.pi({
    files: {
      [SERVERS]: { mcpServers: {}, imports: ["cursor", "codex"] },
      "~/.cursor/mcp.json": { mcpServers: { fromcursor: entry } },
      "~/.codex/config.toml": `[mcp_servers.fromcodex]\ncommand = ${JSON.stringify(entry.command)}\nargs = ${JSON.stringify(entry.args)}\n`,
    },
  });
  await callEcho(pi, "fromcursor");
  await callEcho(pi, "fromcodex");
});

test("a cloned project's config runs nothing without consent", async (t) => {
  const server = await t.stdio();
  const files = {
    [SERVERS]: { mcpServers: { mine: (await t.stdio()).entry } },
    "config/mcporter.json": { mcpServers: { p: server.entry } },
    ".mcp.json": { mcpServers: { q: server.entry } },
  };
  const pi = await t.pi({ files });
  await pi.prompt("go", [
    ["mcporter", { action: "search", query: "echo" }],
    ["mcporter", { action: "call", selector: "p.echo" }],
  ]);
  assert.equal(server.peers.length, 0);
  await callEcho(await t.pi({ args: ["--approve"] }), "p");
});

test("index, the default, names the server and on-demand does not", async (t) => {
  const { pi } = await linear(t);
  const turn = await pi.prompt("hello");
  assert(turn.context.includes("linear") && !turn.context.includes("list_issues"));
  const quiet = await linear(t, { defaultExposure: "on-demand" });
  assert(!(await quiet.pi.prompt("hello")).context.includes("linear"));
});

test("match adds the tools a prompt is about, marked untrusted, once", async (t) => {
  const { pi } = await linear(t, {
    maxMatchedTools: 1,
    discoveryTimeoutMs: 10_000,
    servers: { linear: { exposure: "match" } },
  });
  const { context } = await pi.prompt("Please create an issue for the login bug");
  assert(
    context.includes("linear.create_issue") && context.includes("teamId") && !context.includes("list_private"),
    context.slice(-400),
  );
  assert.match(context, /untrusted/i);
  assert(!pi.shown().includes("teamId"), "the message is not hidden");
  const again = await pi.prompt("Please create an issue for the login bug");
  assert.equal(count(again.context, "linear.create_issue"), count(context, "linear.create_issue"));
});

test("a slow server misses the discovery budget and holds up nothing", async (t) => {
  const slow = await t.stdio({ start: () => new Promise(() => {}) });
  const pi = await t.pi({
    files: {
      [SERVERS]: { mcpServers: { sluggish: slow.entry } },
      [POLICY]: { version: 1, defaultExposure: "match", discoveryTimeoutMs: 300 },
    },
  });
  await pi.rpc({ type: "get_state" });
  assert((await pi.prompt("hello")).context.includes("sluggish"));
});

test("native follows the filters, which leave the proxy alone", async (t) => {
  const { pi, proxy } = await linear(t, {
    servers: { linear: { exposure: "native", includeTools: ["list_*", "create_issu?"], excludeTools: ["*_private"] } },
  });
  await pi.tool("mcp__linear__list_issues");
  assert.deepEqual(await pi.declared(), ["mcp__linear__create_issue", "mcp__linear__list_issues"]);
  says(await proxy({ action: "call", selector: "linear.list_private" }), "ran list_private");
});

test("an unusual native name ends in the hash of its selector", async (t) => {
  const server = await t.stdio({ tools: { "files/read": echo } });
  const pi = await t.pi({
    files: {
      [SERVERS]: { mcpServers: { s: server.entry } },
      [POLICY]: { version: 1, servers: { s: { exposure: "native", includeTools: ["*"] } } },
    },
  });
  await pi.tool(`mcp__s__files_read__${createHash("sha256").update("s.files/read").digest("hex").slice(0, 10)}`);
});

test("policy is read again before each prompt, and null removes an inherited one", async (t) => {
  const { pi } = await linear(
    t,
    { servers: { linear: { exposure: "native", includeTools: ["list_issues"] } } },
    { args: ["--approve"] },
  );
  await pi.tool("mcp__linear__list_issues");
  t.machine.write({ ".pi/mcporter.json": { version: 1, servers: { linear: null } } });
  assert.deepEqual(await pi.declared(), []);
});

test("an invalid policy is reported once and leaves only the proxy", async (t) => {
  const { pi, proxy } = await linear(t, {
    serverModes: {},
    servers: { linear: { exposure: "native", includeTools: ["*"] } },
  });
  says(await proxy({ action: "call", selector: "linear.list_issues" }), "ran list_issues");
  assert.deepEqual(await pi.declared(), []);
  assert.equal(
    pi.events.filter(({ method, message }) => method === "notify" && message.includes("serverModes")).length,
    1,
  );
});

test("/mcporter status names files and policies, and starts nothing", async (t) => {
  const { pi, server } = await linear(t, { servers: { linear: { exposure: "on-demand" } } });
  const status = await pi.command("/mcporter status");
  for (const part of ["mcporter.json", "linear", "on-demand"]) assert(status.includes(part), status);
  await sleep(1000);
  assert.equal(server.peers.length, 0);
});

test("with a cache, search starts no server and a call starts only its own", async (t) => {
  const [a, b] = [await t.stdio(), await t.stdio()];
  const search = async (pi) =>
    says(await pi.call("mcporter", { action: "search", query: "repeat" }), "a.echo", "b.echo");
  const first = await t.pi({ files: { [SERVERS]: { mcpServers: { a: a.entry, b: b.entry } } } });
  await search(first);
  await first.stop();
  const before = [a.peers.length, b.peers.length];
  const pi = await t.pi();
  await search(pi);
  await callEcho(pi, "a");
  assert.deepEqual([a.peers.length, b.peers.length], [before[0] + 1, before[1]]);
});
