// Adding a server from within pi or a shell, and the values that it takes from the user.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { filesHolding, holds, says } from "../support/expect.mjs";
import { echo } from "../support/mcp.mjs";
import { protectedServer } from "../support/oauth.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const SECRETS = "~/.pi/mcp-secrets.json";
const TOKEN = "tea-0123456789";
const questions = (pi) => pi.events.filter(({ method }) => method === "input");
const typing = (value) => () => ({ value });

test("a README's block is added, asks for its token once, and shows its tools and their cost", async (t) => {
  const server = await t.stdio();
  const pi = await t.pi({ answer: typing(TOKEN) });
  const block = { tea: { ...server.entry, env: { TEA_TOKEN: "<YOUR_TOKEN>" } } };
  const shown = await pi.command(`/mcp add "mcpServers": ${JSON.stringify(block, null, 2)}`);
  assert.match(shown, /tea: connected, 1 tool.*\n +echo\n +It adds about \d+ tokens to every request/);
  assert.deepEqual(
    server.peers.map(({ env }) => env.TEA_TOKEN),
    [TOKEN],
  );
  says(await pi.call("mcp__tea__echo", { text: "a" }));
  assert.deepEqual(filesHolding(t.machine.root, TOKEN), [t.machine.path(SECRETS)]);
  assert.equal(statSync(t.machine.path(SECRETS)).mode & 0o777, 0o600);

  const next = await t.pi({ answer: typing("other") });
  says(await next.call("mcp__tea__echo", { text: "a" }));
  assert.deepEqual([questions(pi).length, questions(next).length], [1, 0]);
});

test("a credential that is pasted goes to the private file, and is removed with its server", async (t) => {
  const server = await t.http();
  const pi = await t.pi();
  await pi.command(`/mcp add claude mcp add -t http tea ${server.entry.url} -H "Authorization: Bearer ${TOKEN}"`);
  assert.equal(server.requests[0].headers.authorization, `Bearer ${TOKEN}`);
  assert.deepEqual(filesHolding(t.machine.root, TOKEN), [t.machine.path(SECRETS)]);
  await pi.command("/mcp remove tea");
  assert.deepEqual(filesHolding(t.machine.root, TOKEN), []);
});

test("a URL alone is named, and offers its sign-in", async (t) => {
  const server = await protectedServer(t);
  const pi = await t.pi({
    answer: ({ method }) => (method === "confirm" ? { confirmed: true } : new Promise(() => {})),
  });
  const adding = pi.command(`/mcp add ${server.entry.url}`);
  await fetch(await until(() => /http\S+authorize\S+/.exec(pi.shown())?.[0], "the sign-in's URL"));
  holds(await adding, "Sign in to local now?", "local: connected, 1 tool");
});

test("/mcp add alone asks for the text, and a bad one changes nothing", async (t) => {
  const pi = await t.pi({ answer: typing('{ "s": { "command" "x" } }'), files: { [FLAT_FILE]: "{}" } });
  holds(await pi.command("/mcp add"), "paste its URL", "line 1 of the block");
  assert.equal(t.machine.read(FLAT_FILE), "{}");
});

test("an input of VS Code is asked for in its own words, and after a refusal only on request", async (t) => {
  const server = await t.stdio({ start: (peer) => peer.tell("stderr", `key ${peer.env.KEY}\n`) });
  const files = {
    "~/.mcporter/mcporter.json": { mcpServers: {} },
    "~/.config/Code/User/mcp.json": {
      inputs: [{ id: "tea", description: "The shop's key", password: true }],
      servers: { s: { ...server.entry, env: { KEY: "${input:tea}" } } },
    },
  };
  const first = await t.pi({ files });
  await until(() => first.shown().includes("s needs tea (The shop's key)"), "the question");
  await first.prompt("hello");
  await first.stop();

  const pi = await t.pi({ answer: typing(TOKEN) });
  holds(await pi.command("/mcp status"), "run /mcp secret s");
  assert.equal(questions(pi).length, 0);
  holds(await pi.command("/mcp secret s"), "s: connected");
  assert.equal(server.peers[0].env.KEY, TOKEN);
  holds((await t.cli(["doctor", "--trace"])).stderr, "key ***");
});

test("a value reaches no other server, and no project entry whose URL has changed", async (t) => {
  const [mine, theirs] = [await t.http(), await t.http()];
  const headers = { "x-key": "${input:key}" };
  const project = (url) => ({ ".mcp.json": { mcpServers: { s: { url, headers } } } });
  const call = async (server) => (await t.cli(["call", "--approve", `${server}.echo`])).status;
  t.machine.write({ [FLAT_FILE]: { other: { ...theirs.entry, headers } }, ...project(mine.entry.url) });
  await t.cli(["secret", "--approve", "s"], { input: `${TOKEN}\r\n` });
  assert.deepEqual([await call("s"), await call("other")], [0, 4]);
  assert.equal(mine.requests[0].headers["x-key"], TOKEN);
  t.machine.write(project(theirs.entry.url));
  assert.deepEqual([await call("s"), theirs.requests], [4, []]);
});

test("a stored value stands in for a variable only while that is not set", async (t) => {
  const server = await t.stdio();
  t.machine.write({ [FLAT_FILE]: { s: { ...server.entry, env: { KEY: "${TEA_KEY}" } } } });
  await t.cli(["secret", "s", "TEA_KEY"], { input: "stored" });
  await t.cli(["call", "s.echo"]);
  await t.cli(["call", "s.echo"], { env: { TEA_KEY: "set" } });
  assert.deepEqual(
    server.peers.map(({ env }) => env.KEY),
    ["stored", "set"],
  );
});

test("a damaged file of secrets is named and left alone", async (t) => {
  t.machine.write({ [FLAT_FILE]: { s: { command: "x", args: ["${input:a}"] } }, [SECRETS]: '{ "kept": ' });
  holds((await t.cli(["list"])).stdout, `${SECRETS}:1`);
  assert.notEqual((await t.cli(["add", "n", "--env", `API_KEY=${TOKEN}`, "--", "x"])).status, 0);
  assert.equal(t.machine.read(SECRETS), '{ "kept": ');
});

test("pi-mcp add takes a block as an argument or on stdin, and says what is missing", async (t) => {
  const entry = { command: "tea", env: { API_KEY: "your-key" } };
  await t.cli(["add", JSON.stringify({ mcpServers: { a: entry } })]);
  await t.cli(["add", "b", JSON.stringify(entry)]);
  const { stderr } = await t.cli(["add", "-"], { input: `"c": ${JSON.stringify(entry)},\n` });
  holds(stderr, "pi-mcp secret c API_KEY");
  await t.cli(["add", "--", "npx", "-y", "@acme/mcp-server-d", "/data/your-files"]);
  await t.cli(["add", "git", "uvx", "mcp-server-git"]);
  const stored = { command: "tea", env: { API_KEY: "${input:API_KEY}" } };
  assert.deepEqual(JSON.parse(t.machine.read(FLAT_FILE)), {
    a: stored,
    b: stored,
    c: stored,
    d: { command: "npx", args: ["-y", "@acme/mcp-server-d", "/data/your-files"] },
    git: { command: "uvx", args: ["mcp-server-git"] },
  });
});

test("a tool is switched off and on, keeps its exposure, and its server keeps running", async (t) => {
  const server = await t.stdio({ tools: { echo, other: echo } });
  const imported = await t.stdio();
  t.machine.write({
    "~/.mcporter/mcporter.json": { mcpServers: {} },
    "~/.cursor/mcp.json": { mcpServers: { theirs: imported.entry } },
  });
  const host = await t.host({ s: { ...server.entry, toolExposure: { echo: "deferred" }, blockedTools: ["oth*"] } });
  async function switched(server, tool, on) {
    await host.request({ Edit: [host.context, { SwitchTool: { server, tool, on } }] });
    await host.request({ Configure: host.context });
    return !(await host.call(server, tool)).isError;
  }
  for (const name of ["s", "theirs"]) {
    says(await host.call(name, "echo"));
    assert.deepEqual([await switched(name, "echo", false), await switched(name, "echo", true)], [false, true]);
  }
  assert.equal((await host.request({ ListTools: "s" }))[0].exposure, "deferred");
  await assert.rejects(switched("s", "other", true), /hidden by a pattern/);
  assert.deepEqual([server.peers.length, imported.peers.length], [1, 1]);
});

test("past 128 declared tools the user is told once, and the remedy works", async (t) => {
  const tools = Object.fromEntries(Array.from({ length: 130 }, (_, i) => [`t${i}`, {}]));
  const pi = await t.pi({
    files: { [FLAT_FILE]: { big: (await t.stdio({ tools })).entry, s: (await t.stdio()).entry } },
  });
  await pi.tool("mcp__big__t0");
  await pi.prompt("again");
  const remedies = pi.shown().match(/\/mcp exposure \S+ \S+/g);
  assert.deepEqual(remedies, ["/mcp exposure big deferred"]);
  await pi.command(remedies[0]);
  assert.deepEqual(await pi.declared(), ["mcp__s__echo"]);
});
