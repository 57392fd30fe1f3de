// Installing the packed package as a user would: without Rust, install scripts or a registry.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { PI, ROOT } from "../../scripts/tools.mjs";
import { holds, says } from "../support/expect.mjs";
import { alive, tree } from "../support/processes.mjs";
import { reference } from "../support/servers.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";

const { name, version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

function user(t) {
  const env = {
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    npm_config_ignore_scripts: "true",
    npm_config_offline: "true",
  };
  const run = (program, ...args) =>
    promisify(execFile)(program, args, { cwd: t.machine.cwd, env: { ...t.machine.env, ...env } });
  return { env, run, pi: (...args) => run(process.execPath, PI, ...args) };
}

/** Packs with the release script, and gives the file. */
async function released(t, kind, file) {
  await user(t).run(process.execPath, join(ROOT, "scripts/release.mjs"), kind, t.machine.cwd);
  return t.machine.path(`${file}-${version}.tgz`);
}

test("the released packages install, call a server without compiling, and leave nothing running when removed", async (t) => {
  const { env, run, pi } = user(t);
  const host = `${name}-${process.platform}-${process.arch}`;
  await pi("install", `npm:${name}@file:${await released(t, "main", name)}`);
  const installed = t.machine.path("~/.pi/agent/npm");
  const command = join(installed, "node_modules/.bin/pi-mcp");
  await assert.rejects(run(command, "list"), /has no host for/);
  // A registry would have brought this along.
  mkdirSync(join(installed, "node_modules", host));
  await run(
    "tar",
    "-xf",
    await released(t, "host", host),
    "--strip-components=1",
    "-C",
    join(installed, "node_modules", host),
  );

  const session = await t.pi({ load: [], env, files: { [FLAT_FILE]: { all: reference("everything") } } });
  await session.tool("mcp__all__get-sum");
  says(await session.call("mcp__all__echo", { message: "hi" }), "Echo: hi");
  holds((await run(command, "search", "sum")).stdout, "all.get-sum");
  assert.deepEqual(readdirSync(t.machine.path("~/.pi/mcp-compiled")), ["bridge-name"]);
  assert(existsSync(t.machine.path(`~/.pi/agent/npm/node_modules/${name}/docs/mcp.schema.json`)));

  const processes = tree(session.pid);
  await pi("remove", `npm:${name}`);
  await session.stop();
  assert.deepEqual([processes.filter(alive), existsSync(command)], [[], false]);
});
