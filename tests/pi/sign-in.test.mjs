// OAuth in a real pi, and beside pi's built-in MCP support.
import assert from "node:assert/strict";
import { chmodSync, existsSync, statSync } from "node:fs";
import { echoes, fails, filesHolding, holds, says } from "../support/expect.mjs";
import { protectedServer, signInPage } from "../support/oauth.mjs";
import { test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const CREDENTIALS = "~/.pi/agent/mcp-auth.json";
const BUILTIN = { load: [] };
const pending = () => new Promise(() => {});
const stored = (t) => Object.values(JSON.parse(t.machine.read(CREDENTIALS)))[0];

/** Runs `/mcp login`, with the test as the browser. The dialog for pasting stays open meanwhile. */
async function signIn(t, server, options) {
  const pi = await t.pi({ servers: { s: server.entry }, answer: pending, ...options });
  await pi.prompt("hello");
  const command = pi.command("/mcp login s");
  await fetch(await until(() => signInPage(pi.shown()), "the URL is shown"));
  await command;
  await pi.tool("mcp__s__echo");
  return pi;
}

test("a user signs in when they ask to and not before, and no token leaves the credentials file", async (t) => {
  const server = await protectedServer(t);
  const unasked = await t.pi({ servers: { s: server.entry } });
  await unasked.prompt("hello");
  holds(await unasked.command("/mcp"), "needs sign-in", "/mcp login s");
  assert(!signInPage(unasked.shown()) && !existsSync(t.machine.path(CREDENTIALS)));

  const pi = await signIn(t, server);
  await echoes(pi);
  await unasked.tool("mcp__s__echo");
  server.auth.access.clear();
  server.auth.outage = 503;
  fails(await pi.call("mcp__s__echo"));
  await pi.command("/mcp");
  await pi.stop();
  for (const token of server.auth.issued) {
    assert(!JSON.stringify(pi.events).includes(token));
    assert.deepEqual(filesHolding(t.machine.root, token), [t.machine.path(CREDENTIALS)]);
  }
  assert.equal(statSync(t.machine.path(CREDENTIALS)).mode & 0o777, 0o600);
});

test("a pasted redirect completes the sign-in, and BROWSER gets the URL", async (t) => {
  const server = await protectedServer(t);
  t.machine.write({ browser: `#!/bin/sh\necho "$1" > "${t.machine.path("opened")}"` });
  chmodSync(t.machine.path("browser"), 0o700);
  async function answer() {
    const page = await until(
      () => existsSync(t.machine.path("opened")) && signInPage(t.machine.read("opened")),
      "the browser opens",
    );
    return { value: (await fetch(page, { redirect: "manual" })).headers.get("location") };
  }
  const pi = await t.pi({ servers: { s: server.entry }, env: { BROWSER: t.machine.path("browser") }, answer });
  await pi.command("/mcp login s");
  await pi.tool("mcp__s__echo");
  await echoes(pi);
  holds(await pi.command("/mcp logout s"), "Signed out");
  assert.equal(stored(t), undefined);
});

for (const [title, maker, user] of [
  ["a sign-in by pi's built-in support works here, and is refreshed here", BUILTIN, {}],
  ["a sign-in made here works in pi's built-in support, and is refreshed there", {}, BUILTIN],
]) {
  test(title, async (t) => {
    const server = await protectedServer(t);
    await (await signIn(t, server, maker)).stop();
    const pi = await t.pi(user);
    await echoes(pi);
    server.auth.access.clear();
    await echoes(pi);
    assert.deepEqual(server.auth.grants, ["authorization_code", "refresh_token"]);
  });
}

test("eight processes, one of them pi's built-in support, meet an expired token with one refresh", async (t) => {
  const server = await protectedServer(t);
  const ours = await signIn(t, server);
  const builtin = await t.pi(BUILTIN);
  await echoes(builtin);
  const hosts = await Promise.all(Array.from({ length: 6 }, () => t.host()));
  const callAll = () => [
    echoes(ours),
    echoes(builtin),
    ...hosts.map(async (host) => says(await host.call("s", "echo", { text: "a" }))),
  ];
  await Promise.all(callAll());
  const [calls, from] = [server.seen("tools/call").length, server.requests.length];
  server.auth.access.clear();
  // The refresh is held until every process has been refused.
  server.auth.delay = () => until(() => server.requests.length >= from + 8, "all eight are refused");
  await Promise.all(callAll());
  assert.deepEqual(
    [server.auth.grants, server.seen("tools/call").length],
    [["authorization_code", "refresh_token"], calls + 8],
  );
});

test("an outage deletes nothing, and a refused refresh deletes only the tokens", async (t) => {
  const server = await protectedServer(t);
  const pi = await signIn(t, server);
  const before = stored(t);
  server.auth.access.clear();
  server.auth.outage = 503;
  fails(await pi.call("mcp__s__echo"), "could not be renewed");
  assert.deepEqual(stored(t), before);
  server.auth.outage = undefined;
  server.auth.refresh.clear();
  fails(await pi.call("mcp__s__echo"), "/mcp login s");
  assert.deepEqual([stored(t).tokens, stored(t).clientInformation], [undefined, before.clientInformation]);
});

test("a refresh is finished and saved though its call is cancelled and pi ends", async (t) => {
  const server = await protectedServer(t);
  const pi = await signIn(t, server);
  const { promise: released, resolve: release } = Promise.withResolvers();
  server.auth.access.clear();
  server.auth.delay = () => released;
  const call = pi.call("mcp__s__echo");
  await until(() => server.auth.grants.length === 2, "the refresh starts");
  await pi.rpc({ type: "abort" });
  await call;
  pi.kill("SIGKILL");
  await pi.stop();
  release();
  await until(() => server.auth.access.has(stored(t).tokens.access_token), "the new token is saved");
});

test("a refused registration fails at once and says what to configure", async (t) => {
  const server = await protectedServer(t);
  server.auth.closed = true;
  const pi = await t.pi({ servers: { s: server.entry } });
  holds(await pi.command("/mcp login s"), "oauth.clientId");
  assert.equal(server.auth.visits, 0);
});

test("a configured token wins over OAuth, and is masked where the server quotes it", async (t) => {
  const server = await protectedServer(t);
  const pi = await t.pi({ servers: { s: { ...server.entry, headers: { Authorization: "Bearer stale-token-1" } } } });
  await pi.prompt("hello");
  holds(await pi.command("/mcp"), "check the token in its entry");
  assert(!pi.shown().includes("stale-token-1") && server.requests.every(({ url }) => url === "/mcp"));
});

test("auth.provider sends the model provider's key", async (t) => {
  const server = await protectedServer(t);
  server.auth.access.add("model-key-1");
  await echoes(await t.ready(server, { entry: { auth: { provider: "local" } } }));
});

test("an access token of MCPorter's is used, and its refresh token never", async (t) => {
  const server = await protectedServer(t);
  const entries = { "s|0": { serverName: "s", serverUrl: server.entry.url, tokens: server.auth.issue() } };
  const pi = await t.ready(server, { files: { "~/.mcporter/credentials.json": { version: 1, entries } } });
  await echoes(pi);
  server.auth.access.clear();
  fails(await pi.call("mcp__s__echo"), "/mcp login s");
  assert.deepEqual(server.auth.grants, []);
});
