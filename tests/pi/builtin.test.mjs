// What users of pi's built-in MCP support rely on, and lose when an extension takes over /mcp.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { echoes, fails, holds, says } from "../support/expect.mjs";
import { echo, say } from "../support/mcp.mjs";
import { alive, hostOf, tree } from "../support/processes.mjs";
import { extension, PI_FILE, test } from "../support/test.mjs";
import { sleep, until } from "../support/waiting.mjs";

const file = (mcpServers) => ({ "~/.pi/agent/mcp.json": { mcpServers } });
/** Puts a server behind the mcporter tool, so that this route is tried too. */
const proxied = ({ entry }) => ({ "~/.mcporter/mcporter.json": { mcpServers: { other: entry } } });

test("by default tools are not declared, and a script gets the whole result", async (t) => {
  const server = await t.stdio({
    tools: { big: { run: () => ({ ...say("x".repeat(300_000)), structuredContent: { n: 7 } }) } },
  });
  const pi = await t.pi({ files: file({ s: server.entry }) });
  await pi.tool("codemode");
  assert(!(await pi.prompt("hello")).tools.some(({ name }) => name.startsWith("mcp__")));
  says(
    await pi.call("codemode", {
      code: "const r = await tools.mcp__s__big({}); return [r.content[0].text.length, r.structuredContent.n].join()",
    }),
    "300000,7",
  );
});

test("tool_search loads a deferred tool", async (t) => {
  const pi = await t.pi({ files: file({ s: { ...(await t.stdio()).entry, exposure: "deferred" } }) });
  await pi.tool("tool_search");
  says(await pi.call("tool_search", { query: "repeat text" }), "mcp__s__echo");
  await echoes(pi);
});

test("a hidden tool cannot be reached", async (t) => {
  const server = await t.stdio({ tools: { echo, delete_all: {} } });
  const pi = await t.ready(server, {
    entry: { toolExposure: { "delete_*": "hidden" } },
    files: proxied(await t.stdio()),
  });
  await pi.prompt("go", [["mcp__s__delete_all"], ["mcporter", { action: "call", selector: "s.delete_all" }]]);
  assert.equal(server.seen("tools/call").length, 0);
});

test("hyphens in names become underscores", async (t) => {
  const pi = await t.pi({ servers: { "my-server": (await t.stdio({ tools: { "get-item": {} } })).entry } });
  await pi.tool("mcp__my_server__get_item");
  says(await pi.call("mcp__my_server__get_item"), "ran get-item");
});

test("cwd, ~ and !command values are resolved", async (t) => {
  const server = await t.stdio();
  const entry = { cwd: "sub", args: [...server.entry.args, "~/data"], env: { WORD: "!echo spoken" } };
  await t.ready(server, { entry, files: { "sub/keep": "" } });
  const [{ cwd, args, env }] = server.peers;
  assert.deepEqual([cwd, args, env.WORD], [t.machine.path("sub"), [t.machine.path("~/data")], "spoken"]);
});

test("a project can switch off a user's server", async (t) => {
  const [off, on] = [await t.stdio(), await t.stdio()];
  const pi = await t.pi({
    servers: { off: off.entry, s: on.entry },
    files: { ".pi/mcp.json": { mcpServers: { off: { enabled: false } } } },
    args: ["--approve"],
  });
  await pi.tool("mcp__s__echo");
  assert.equal(off.peers.length, 0);
});

test("resources are listed and read", async (t) => {
  const on = {
    "resources/list": () => ({ resources: [{ uri: "doc://guide", name: "guide" }] }),
    "resources/templates/list": () => ({ resourceTemplates: [] }),
    "resources/read": ({ uri }) => ({ contents: [{ uri, text: "the guide's text" }] }),
  };
  const pi = await t.ready(await t.stdio({ capabilities: { tools: {}, resources: {} }, on }));
  says(await pi.call("list_mcp_resources"), "doc://guide");
  says(await pi.call("read_mcp_resource", { server: "s", uri: "doc://guide" }), "the guide's text");
});

test("the project folder is the root", async (t) => {
  const run = async (_args, peer) => say(JSON.stringify((await peer.ask("roots/list", {})).result));
  says(
    await (await t.ready(await t.stdio({ tools: { where: { run } } }))).call("mcp__s__where"),
    `file://${t.machine.cwd}`,
  );
});

test("--no-mcp starts nothing", async (t) => {
  const server = await t.stdio();
  const pi = await t.pi({ servers: { s: server.entry }, args: ["--no-mcp"] });
  await pi.prompt("hello");
  await sleep(1500);
  assert.equal(server.peers.length, 0);
});

test("a server registered by another extension is connected", async (t) => {
  const entry = { ...(await t.stdio()).entry, exposure: "direct" };
  const pi = await t.pi({ files: extension(`pi.registerMcpServer("s", ${JSON.stringify(entry)})`) });
  await pi.tool("mcp__s__echo");
  await echoes(pi);
});

test("a permission extension sees annotations and can block, by any route", async (t) => {
  const server = await t.stdio({ tools: { echo, drop: { annotations: { destructiveHint: true } } } });
  const gate = `pi.on("tool_call", ({ toolName }) =>
      pi.getAllTools().find(({ name }) => name === toolName)?.annotations?.destructiveHint ? { block: true, reason: "gated" } : undefined)`;
  const pi = await t.ready(server, { files: { ...extension(gate), ...proxied(server) } });
  const { results } = await pi.prompt(
    "go",
    [["mcp__s__drop"]],
    [["mcporter", { action: "call", selector: "other.drop" }]],
  );
  for (const { text } of results) assert.match(text, /gated/);
  assert.equal(server.seen("tools/call").length, 0);
});

test("with a cache, an unused server costs no process, and a script starts it", async (t) => {
  const server = await t.stdio({ instructions: "Knows echoes." });
  const code = 'return (await tools.mcp__s__echo({ text: "a" })).content[0].text';
  const first = await t.pi({ files: file({ s: server.entry }) });
  await until(() => server.peers[0] && !alive(server.peers[0].pid), "it is listed and stopped");
  await first.stop();
  const pi = await t.pi();
  holds((await pi.prompt("hello")).context, "mcp__s", "Knows echoes.");
  await sleep(1000);
  assert.equal(server.peers.length, 1);
  says(await pi.call("codemode", { code }), "echo: a");
});

test("--tools and --exclude-tools hold on every route", async (t) => {
  const server = await t.stdio({ tools: { echo, drop: {} } });
  for (const args of [
    ["--exclude-tools", "mcp__*__drop"],
    ["--tools", "mcporter,mcp__*__echo"],
  ]) {
    const pi = await t.ready(server, { args, files: proxied(server) });
    assert.deepEqual(await pi.declared(), ["mcp__s__echo"]);
    for (const selector of ["s.drop", "other.drop"]) fails(await pi.call("mcporter", { action: "call", selector }));
    says(await pi.call("mcporter", { action: "call", selector: "other.echo", args: { text: "a" } }), "echo: a");
  }
  assert(server.seen("tools/call").every(({ params }) => params.name === "echo"));
});

test("a new session, a resumed one, a clone and a reload each leave one host and one server", async (t) => {
  const reload = extension('pi.registerCommand("again", { handler: (_line, ctx) => ctx.reload() })');
  const pi = await t.ready(await t.stdio(), { session: true, files: reload });
  const sessionPath = (await pi.rpc({ type: "get_state" })).data.sessionFile;
  for (const command of [
    { type: "new_session" },
    { type: "switch_session", sessionPath },
    { type: "clone" },
    { type: "prompt", message: "/again" },
  ]) {
    const before = hostOf(pi.pid);
    assert((await pi.rpc(command)).success, command.type);
    await echoes(pi);
    assert.deepEqual([alive(before), tree(pi.pid).length], [false, 3], command.type);
  }
  assert.equal(pi.shown(), "");
});

test("a server's log messages go to mcp.log", async (t) => {
  const server = await t.stdio();
  await t.ready(server);
  server.peers[0].notify("notifications/message", { level: "warning", logger: "db", data: "slow query" });
  const log = "~/.pi/agent/mcp.log";
  await until(
    () => existsSync(t.machine.path(log)) && t.machine.read(log).includes("[s] warning db: slow query"),
    "it is logged",
  );
});

test("/mcp disable and enable edit the file, and /mcp setup switches the built-in support off", async (t) => {
  const server = await t.stdio();
  const pi = await t.ready(server);
  await pi.command("/mcp disable s");
  assert.deepEqual([await pi.declared(), JSON.parse(t.machine.read(PI_FILE)).mcpServers.s.enabled], [[], false]);
  await until(() => !alive(server.peers[0].pid), "it is stopped");
  await pi.command("/mcp enable s");
  await echoes(pi);
  await pi.command("/mcp setup");
  assert.deepEqual(JSON.parse(t.machine.read("~/.pi/agent/settings.json")).extensions, ["-builtin:mcp"]);
});
