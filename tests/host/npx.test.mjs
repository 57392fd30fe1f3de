// A package that npx has fetched starts without npm, in the version that npx would choose.
import assert from "node:assert/strict";
import { chmodSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { fails, says } from "../support/expect.mjs";
import { tree } from "../support/processes.mjs";
import { registry } from "../support/registry.mjs";
import { test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const RECORDS = "~/.pi/mcp-packages";

/** `start()` makes a call in a new host, and gives that host with what the server knows of itself. */
async function teaShop(t, words, { entry, approve } = {}) {
  const [npm, server] = [await registry(t), await t.stdio()];
  const context = { project: t.machine.cwd, supplied: [], surface: "Pi", approve };
  const s = { command: "npx", args: [...words, String(server.port), "a b", "--yes"], ...entry };
  async function start() {
    const host = await t.host({ s }, { context });
    says(await host.call("s", "echo"));
    const peer = server.peers.at(-1);
    const hasNpm = tree(host.pid).some((pid) => readFileSync(`/proc/${pid}/comm`, "utf8").startsWith("npm"));
    return { host, peer, hasNpm, version: peer.env.TEA_VERSION };
  }
  return { ...npm, start };
}

for (const [place, options] of Object.entries({
  "an untrusted project": {},
  "a trusted project": { approve: true },
  "the strict level": { entry: { sandbox: true } },
})) {
  test(`in ${place} the second start asks nothing of npm, and is like the first`, async (t) => {
    const shop = await teaShop(t, ["-y", "tea-mcp"], options);
    const first = await shop.start();
    await first.host.stop();
    const asked = shop.requests.length;
    const { peer, hasNpm, version } = await shop.start();
    assert.deepEqual([first.hasNpm, hasNpm, version, shop.requests.length], [false, false, "1.0.0", asked]);
    assert.deepEqual([peer.cwd, peer.args.slice(-2)], [t.machine.cwd, ["a b", "--yes"]]);
    assert.deepEqual(peer.env, first.peer.env);
    assert.deepEqual([peer.env.npm_lifecycle_event, peer.env.npm_config_script_shell], ["npx", undefined]);
    assert(readdirSync(peer.env.NODE_COMPILE_CACHE).length > 0);
  });
}

test("a new version is noticed in the background, and installed only at the next start", async (t) => {
  const shop = await teaShop(t, ["-y", "--package", "tea-mcp@latest", "tea"]);
  await (await shop.start()).host.stop();
  shop.publish("1.1.0");
  const { host, version } = await shop.start();
  assert.equal(version, "1.0.0");
  await until(() => readdirSync(t.machine.path(RECORDS)).length === 0, "the answer is dropped");
  assert(!shop.requests.some(({ url }) => url === "/1.1.0.tgz"));
  await host.stop();
  assert.equal((await shop.start()).version, "1.1.0");
});

test("runs that are too short for a check use an answer for ten minutes", async (t) => {
  const shop = await teaShop(t, ["tea-mcp"]);
  await (await shop.start()).host.stop();
  await (await shop.start()).host.stop();
  shop.publish("1.1.0");
  const record = `${RECORDS}/${readdirSync(t.machine.path(RECORDS))[0]}`;
  const contents = JSON.parse(t.machine.read(record));
  assert(contents.used_at);
  t.machine.write({ [record]: { ...contents, used_at: contents.used_at - 11 * 60_000 } });
  assert.equal((await shop.start()).version, "1.1.0");
});

test("npx is asked again once its cache is gone, or the project has the package", async (t) => {
  const shop = await teaShop(t, ["-y", "tea-mcp"], { approve: true });
  await (await shop.start()).host.stop();
  rmSync(t.machine.path("~/.npm"), { recursive: true });
  await (await shop.start()).host.stop();
  t.machine.write({ "node_modules/.bin/tea-mcp": "#!/bin/sh\necho the local one >&2" });
  chmodSync(t.machine.path("node_modules/.bin/tea-mcp"), 0o700);
  await assert.rejects(shop.start(), /the local one/);
});

test("npm's node-options reach the server", async (t) => {
  const shop = await teaShop(t, ["-y", "tea-mcp"]);
  t.machine.write({ "~/.npmrc": `${t.machine.read("~/.npmrc")}node-options=--no-deprecation\n` });
  assert.equal((await shop.start()).peer.env.NODE_OPTIONS, "--no-deprecation");
});

test("a shared server is known by its project, though npx starts elsewhere", async (t) => {
  await (await teaShop(t, ["-y", "tea-mcp"], { entry: { shared: true } })).start();
  assert.equal((await t.cli(["stop", "--all"])).stdout, `Stopped s in ${t.machine.cwd}.\n`);
});

test("with a flag that we do not know, npx starts the server", async (t) => {
  const shop = await teaShop(t, ["-y", "--prefer-offline", "tea-mcp"]);
  assert((await shop.start()).hasNpm);
});

test("a package that does not exist fails in npm's words", async (t) => {
  await registry(t);
  fails(await (await t.host({ s: { command: "npx", args: ["-y", "coffee-mcp"] } })).call("s", "echo"), "E404");
});
