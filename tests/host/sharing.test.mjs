// One process of a shared server for many clients.
import assert from "node:assert/strict";
import { appendFileSync, cpSync, mkdirSync, readdirSync, rmdirSync } from "node:fs";
import { connect } from "node:net";
import { basename, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { HOST, runCli } from "../support/cli.mjs";
import { confinedHost, prober } from "../support/confinement.mjs";
import { fails, holds, says } from "../support/expect.mjs";
import { echo, object, SILENT, say, string } from "../support/mcp.mjs";
import { alive } from "../support/processes.mjs";
import { serve } from "../support/serving.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const pid = { run: (_args, peer) => say(String(peer.pid)) };
const hang = { run: () => SILENT };

async function shared(t, tools = { pid, hang }, entry = { shared: true }) {
  const server = await t.stdio({ tools });
  t.machine.write({ [FLAT_FILE]: { s: { ...server.entry, ...entry } } });
  return server;
}

/** The server's process, as one command finds it. */
async function processFor(t, options) {
  const { status, stdout, stderr } = await t.cli(["call", "s.pid"], options);
  assert.equal(status, 0, stderr);
  return Number(stdout);
}

const holderOf = async (host) => (await host.row("s")).holders[0];
const calls = (server, count) => until(() => server.seen("tools/call").length === count, `${count} calls`);

test("twenty commands that start at once get one process, until it is stopped", async (t) => {
  const server = await shared(t);
  const found = await Promise.all(Array.from({ length: 20 }, () => processFor(t)));
  assert.deepEqual(
    [...new Set(found)],
    server.peers.map((peer) => peer.pid),
  );
  assert.equal(server.peers.length, 1);
  holds((await t.cli(["list"])).stdout, "shared");
  holds((await t.cli(["stop", "s"])).stdout, "Stopped s");
  assert(!alive(found[0]));
  assert.deepEqual([(await t.cli(["stop", "s"])).status, (await t.cli(["stop", "typo"])).status], [0, 2]);
});

test("stop and a named reload end this project's process, and a listing keeps none", async (t) => {
  const server = await shared(t);
  const elsewhere = { ...t.machine, cwd: t.machine.tmp };
  const other = Number((await runCli(elsewhere, ["call", "s.pid"])).stdout);
  const own = await processFor(t);
  const host = await t.host();
  await host.request({ Restart: "All" });
  assert(alive(own));
  await host.request({ Restart: { Server: "s" } });
  assert(!alive(own));
  await host.stop();
  await t.cli(["stop", "s"]);
  assert.equal((await t.cli(["list", "s", "--refresh"])).status, 0);
  await until(() => server.peers.every(({ pid }) => alive(pid) === (pid === other)), "all but the other's end");
});

test("an edited script or a folder that was made again means another process", async (t) => {
  const { entry } = await t.stdio({ tools: { pid } });
  const script = (comment) =>
    t.machine.write({ "~/run.sh": `exec ${[entry.command, ...entry.args].join(" ")} ${comment}` });
  const cwd = t.machine.path("work");
  t.machine.write({ [FLAT_FILE]: { s: { command: "sh", args: [t.machine.path("~/run.sh")], cwd, shared: true } } });
  mkdirSync(cwd);
  script("");
  const first = await processFor(t);
  script("# edited");
  const second = await processFor(t);
  assert(!alive(first));
  rmdirSync(cwd);
  mkdirSync(cwd);
  assert.notEqual(await processFor(t), second);
});

test("keep-alive holds a server for commands, and not for pi or against the entry's word", async (t) => {
  await shared(t, { pid }, { lifecycle: "lazy-keep-alive" });
  const kept = await processFor(t);
  assert.equal(await processFor(t), kept);
  assert.notEqual(Number((await (await t.host()).call("s", "pid")).text), kept);
  await shared(t, { pid }, { lifecycle: "keep-alive", shared: false });
  assert.notEqual(await processFor(t), await processFor(t));
});

test("another token, folder or confinement means another process, and another shell does not", async (t) => {
  const { entry } = await t.stdio({ tools: { pid } });
  mkdirSync(t.machine.path("other"));
  function processWith(more, env) {
    t.machine.write({ [FLAT_FILE]: { s: { ...entry, shared: true, inheritEnv: ["SERVICE_TOKEN"], ...more } } });
    return processFor(t, { env: { SERVICE_TOKEN: "the-first-token", ...env } });
  }
  const found = [
    await processWith(),
    await processWith({}, { SERVICE_TOKEN: "the-second-token" }),
    await processWith({}, { AWS_PROFILE: "production" }),
    await processWith({ env: { MODE: "b" } }),
    await processWith({ cwd: t.machine.path("other") }),
    await processWith({ sandbox: false }),
  ];
  assert.equal(new Set(found).size, found.length);
  assert.equal(await processWith({ timeout: 5 }, { SHLVL: "7", OTHER_TOKEN: "a-withheld-token" }), found[0]);
});

test("progress and questions go to the caller, and a question without a clear owner is declined", async (t) => {
  async function ask(_args, peer, { params }) {
    peer.notify("notifications/progress", { progressToken: params._meta.progressToken, progress: 1 });
    const form = { message: "Name?", requestedSchema: object({ name: string }) };
    return say(JSON.stringify(await peer.ask("elicitation/create", form)));
  }
  const server = await shared(t, { ask: { run: ask }, hang, echo });
  const asked = [];
  const named = (name) =>
    serve(t, ["s"], { answer: () => asked.push(name) && { action: "accept", content: { name } } });
  const [ada, bob] = [await named("Ada"), await named("Bob")];
  says(await ada.call("echo"));
  let steps = 0;
  says(await bob.call("ask", {}, { onprogress: () => steps++ }), "Bob");
  assert.deepEqual([steps, ada.received.filter(({ method }) => method.endsWith("progress"))], [1, []]);
  const stop = new AbortController();
  ada.call("hang", {}, { signal: stop.signal }).catch(() => {});
  await calls(server, 3);
  says(await bob.call("ask"), '"action":"decline"', "another client");
  stop.abort();
  await until(() => server.seen("notifications/cancelled").length, "the cancellation");
  says(await bob.call("ask"), '"action":"decline"', "another client");
  assert.deepEqual(asked, ["Bob"]);
});

test("a client's death cancels its own calls alone", async (t) => {
  const release = Promise.withResolvers();
  const server = await shared(t, { hang, slow: { run: () => release.promise } });
  const [dying, living] = [await t.host(), await t.host()];
  dying.call("s", "hang").catch(() => {});
  await calls(server, 1);
  const slow = living.call("s", "slow");
  await calls(server, 2);
  dying.kill("SIGKILL");
  await until(() => server.seen("notifications/cancelled").length, "the cancellation");
  release.resolve(say("finished"));
  says(await slow, "finished");
  const cancelled = server.seen("notifications/cancelled").map(({ params }) => params.requestId);
  assert.deepEqual([cancelled, server.peers.length], [[server.seen("tools/call")[0].id], 1]);
});

test("a killed holder takes its server along, runs no call twice, and is replaced", async (t) => {
  const server = await shared(t);
  const host = await t.host();
  const open = host.call("s", "hang");
  await calls(server, 1);
  process.kill(await holderOf(host), "SIGKILL");
  fails(await open, "outcome is unknown");
  await until(() => !alive(server.peers[0].pid), "the server's end");
  says(await host.call("s", "pid"), String(server.peers[1].pid));
  assert.deepEqual(
    server.seen("tools/call").map(({ params }) => params.name),
    ["hang", "pid"],
  );
});

test("a holder ends once it has been idle, and leaves nothing", async (t) => {
  await shared(t, { pid }, { shared: true, idleTimeout: 0.01 });
  const server = await processFor(t);
  await until(() => !alive(server), "the server's end");
  const folder = t.machine.path("~/.pi/mcp-shared");
  await until(() => readdirSync(folder, { recursive: true }).length === 1, "its socket and its record to go");
});

test("another build ends an idle holder, and leaves one that has a client", async (t) => {
  await shared(t);
  const copy = join(t.machine.root, "dist");
  cpSync(dirname(dirname(HOST)), copy, { recursive: true });
  const program = join(copy, basename(dirname(HOST)), "pi-mcp");
  appendFileSync(program, "another build");
  const idle = await processFor(t);
  const host = await t.host(undefined, { program });
  const busy = Number((await host.call("s", "pid")).text);
  assert(!alive(idle));
  assert.notEqual(await processFor(t), busy);
  says(await host.call("s", "pid"), String(busy));
});

test("a holder answers only with its token, which no confined server can read", async (t) => {
  const { entry } = await t.stdio({ tools: { pid } });
  const host = await confinedHost(t, { s: prober(), held: { ...entry, shared: true } }, { choice: "Always allow" });
  says(await host.call("held", "pid"));
  const folder = t.machine.path("~/.pi/mcp-shared");
  const named = (end) =>
    join(
      folder,
      readdirSync(folder, { recursive: true }).find((name) => name.endsWith(end)),
    );
  await host.can("ls ~");
  await host.cannot(`cat ${named(".json")}`);
  const ping = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" })}\n`;
  assert.equal(await text(connect(named(".sock")).end(ping.repeat(4))).catch(() => ""), "");
});

test("a shared server is confined, and its client is asked", async (t) => {
  t.machine.write({ "~/.ssh/id_test": "the key", "~/.aws/credentials": "another" });
  const choice = (title) => (title.includes(".ssh") ? "Allow for this session" : "Deny");
  const host = await confinedHost(t, { s: prober({ shared: true }) }, { choice });
  holds(await host.can("cat ~/.ssh/id_test"), "the key");
  holds(await host.cannot("cat ~/.aws/credentials"), '"read"', ".aws");
  assert.equal(host.asked.length, 2);
});

test("a shared server that cannot start shows its own error", async (t) => {
  const host = await t.host({ s: { command: "sh", args: ["-c", "echo no database >&2; exit 3"], shared: true } });
  fails(await host.call("s", "any"), "status 3", "no database");
});

test("stop shows a folder's control characters as text", async (t) => {
  const cwd = "~/a\u001b[2Jb";
  t.machine.write({ [`${cwd}/file`]: "", [FLAT_FILE]: { s: { ...(await t.stdio()).entry, cwd, shared: true } } });
  await t.cli(["call", "s.echo"]);
  holds((await t.cli(["stop", "--all"])).stdout, String.raw`a\u{1b}[2Jb`);
});
