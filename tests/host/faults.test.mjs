// Killed processes, and disks that take nothing.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, truncateSync, utimesSync, watch, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { bounded, echoes, fails, holds, says } from "../support/expect.mjs";
import { echo, SILENT, say, silently } from "../support/mcp.mjs";
import { alive, hostOf, tree } from "../support/processes.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const CACHE = "~/.pi/mcp-cache";

test("a killed host fails the open call, takes its server along, and is back for the next call", async (t) => {
  const server = await t.stdio({
    tools: { echo, hang: { run: () => SILENT } },
    start: (peer) => peer.tell("stubborn"),
  });
  const pi = await t.ready(server);
  const call = pi.call("mcp__s__hang");
  await until(() => server.seen("tools/call").length, "the call arrives");
  process.kill(hostOf(pi.pid), "SIGKILL");
  fails(await call, "outcome of an open call is unknown");
  await until(() => !alive(server.peers[0].pid), "the server is gone");
  await echoes(pi);
  assert.equal(server.seen("tools/call").length, 2);
});

test("a killed pi leaves no host", async (t) => {
  const pi = await t.ready(await t.stdio());
  const below = tree(pi.pid);
  assert.equal(below.length, 3);
  pi.kill("SIGKILL");
  await until(() => !below.some(alive), "all are gone");
});

test("a server gets time to end after TERM", async (t) => {
  const script = 'trap "sleep 0.2; echo saved > state; exit" TERM; echo > started; while :; do sleep 0.05; done';
  const host = await t.host({ s: { command: "sh", args: ["-c", script] } });
  await host.request({ Begin: null });
  await until(() => existsSync(t.machine.path("started")), "it starts");
  await host.stop();
  assert.equal(t.machine.read("state"), "saved\n");
});

/** Each file that the host writes, and the order that has it written. The files are large, so a write takes a while. */
const WRITES = {
  "~/.pi/mcp-consents.json": (host) =>
    host.request({ Edit: [host.context, { Decide: { path: "p", hash: "h", allow: true, confine: false } }] }),
  "~/.pi/agent/mcp-auth.json": (host) => host.request({ LogOut: "s" }),
  [FLAT_FILE]: (host) =>
    host.request({ Edit: [host.context, { Set: { server: "s", key: "pin", value_json: "true", in_project: false } }] }),
};

/** What a finished write adds. Signing out adds nothing, and takes a record away. */
const MARKS = { "~/.pi/mcp-consents.json": '"hash"', [FLAT_FILE]: '"pin"' };

for (const [file, write] of Object.entries(WRITES)) {
  test(`a host killed while it writes ${file} leaves a whole file`, async (t) => {
    const { entry } = await t.http();
    const ballast = "x".repeat(20 << 20);
    t.machine.write({ [FLAT_FILE]: { s: entry } });
    t.machine.write({
      [file]: {
        _kept: ballast,
        ...(file === FLAT_FILE ? { s: entry } : { [`mcp__s|${entry.url}`]: {} }),
      },
    });
    const host = await t.host();
    const { promise: touched, resolve } = Promise.withResolvers();
    const watcher = watch(
      dirname(t.machine.path(file)),
      (_kind, name) => name.endsWith(".lock") || resolve(host.kill("SIGKILL")),
    );
    t.after(() => watcher.close());
    write(host).catch(() => {});
    await touched;
    await host.exited;
    assert.deepEqual(JSON.parse(t.machine.read(file))._kept, ballast);

    const next = await t.host();
    await write(next);
    await next.stop();
    assert.equal(t.machine.read(file).includes(MARKS[file] ?? "mcp__s"), file in MARKS, "the next host did not write");
  });
}

/** Runs the host with its home and its temporary folder mounted by this command, in a namespace of its own. */
const mounted = (mount) => [
  "unshare",
  "--map-root-user",
  "--mount",
  "sh",
  "-c",
  `for d in "$HOME" "$TMPDIR"; do ${mount} || exit; done; exec "$@"`,
  "sh",
];
const DISKS = {
  "a read-only home": ['mount --bind -o ro "$d" "$d"', "Read-only"],
  "a full disk": ['mount -t tmpfs -o size=4k none "$d" && head -c 4096 /dev/zero > "$d/fill"', "No space"],
};
const skip =
  spawnSync("unshare", ["--map-root-user", "--mount", "true"]).status !== 0 &&
  "this user cannot make a mount namespace";

for (const [disk, [mount, cause]] of Object.entries(DISKS)) {
  test(
    `on ${disk} calls work, and what cannot be saved is said`,
    async (t) => {
      const server = await t.http({ tools: { big: { run: () => say("word ".repeat(100_000)) } } });
      t.machine.write({ "only.json": { s: server.entry } });
      const host = await t.host(undefined, { wrapper: mounted(mount), env: { PI_MCP_CONFIG: "only.json" } });
      const result = await host.call("s", "big");
      says(result, "word word", "could not be saved", cause);
      bounded(result);
      await until(() => host.warnings().includes(cause), "the user is warned");
      await assert.rejects(WRITES["~/.pi/mcp-consents.json"](host), new RegExp(cause));
    },
    { skip },
  );
}

test("saved outputs are removed after a day, and nothing else is", async (t) => {
  const names = ["pi-mcp-output-old.txt", "pi-mcp-output-new.txt", "other-old.txt"];
  for (const name of names) {
    const at = Date.now() / 1000 - (name.includes("old") ? 25 : 23) * 3600;
    writeFileSync(join(t.machine.tmp, name), "");
    utimesSync(join(t.machine.tmp, name), at, at);
  }
  await (await t.host()).request({ Begin: null });
  await until(() => readdirSync(t.machine.tmp).length < 3, "a file is removed");
  assert.deepEqual(readdirSync(t.machine.tmp).sort(), ["other-old.txt", "pi-mcp-output-new.txt"]);
});

test("several hosts share the cache without losing an entry", async (t) => {
  const names = [..."abcdef"];
  const { entry } = await t.http();
  t.machine.write({ [FLAT_FILE]: Object.fromEntries(names.map((name) => [name, entry])) });
  await Promise.all(names.map((name) => t.cli(["list", name])));
  for (const name of names) holds((await t.cli(["list", name, "--cached"])).stdout, `${name}.echo`);
});

test("unused listings and what a killed write left are removed, and pins are not", async (t) => {
  const files = [`${CACHE}/old.json`, "~/.pi/.pi-mcp-old", "~/.pi/mcp-pins/.pi-mcp-old", "~/.pi/mcp-pins/old.json"];
  t.machine.write(Object.fromEntries([...files, `${CACHE}/new.json`].map((name) => [name, ""])));
  for (const name of files) utimesSync(t.machine.path(name), 1, 1);
  await (await t.host()).request({ Begin: null });
  await until(() => !files.slice(0, 3).some((name) => existsSync(t.machine.path(name))), "they are removed");
  assert([files[3], `${CACHE}/new.json`].every((name) => existsSync(t.machine.path(name))));
});

test("past 512 MiB the oldest saved outputs go", async (t) => {
  for (const hours of [1, 2, 3]) {
    const path = join(t.machine.tmp, `pi-mcp-output-${hours}`);
    writeFileSync(path, "");
    truncateSync(path, 200 << 20);
    utimesSync(path, Date.now() / 1000, Date.now() / 1000 - hours * 3600);
  }
  await (await t.host()).request({ Begin: null });
  await until(() => readdirSync(t.machine.tmp).length < 3, "a file is removed");
  assert.deepEqual(readdirSync(t.machine.tmp).sort(), ["pi-mcp-output-1", "pi-mcp-output-2"]);
});

test("a message passes at 64 MiB and a config file too, and each is refused just past that", async (t) => {
  const run = silently(({ bytes }, peer, { id }) => {
    const [head, tail] = [`{"jsonrpc":"2.0","id":${id},"result":{"content":[{"type":"text","text":"`, '"}]}}'];
    peer.response.end(head + "x".repeat(bytes - head.length - tail.length) + tail);
  });
  const servers = { s: (await t.http({ tools: { sized: { run } } })).entry };
  const host = await t.host(servers);
  says(await host.call("s", "sized", { bytes: 64 << 20 }), "xxx");
  fails(await host.call("s", "sized", { bytes: (64 << 20) + 1 }), "more than 64 MiB");
  for (const [bytes, said] of [
    [64 << 20, "s  "],
    [(64 << 20) + 1, "limit of 64 MiB"],
  ]) {
    t.machine.write({ [FLAT_FILE]: JSON.stringify(servers).padEnd(bytes) });
    holds((await t.cli(["list", "--cached"])).stdout, said);
  }
});
