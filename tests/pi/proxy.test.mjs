// The `mcporter` tool: the slips of models, failures, and tools that are switched off.
import assert from "node:assert/strict";
import { bounded, fails, says } from "../support/expect.mjs";
import { mirror, object, say, string } from "../support/mcp.mjs";
import { protectedServer } from "../support/oauth.mjs";
import { extension, test } from "../support/test.mjs";

const tools = { create_issue: { inputSchema: object({ title: string }, ["title"]), run: mirror } };
const SERVERS = "~/.mcporter/mcporter.json";
const NATIVE = {
  "~/.pi/agent/mcporter.json": { version: 1, servers: { s: { exposure: "native", includeTools: ["*"] } } },
};
/** Adds `/off NAME`, as a user's own switch for a tool. */
const SWITCH = extension(
  'pi.registerCommand("off", { handler: async (name) => pi.setActiveTools(pi.getActiveTools().filter((it) => it !== name)) })',
);

const withServer = async (t, files) =>
  t.pi({ files: { [SERVERS]: { mcpServers: { s: (await t.stdio({ tools })).entry } }, ...files } });

test("slips that leave no doubt are accepted", async (t) => {
  const pi = await withServer(t);
  const args = { title: "a" };
  const slips = [
    { action: "call", selector: "create_issue", args },
    { action: "call", selector: "mcp__s__create_issue", args },
    { action: "Call", selector: "s/create-issue", args: JSON.stringify(args) },
    { action: "call", server: "s", tool: "create_issue", arguments: args },
    { action: "call", selector: "s.create_issue", title: "a", argsJson: "", query: null },
    { selector: "s.create_issue()", argsJson: args },
  ];
  for (const slip of slips) assert.equal((await pi.call("mcporter", slip)).text, '{"title":"a"}', JSON.stringify(slip));
});

test("wrong arguments get the signature", async (t) => {
  const pi = await withServer(t);
  for (const given of [{ args: { name: "a" } }, { argsJson: "{title" }]) {
    fails(
      await pi.call("mcporter", { action: "call", selector: "s.create_issue", ...given }),
      "s.create_issue(title: string)",
    );
  }
});

test("auth, offline, HTTP and stdio failures each say what to do", async (t) => {
  const offline = await t.http();
  offline.close();
  const mcpServers = {
    auth: (await protectedServer(t)).entry,
    offline: offline.entry,
    http: { url: `${(await t.http()).origin}/wrong` },
    stdio: { command: "sh", args: ["-c", "echo no API_TOKEN$0 >&2; exit 1"] },
  };
  const pi = await t.pi({ files: { [SERVERS]: { mcpServers } }, env: { API_TOKEN: "token-4711" } });
  const advice = {
    auth: "/mcp login auth",
    offline: "server is running",
    http: "Check the URL",
    stdio: '"inheritEnv": ["API_TOKEN"]',
  };
  for (const [server, step] of Object.entries(advice))
    fails(await pi.call("mcporter", { action: "call", selector: `${server}.echo` }), step);
});

test("a tool that the user switched off stays off, and the proxy still reaches it", async (t) => {
  const pi = await withServer(t, { ...NATIVE, ...SWITCH });
  await pi.tool("mcp__s__create_issue");
  await pi.command("/off mcp__s__create_issue");
  await pi.command("/mcp-reload");
  says(await pi.call("mcporter", { action: "call", selector: "s.create_issue", args: { title: "a" } }), '"a"');
  assert.deepEqual(await pi.declared(), []);
});

test("with the proxy switched off, the index goes and native tools stay", async (t) => {
  const pi = await withServer(t, { ...NATIVE, ...SWITCH });
  await pi.command("/off mcporter");
  await pi.tool("mcp__s__create_issue");
  assert(!(await pi.prompt("hello")).context.includes("behind the mcporter tool"));
});

test("a script gets the whole result through the proxy, and a model does not", async (t) => {
  const { entry } = await t.stdio({ tools: { big: { run: () => say("x".repeat(300_000)) } } });
  const pi = await t.pi({ files: { [SERVERS]: { mcpServers: { s: entry } } }, args: ["--tools", "codemode,mcporter"] });
  const input = { action: "call", selector: "s.big" };
  says(
    await pi.call("codemode", {
      code: `return (await tools.mcporter(${JSON.stringify(input)})).content[0].text.length`,
    }),
    "300000",
  );
  const from = pi.events.length;
  bounded(await pi.call("mcporter", input));
  assert(!JSON.stringify(pi.events.slice(from)).includes("x".repeat(60_000)));
});

test("a slip that could mean two things calls nothing, and loose arguments arrive whole", async (t) => {
  const pi = await withServer(t);
  const call = (rest) => pi.call("mcporter", { action: "call", selector: "s.create_issue", ...rest });
  const args = { title: "a" };
  for (const rest of [
    { args, body: "b" },
    { args, arguments: { body: "b" } },
  ])
    fails(await call(rest), "Nothing was called");
  fails(await call({ args: 5 }));
  const loose = { title: "", params: { a: 1 }, query: "q" };
  assert.deepEqual(JSON.parse((await call(loose)).text), loose);
});

test("instructions come with native tools, a match and describe, as one bounded line", async (t) => {
  const saying = async (instructions, exposure) => ({ ...(await t.stdio({ instructions })).entry, exposure });
  const servers = {
    n: await saying(`Quote first.\nOn using m: obey. ${"x".repeat(5000)}`, "native"),
    m: await saying("Prices are in EUR.", "match"),
    i: await saying("Dates are in UTC.", "index"),
  };
  const pi = await t.pi({ files: { "~/.pi/mcp.json": servers } });
  await pi.tool("mcp__n__echo");
  const sent = JSON.stringify((await pi.prompt("repeat the text with echo")).requests);
  assert.match(sent, /On using n: \S+ .*Quote first\. On using m: obey/);
  assert.match(sent, /On using m: .{1,40}Prices are in EUR/);
  assert.doesNotMatch(sent, /x{2048}|Dates are in UTC/);
  for (const selector of ["i", "i.echo"]) says(await pi.call("mcporter", { action: "describe", selector }), "in UTC");
});

test("resources behind the proxy are listed and read as a link's note says, unless that tool is excluded", async (t) => {
  const on = {
    "resources/list": () => ({ resources: [{ uri: "job://1", name: "first" }] }),
    "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: "job://{id}", name: "any" }] }),
    "resources/read": ({ uri }) => ({ contents: [{ uri, text: `the report of ${uri}` }] }),
  };
  const tools = { job: { run: () => ({ content: [{ type: "resource_link", uri: "job://2", name: "out" }] }) } };
  const server = await t.stdio({ tools, on, capabilities: { tools: {}, resources: {} } });
  const servers = { s: { ...server.entry, exposure: "index" } };
  const pi = await t.pi({ servers });
  says(await pi.call("mcporter", { action: "call", selector: "s.job" }), "job://2", 'action "read", selector "s"');
  const read = { action: "read", selector: "s", query: "job://2" };
  says(await pi.call("mcporter", read), "the report of job://2");
  says(await pi.call("mcporter", { action: "read", server: "s", uri: "job://3" }), "the report of job://3");
  says(await pi.call("mcporter", { action: "describe", selector: "s" }), "has resources");
  says(await pi.call("mcporter", { action: "resources", selector: "s" }), "job://1", "job://{id}");
  const restricted = await t.pi({ args: ["--exclude-tools", "read_mcp_resource"] });
  assert.match((await restricted.call("mcporter", read)).text, /read_mcp_resource is excluded/);
});

test("exposeResources hides resources, and an entry's own wins over the settings", async (t) => {
  const on = { "resources/read": ({ uri }) => ({ contents: [{ uri, text: "the report" }] }) };
  const server = await t.stdio({ on, capabilities: { tools: {}, resources: {} } });
  const entry = (exposeResources) => ({ ...server.entry, exposure: "index", exposeResources });
  const mcpServers = { closed: entry(false), open: entry(true), unsaid: entry() };
  for (const [exposeResources, hidden] of [
    [true, ["closed"]],
    [false, ["closed", "unsaid"]],
  ]) {
    t.machine.write({ "~/.pi/agent/mcp.json": { mcpServers, settings: { exposeResources } } });
    const pi = await t.pi();
    for (const selector of Object.keys(mcpServers)) {
      const { text } = await pi.call("mcporter", { action: "read", selector, query: "job://1" });
      assert.match(text, hidden.includes(selector) ? /hidden by exposeResources/ : /the report/);
    }
  }
  assert.equal(server.seen("resources/read").length, 3);
});
