// What each platform's host must do. `npm run test:platforms` names the platform in PI_MCP_PLATFORM.
import assert from "node:assert/strict";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  statSync,
  utimesSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../../scripts/tools.mjs";
import { HANDLER, NOTES } from "../support/components.mjs";
import { holds } from "../support/expect.mjs";
import { echo } from "../support/mcp.mjs";
import { protectedServer } from "../support/oauth.mjs";
import { test as anywhere } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";
import { PLATFORMS } from "./platforms.mjs";

const { command, server, env, isWindows, isStatic, path = (it) => it } = PLATFORMS[process.env.PI_MCP_PLATFORM];
const SERVER = path(server);
// Wine keeps its own home folder, so ours is named through pi's variable.
const AGENT = "~/agent";
const OWN = `${AGENT}/pi-mcp`;

/** `body` gets `t` with a `cli` on this platform, `output` for one that must succeed, and `act` for the tool `do`. */
function test(name, body, options) {
  async function run(t) {
    const variables = {
      ...env,
      PI_CODING_AGENT_DIR: path(t.machine.path(AGENT)),
      PI_MCP_COMPONENT: path(join(ROOT, "dist/bridge.wasm")),
    };
    const cli = (args, more) => t.cli(args, { command, ...more, env: { ...variables, ...more?.env } });
    t.after(() => existsSync(t.machine.path(`${OWN}/mcp-shared`)) && cli(["stop", "--all"]));
    async function output(...args) {
      const { status, stdout, stderr } = await cli(args);
      assert.equal(status, 0, stderr);
      return stdout;
    }
    const call = (words) => ["call", "s.do", "--args", JSON.stringify({ words })];
    const configure = (servers) => t.machine.write({ [`${OWN}/mcp.json`]: servers });
    const refused = async (...words) => holds((await cli(call(words))).stderr, "Permission denied");
    await body({ ...t, cli, output, configure, refused, act: (...words) => output(...call(words)) });
  }
  anywhere(name, run, { timeout: 600_000, ...options });
}

test(
  "the host needs no library of the system",
  () => {
    const elf = readFileSync(command[0]);
    const [start, size, count] = [Number(elf.readBigUInt64LE(32)), elf.readUInt16LE(54), elf.readUInt16LE(56)];
    const segments = Array.from({ length: count }, (_, index) => elf.readUInt32LE(start + index * size));
    const [LOAD, INTERPRETER] = [1, 3];
    assert.deepEqual([segments.includes(LOAD), segments.includes(INTERPRETER)], [true, false]);
  },
  { skip: !isStatic },
);

test("a local server gets its arguments and variables, and no credential", async (t) => {
  const args = ["a b", 'say "é"', "C:\\a folder\\", "%PATH%"];
  t.configure({ s: { command: SERVER, args, env: { MODE: "calm" } } });
  assert.deepEqual(JSON.parse(await t.act("args")), args);
  const { stdout } = await t.cli(["call", "s.do", "words=env"], { env: { A_TOKEN: "secret-4711" } });
  holds(stdout, '"MODE":"calm"');
  assert.doesNotMatch(stdout, /secret-4711/);
  t.machine.write({ "large.txt": "é".repeat(1_000_000) });
  assert.equal((await t.act("read", "large.txt")).trim().length, 1_000_000);
});

test(
  "a .cmd wrapper is found on PATH without its ending, as npx is",
  async (t) => {
    t.machine.write({ "~/my tools/launch.cmd": `@echo off\r\n"${SERVER}" %*\r\n` });
    t.configure({ s: { command: "launch", args: ["a b", "c&d"], env: { PATH: path(t.machine.path("~/my tools")) } } });
    assert.deepEqual(JSON.parse(await t.act("args")), ["a b", "c&d"]);
  },
  { skip: !isWindows },
);

test(
  "!command runs the bash of the Git that is on PATH",
  async (t) => {
    t.machine.write({ "~/Git/cmd/git.cmd": "", "~/Git/bin/readme": "" });
    // The server stands in for bash, since it prints what follows `-c`.
    copyFileSync(server, t.machine.path("~/Git/bin/bash.exe"));
    t.machine.write({ [`${AGENT}/mcp.json`]: { mcpServers: { s: { command: SERVER, env: { KIND: "!sencha" } } } } });
    const { stdout, stderr } = await t.cli(["call", "s.do", "words=env"], {
      env: { WINEPATH: path(t.machine.path("~/Git/cmd")) },
    });
    holds(stdout + stderr, '"KIND":"sencha"');
  },
  { skip: !env?.WINEPREFIX },
);

test("a remote server answers over HTTP, in JSON and in events", async (t) => {
  const [plain, streaming] = [await t.http({ tools: { echo } }), await t.http({ tools: { echo }, stream: true })];
  t.configure({ plain: plain.entry, streaming: streaming.entry });
  for (const name of ["plain", "streaming"]) holds(await t.output("call", `${name}.echo`, "text=héllo"), "echo: héllo");
});

test("the example component keeps its notes", async (t) => {
  t.configure({ notes: { command: path(NOTES), startupTimeout: 500 } });
  await t.output("call", "notes.remember", "title=Tea", "text=Sencha");
  holds(await t.output("call", "notes.recall"), "# Tea\nSencha");
});

test("a component is held to its rules", async (t) => {
  const site = await t.http({ http: (_request, response) => response.end("a page") });
  const { host } = new URL(site.origin);
  const inProject = (name) => path(t.machine.path(name));
  t.machine.write({ "src/a.txt": "mine", "src/closed/b.txt": "denied", "~/private/c.txt": "private" });
  const sandbox = { write: ["out"], deny: ["src/closed", "out/never"], network: [host] };
  t.configure({ s: { command: path(HANDLER), sandbox, startupTimeout: 500 } });
  holds(await t.act("read", "src/a.txt"), "mine");
  holds(await t.act("read", inProject("src/a.txt")), "mine");
  holds(await t.act("list", "src"), "a.txt");
  await t.act("mkdir", "out/deep");
  await t.act("write", "out/deep/d.txt", "new");
  await t.act("rename", "out/deep/d.txt", "out/e.txt");
  assert.equal(t.machine.read("out/e.txt"), "new");
  await t.refused("write", "src/a.txt", "x");
  await t.refused("read", inProject("~/private/c.txt"));
  await t.refused("read", "../home/private/c.txt");
  await t.refused("read", "src/closed/b.txt");
  if (isWindows) {
    for (const spelling of ["SRC\\CLOSED\\b.txt", "src/closed./b.txt"]) await t.refused("read", spelling);
    await t.refused("mkdir", "out/NEVER");
  }
  holds(await t.act("fetch", `${site.origin}/`), "200 a page");
  const { stderr } = await t.cli(["call", "s.do", "words=fetch", `words=http://localhost:${site.port}/`]);
  holds(stderr, "HttpRequestDenied");
});

test("edits that are made at once all last, and wait for a lock unless it is stale", async (t) => {
  const add = (name) => t.output("add", name, "https://a.example/mcp");
  const names = () => Object.keys(JSON.parse(t.machine.read(`${OWN}/mcp.json`))).sort();
  await add("a");
  await Promise.all(["b", "c", "d", "e"].map(add));
  assert.deepEqual(names(), ["a", "b", "c", "d", "e"]);

  const lock = t.machine.path(`${OWN}/mcp-edit.lock`);
  mkdirSync(lock);
  utimesSync(lock, new Date(), new Date(Date.now() + 60_000));
  const waiting = add("f");
  await sleep(2000);
  assert.equal(names().length, 5);
  rmdirSync(lock);
  await waiting;
  mkdirSync(lock);
  utimesSync(lock, 1, 1);
  await add("g");
  assert.deepEqual([names().length, existsSync(lock)], [7, false]);
});

test("a lock is kept fresh while a token is being renewed", async (t) => {
  const remote = await protectedServer(t);
  const { auth, entry } = remote;
  const expired = { serverUrl: entry.url, tokens: { ...auth.issue(), access_token: "old" }, tokensExpireAt: 1 };
  t.machine.write({ [`${AGENT}/mcp-auth.json`]: { [`mcp__s|${entry.url}`]: expired } });
  t.configure({ s: { ...entry, oauth: { clientId: "app" } } });
  let wasTouched = false;
  auth.delay = async () => {
    const lock = readdirSync(t.machine.path(AGENT)).find((name) => name.startsWith("mcp-auth-refresh"));
    const touchedAt = () => statSync(t.machine.path(`${AGENT}/${lock}`)).mtimeMs;
    const taken = touchedAt();
    wasTouched = await until(() => touchedAt() > taken, "the lock is touched").then(Boolean, () => false);
  };
  holds(await t.output("call", "s.echo", "text=hi"), "echo: hi");
  assert(wasTouched);
});

test("a shared server keeps its state for all commands, until it is stopped", async (t) => {
  t.configure({ s: { command: SERVER, shared: true } });
  await t.output("list", "--cached");
  const counts = await Promise.all([1, 2, 3].map(() => t.act("count")));
  assert.deepEqual(counts.map((text) => text.trim()).sort(), ["count 1", "count 2", "count 3"]);
  holds(await t.output("list"), "shared and running");
  holds(await t.output("stop", "s"), "s");
  holds(await t.act("count"), "count 1");
});
