// A package that uvx has fetched starts without uv, in the version that uvx would choose.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { says } from "../support/expect.mjs";
import { tree } from "../support/processes.mjs";
import { python, UVX } from "../support/python.mjs";
import { test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

/** A wheel in the project's `wheels`, whose command runs its arguments with its version in `TEA_VERSION`. */
function publish(t, version, command = "tea-mcp") {
  const info = `tea_mcp-${version}.dist-info`;
  t.machine.write({
    "wheels/README": "",
    "~/source/tea.py": `import os, sys\ndef main():\n  os.environ["TEA_VERSION"] = "${version}"\n  os.execv(sys.argv[1], sys.argv[1:])`,
    [`~/source/${info}/METADATA`]: `Metadata-Version: 2.1\nName: tea-mcp\nVersion: ${version}\n`,
    [`~/source/${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`~/source/${info}/entry_points.txt`]: `[console_scripts]\n${command} = tea:main\n`,
    [`~/source/${info}/RECORD`]: "",
  });
  const wheel = t.machine.path(`wheels/tea_mcp-${version}-py3-none-any.whl`);
  execFileSync(python(), ["-m", "zipfile", "-c", wheel, "tea.py", info], { cwd: t.machine.path("~/source") });
}

const settings = (t) => ({ UV_FIND_LINKS: t.machine.path("wheels"), UV_OFFLINE: "1", UV_PYTHON: python() });

function uv(t, args, more) {
  const env = { ...t.machine.env, ...settings(t), ...more };
  return spawnSync(UVX.replace(/x$/, ""), args, { env, cwd: t.machine.cwd, encoding: "utf8" });
}

async function start(t, server, words, more) {
  const env = { ...settings(t), ...more };
  const host = await t.host({ s: { command: UVX, args: [...words, server.entry.command, ...server.entry.args], env } });
  says(await host.call("s", "echo"));
  const hasUv = tree(host.pid).some((pid) => readFileSync(`/proc/${pid}/comm`, "utf8") === "uv\n");
  return { host, hasUv, env: server.peers.at(-1).env };
}

test("the server is started as uvx would start it, with no uv beside it", async (t) => {
  const server = await t.stdio();
  publish(t, "1.0");
  const direct = await start(t, server, ["tea-mcp"]);
  const plain = await start(t, server, ["--no-progress", "tea-mcp"]);
  assert.deepEqual([direct.hasUv, plain.hasUv], [false, true]);
  assert.deepEqual(direct.env, { ...plain.env, PWD: t.machine.cwd });
});

test("a new version is found in the background, and runs from the next start", async (t) => {
  const server = await t.stdio();
  const version = async () => (await start(t, server, ["tea-mcp@latest"])).env.TEA_VERSION;
  const record = () => t.machine.read(`~/.pi/mcp-packages/${readdirSync(t.machine.path("~/.pi/mcp-packages")).at(-1)}`);
  publish(t, "1.0");
  assert.equal(await version(), "1.0");
  publish(t, "1.1");
  assert.equal(await version(), "1.0");
  await until(() => JSON.parse(record()).used_at === null, "the check is done");
  assert.equal(await version(), "1.1");
});

test("a setting that does more than choose a package leaves the start to uvx", async (t) => {
  const server = await t.stdio();
  publish(t, "1.0");
  t.machine.write({ "tea.env": "TEA_KIND=green\n" });
  assert.equal((await start(t, server, ["tea-mcp"], { UV_ENV_FILE: "tea.env" })).env.TEA_KIND, "green");
  t.machine.write({ "~/.config/uv/uv.toml": "no-cache = true\n" });
  assert((await start(t, server, ["tea-mcp"])).hasUv);
});

test("a command that the package lacks is refused in uvx's words, though PATH has it", async (t) => {
  const server = await t.stdio();
  publish(t, "1.0", "teapot");
  t.machine.write({ "bin/tea-mcp": '#!/bin/sh\nexec "$@"' });
  chmodSync(t.machine.path("bin/tea-mcp"), 0o700);
  const PATH = `${t.machine.path("bin")}:${process.env.PATH}`;
  await assert.rejects(start(t, server, ["tea-mcp"], { PATH }), /not provided by package/);
  await assert.rejects(start(t, server, ["--from", "tea-mcp", "teapot@1.0"]), /teapot@1.0/);
});

test("an installed tool that is replaced does not stand in for the version that the entry names", async (t) => {
  const server = await t.stdio();
  const install = (version) => assert.equal(uv(t, ["tool", "install", `tea-mcp==${version}`]).status, 0);
  const version = async () => (await start(t, server, ["tea-mcp==2.0"])).env.TEA_VERSION;
  publish(t, "1.0");
  publish(t, "2.0");
  install("2.0");
  assert.equal(await version(), "2.0");
  install("1.0");
  assert.equal(await version(), "2.0");
});

test("uv's cache cannot be cleared under a running server", async (t) => {
  publish(t, "1.0");
  const { host, hasUv, env } = await start(t, await t.stdio(), ["tea-mcp"]);
  const survivesCleaning = () => {
    uv(t, ["cache", "clean"], { UV_LOCK_TIMEOUT: "1" });
    return existsSync(env.PATH.split(":")[0]);
  };
  assert.deepEqual([hasUv, survivesCleaning()], [false, true]);
  await host.stop();
  assert(!survivesCleaning());
});
