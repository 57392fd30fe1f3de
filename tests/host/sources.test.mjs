// Servers from packages, Gemini CLI and Zed, and slips in files that users have.
import assert from "node:assert/strict";
import { fails, holds, says } from "../support/expect.mjs";
import { echo } from "../support/mcp.mjs";
import { FLAT_FILE, PI_FILE, test } from "../support/test.mjs";

const IMPORTING = { "~/.mcporter/mcporter.json": { mcpServers: {} } };
const listed = async (t, ...flags) => JSON.parse((await t.cli(["list", "--cached", "--json", ...flags])).stdout);
const states = ({ servers }) => Object.fromEntries(servers.map(({ name, state }) => [name, state]));

const piPackage = (folder, name, entry, mcp = "./mcp.json") => ({
  [`${folder}/package.json`]: { name, pi: { mcp } },
  [`${folder}/mcp.json`]: { mcpServers: { "the docs": entry } },
});

test("an installed package's servers are named after it, and a project's wait for trust", async (t) => {
  const { entry } = await t.stdio();
  const agent = "~/.pi/agent";
  t.machine.write({
    [`${agent}/settings.json`]: {
      packages: ["npm:@acme/tools@1.2.0", { source: "git:github.com/acme/kit@v1" }, "../../local", "npm:absent"],
    },
    ...piPackage(`${agent}/npm/node_modules/@acme/tools`, "@acme/tools", entry),
    ...piPackage(`${agent}/npm/node_modules/unlisted`, "unlisted", entry),
    ...piPackage(`${agent}/git/github.com/acme/kit`, "kit", entry, ["mcp.json", "../outside.json"]),
    ...piPackage("~/local", "local", entry),
    [PI_FILE]: { mcpServers: { local__the_docs: { enabled: false } } },
    ".pi/settings.json": { packages: ["npm:theirs"] },
    ...piPackage(".pi/npm/node_modules/theirs", "theirs", entry),
  });
  const found = await listed(t);
  assert.deepEqual(states(found), { acme_tools__the_docs: "idle", kit__the_docs: "idle", local__the_docs: "disabled" });
  holds(found.problems.join(), "kit/package.json: a file under pi.mcp is outside the package");
  assert.equal(states(await listed(t, "--approve")).theirs__the_docs, "idle");
  assert.equal((await t.cli(["call", "acme_tools__the_docs.echo", "a"])).stdout, "echo: a\n");
});

test("Gemini CLI's entries keep their variables, tool lists and switches", async (t) => {
  const [web, local] = [await t.http({ tools: { echo, drop: {} } }), await t.stdio()];
  t.machine.write({
    ...IMPORTING,
    "~/.gemini/settings.json": {
      mcp: { excluded: ["excluded"] },
      mcpServers: {
        web: { httpUrl: web.entry.url, headers: { "x-key": "$TEA_KEY" }, excludeTools: ["drop"], timeout: 30_000 },
        local: { ...local.entry, env: { KEY: "$TEA_KEY" }, trust: true },
        excluded: local.entry,
        Stopped: local.entry,
      },
    },
    "~/.gemini/mcp-server-enablement.json": { stopped: { enabled: false } },
  });
  const host = await t.host(undefined, { env: { TEA_KEY: "sencha" } });
  says(await host.call("web", "echo"));
  says(await host.call("local", "echo"));
  assert.deepEqual([web.requests[0].headers["x-key"], local.peers[0].env.KEY], ["sencha", "sencha"]);
  fails(await host.call("web", "drop"), "no tool");
  for (const name of ["excluded", "Stopped"]) fails(await host.call(name, "echo"), "disabled");
  assert.deepEqual((await host.request({ Status: null })).notes, []);
});

test("Zed's entries are read in both forms, with its rules on tools", async (t) => {
  const { entry } = await t.stdio({ tools: { echo, drop: {}, send: {} } });
  const rules = { "mcp:new:drop": { default: "deny" }, "mcp:new:send": { default: "confirm" } };
  const settings = {
    agent: { tool_permissions: { tools: rules } },
    context_servers: {
      new: { source: "custom", ...entry },
      old: { command: { path: entry.command, args: entry.args }, settings: {} },
      extension: { enabled: true, settings: {} },
    },
  };
  t.machine.write({ "~/.config/zed/settings.json": `// Zed settings\n${JSON.stringify(settings)}` });
  holds((await t.cli(["import", "zed"])).stdout, "Added new, old to");
  const host = await t.host(undefined, { answer: () => "Declined" });
  for (const name of ["new", "old"]) says(await host.call(name, "echo"));
  fails(await host.call("new", "drop"), "no tool");
  fails(await host.call("new", "send"), "approv");
});

test("$NAME and !command are reported where they are taken as written, and a password is not", async (t) => {
  const env = { A: "$TEA_KEY", B: "!cat key.txt", C: "!s3cret", D: "pa$$WORD", E: "$2B$10" };
  t.machine.write({
    [FLAT_FILE]: {
      flat: { command: "x", args: ["$HOME/notes"], env },
      script: { command: "sh", args: ["-c", "$A_B"] },
    },
    [PI_FILE]: { mcpServers: { pis: { command: "x", env: { A: "$HOME", B: env.B } } } },
  });
  const { problems } = await listed(t);
  assert.equal(problems.length, 3, problems.join("\n"));
  holds(problems.join(), "$TEA_KEY in A", "write ${TEA_KEY}", "the value of B starts with !", "$HOME in an argument");
});

test("an edited envFile counts as a change of the config", async (t) => {
  t.machine.write({ "~/tea.env": "A=1" });
  const host = await t.host({ s: { command: "x", envFile: "~/tea.env" } });
  assert.equal(await host.request({ IsOutdated: null }), false);
  t.machine.write({ "~/tea.env": "A=22" });
  assert.equal(await host.request({ IsOutdated: null }), true);
});

test("pi-mcp-adapter's own file defines servers, and adjusts those of other files", async (t) => {
  const { entry } = await t.stdio({ tools: { brew: {}, pour: {}, spill: {} } });
  const adjustment = { directTools: true, includeTools: ["brew", "pour"], approveTools: ["pour"] };
  t.machine.write({
    "~/.config/mcp/mcp.json": { mcpServers: { s: entry } },
    "~/.pi/agent/mcp-adapter.json": { mcpServers: { s: adjustment, own: { ...entry, directTools: "search" } } },
    ".pi/mcp-adapter.json": { mcpServers: { s: { approveTools: false } } },
  });
  const { servers, problems } = JSON.parse((await t.cli(["--approve", "list", "--cached", "--json"])).stdout);
  assert.deepEqual([problems, servers.map(({ exposure }) => exposure)], [[], ["deferred", "native"]]);
  const call = (tool) => t.cli(["--approve", "call", `s.${tool}`]);
  holds((await call("brew")).stdout, "ran brew");
  holds((await call("pour")).stderr, "approveTools");
  assert.equal((await call("spill")).status, 2);
});
