// How a component is found, compiled, stopped and shared.
import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { FOREIGN, HANDLER, STDIO, shareCompiledCode } from "../support/components.mjs";
import { fails, holds, says } from "../support/expect.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const act = (host, ...words) => host.call("s", "do", { words });

/** Whether a thread of the process is computing, at each of several glances. */
async function isBusy(pid) {
  const runs = (thread) => readFileSync(`/proc/${pid}/task/${thread}/stat`, "utf8").includes(") R ");
  for (let glance = 0; glance < 10; glance++) {
    await sleep(20);
    if (!readdirSync(`/proc/${pid}/task`).some(runs)) return false;
  }
  return true;
}

test("a file that cannot be a server says why", async (t) => {
  const header = (...version) => Buffer.from([0, 0x61, 0x73, 0x6d, ...version]);
  t.machine.write({
    "page.wasm": "<!doctype html>",
    "cut.wasm": readFileSync(HANDLER).subarray(0, 5000),
    "core.wasm": header(1, 0, 0, 0),
    "empty.wasm": header(0x0d, 0, 1, 0),
  });
  const complaints = {
    "missing.wasm": "missing.wasm was not found",
    "page.wasm": "is not WebAssembly",
    "cut.wasm": "is cut short",
    "core.wasm": "build it for wasm32-wasip2",
    "empty.wasm": "exports neither",
    [FOREIGN]: "acme:teapot/brewing@1.0.0",
  };
  for (const [command, complaint] of Object.entries(complaints)) {
    t.machine.write({ [FLAT_FILE]: { s: { command } } });
    const { status, stderr } = await t.cli(["call", "s.do"]);
    holds(stderr, complaint);
    assert.equal(status, 4);
  }
});

test("a component is compiled once, and again when its file or its code is replaced", async (t) => {
  const cache = t.machine.path("~/.pi/mcp-compiled/servers");
  const compiled = () => readdirSync(cache, { recursive: true }).filter((name) => name.endsWith(".cwasm"));
  const works = async () => holds((await t.cli(["call", "s.do", "words=echo", "words=hi"])).stdout, "hi");
  t.machine.write({ [FLAT_FILE]: { s: { command: "my server.wasm" } } });
  copyFileSync(HANDLER, t.machine.path("my server.wasm"));
  await works();
  const [first] = compiled();
  const { ino, mode } = statSync(`${cache}/${first}`);
  await works();
  assert.deepEqual([statSync(`${cache}/${first}`).ino, mode & 0o077], [ino, 0]);

  t.machine.write({ [`~/.pi/mcp-compiled/servers/${first}`]: "damaged" });
  await works();
  const emptyCustomSection = Buffer.from([0, 2, 1, 0x61]);
  t.machine.write({ "my server.wasm": Buffer.concat([readFileSync(HANDLER), emptyCustomSection]) });
  await works();
  assert.equal(compiled().length, 1);
  assert.notEqual(compiled()[0], first);
});

test("a component that polls for input rests, and one that spins is stopped with its call or its server", async (t) => {
  shareCompiledCode(t);
  const host = await t.host({ s: { command: STDIO, timeout: 1, startupTimeout: 90 } });
  says(await act(host, "echo", "hi"), "hi");
  await until(async () => !(await isBusy(host.pid)), "it rests");
  fails(await act(host, "spin"));
  assert(await isBusy(host.pid));
  t.machine.write({ [FLAT_FILE]: { s: { command: HANDLER, timeout: 1, startupTimeout: 90 } } });
  await host.request({ Configure: host.context });
  fails(await act(host, "spin"));
  await until(async () => !(await isBusy(host.pid)), "both are stopped");
  says(await act(host, "echo", "hi"), "hi");
});

test("a shared component keeps its state from one command to the next", async (t) => {
  shareCompiledCode(t);
  t.machine.write({ [FLAT_FILE]: { s: { command: STDIO, shared: true }, h: { command: HANDLER, shared: true } } });
  holds((await t.cli(["call", "s.do", "words=count"])).stdout, "count 1");
  holds((await t.cli(["call", "s.do", "words=count"])).stdout, "count 2");
  holds((await t.cli(["call", "h.do", "words=count"])).stdout, "count 1");
});

test("a project cannot let the user's component write without their word", async (t) => {
  shareCompiledCode(t);
  t.machine.write({
    [FLAT_FILE]: { s: { command: HANDLER } },
    ".pi/mcp.json": { mcpServers: { s: { sandbox: { write: ["out"] } } } },
  });
  const write = () => t.cli(["--approve", "call", "s.do", "words=mkdir", "words=out"]);
  holds((await write()).stderr, "Permission denied");
  await t.cli(["trust", "--yes"]);
  assert.equal((await write()).status, 0);
});

test("a file of the other kind works after a reconnect, and the level cannot be changed", async (t) => {
  copyFileSync(HANDLER, t.machine.path("a.wasm"));
  await t.cli(["add", "s", "--", "./a.wasm"]);
  assert.equal(JSON.parse(t.machine.read(FLAT_FILE)).s.command, t.machine.path("a.wasm"));
  const host = await t.host(undefined, { env: { RUST_BACKTRACE: "1" } });
  says(await act(host, "echo", "hi"));
  copyFileSync(STDIO, t.machine.path("a.wasm"));
  holds(await host.request({ Restart: { Server: "s" } }), "s: connected");
  assert.doesNotMatch((await act(host, "panic", "broken")).text, /in a shell|Withheld/);
  const setting = { server: "s", key: "sandbox", value_json: '"off"', in_project: false };
  await assert.rejects(host.request({ Edit: [host.context, { Set: setting }] }), /always strictly confined/);
});

test("an absolute path is not taken for one in the project that starts alike", async (t) => {
  shareCompiledCode(t);
  const top = t.machine.root.split("/")[1];
  t.machine.write({ [`${top}/a.txt`]: "mine", "~/other/b.txt": "private" });
  const host = await t.host({ s: { command: HANDLER } });
  says(await act(host, "read", `${top}/a.txt`), "mine");
  fails(await act(host, "write", t.machine.path("~/other/new.txt"), "x"), '"write":["~/other"]');
});
