// How config files are found, read and trusted.
import assert from "node:assert/strict";
import { echoes, filesHolding } from "../support/expect.mjs";
import { direct, PI_FILE, test } from "../support/test.mjs";
import { sleep } from "../support/waiting.mjs";

test("a file with a BOM, comments, a trailing comma and CRLF is read", async (t) => {
  const config = direct({ s: (await t.stdio()).entry });
  const text = `\ufeff// my servers\n${JSON.stringify(config, null, 2).replace(/\n}$/, ",\n}")}`.replaceAll(
    "\n",
    "\r\n",
  );
  const pi = await t.pi({ files: { [PI_FILE]: text } });
  await pi.tool("mcp__s__echo");
});

test("a bad entry is named and its neighbours work", async (t) => {
  const pi = await t.pi({ servers: { halfdone: { args: ["x"] }, s: (await t.stdio()).entry } });
  await pi.tool("mcp__s__echo");
  await pi.command("/mcp");
  assert.match(pi.shown(), /halfdone/);
});

test("variables reach headers and env, and no file or screen", async (t) => {
  const [web, local] = [await t.http(), await t.stdio()];
  const servers = {
    s: { ...web.entry, headers: { Authorization: "Bearer ${MY_TOKEN}" } },
    l: { ...local.entry, env: { KEY: "${MY_TOKEN}" } },
  };
  const pi = await t.pi({ servers, env: { MY_TOKEN: "tok-4711" } });
  await pi.tool("mcp__s__echo");
  await pi.tool("mcp__l__echo");
  await echoes(pi);
  await echoes(pi, "l");
  await pi.command("/mcp");
  assert.equal(web.requests.at(-1).headers.authorization, "Bearer tok-4711");
  assert.equal(local.peers[0].env.KEY, "tok-4711");
  await pi.stop();
  assert(!JSON.stringify(pi.events).includes("tok-4711"), "the secret was shown");
  assert.deepEqual(filesHolding(t.machine.root, "tok-4711"), []);
});

test("a missing variable is named, not sent", async (t) => {
  const server = await t.http();
  const pi = await t.pi({
    servers: { s: { ...server.entry, headers: { Authorization: "Bearer ${NOT_SET_ANYWHERE}" } } },
  });
  await pi.prompt("hello");
  await pi.command("/mcp");
  assert.match(pi.shown(), /NOT_SET_ANYWHERE/);
  assert.equal(server.requests.length, 0);
});

test("a server gets proxy and CA settings, and no credential that it was not given", async (t) => {
  const server = await t.stdio();
  await t.ready(server, {
    env: { ANTHROPIC_API_KEY: "key-1", GITHUB_TOKEN: "key-2", NO_PROXY: "127.0.0.1", SSL_CERT_DIR: "/etc/ssl/certs" },
  });
  const { env } = server.peers[0];
  assert.deepEqual([env.NO_PROXY, env.SSL_CERT_DIR, env.HOME], ["127.0.0.1", "/etc/ssl/certs", t.machine.home]);
  assert.deepEqual([env.ANTHROPIC_API_KEY, env.GITHUB_TOKEN], [undefined, undefined]);
});

test("a project that is not trusted starts nothing", async (t) => {
  const [mine, theirs] = [await t.stdio(), await t.stdio()];
  const config = direct({ p: theirs.entry });
  await t.ready(mine, { files: { ".pi/mcp.json": config }, args: ["--no-approve"] });
  await sleep(1000);
  assert.equal(theirs.peers.length, 0);
});

test("a trusted project's entry replaces the user's", async (t) => {
  const [mine, theirs] = [await t.stdio(), await t.stdio({ tools: { local: {} } })];
  const config = direct({ s: theirs.entry });
  await t.ready(mine, { tool: "local", files: { ".pi/mcp.json": config }, args: ["--approve"] });
  assert.equal(mine.peers.length, 0);
});

test("edits take effect by the next prompt, and a typo is reported once and costs no server", async (t) => {
  const [kept, added] = [await t.stdio(), await t.stdio()];
  const file = "~/.pi/mcp.json";
  const pi = await t.pi({ files: { [file]: { kept: kept.entry } } });
  const offered = async () =>
    (await pi.prompt("hello")).tools.map(({ name }) => name).filter((it) => /^mcp__/.test(it));
  await pi.tool("mcp__kept__echo");
  t.machine.write({ [file]: { kept: kept.entry, added: added.entry } });
  assert.deepEqual((await offered()).sort(), ["mcp__added__echo", "mcp__kept__echo"]);
  t.machine.write({ [file]: '{ "kept": { "command" "node" ' });
  assert.equal((await offered()).length, 2);
  assert.equal((await offered()).length, 2);
  assert.equal(pi.events.filter(({ message }) => /mcp\.json:1.*stay as they were/.test(message)).length, 1);
  t.machine.write({ [file]: { kept: kept.entry } });
  assert.deepEqual(await offered(), ["mcp__kept__echo"]);
  assert.equal(kept.peers.length, 1);
});
