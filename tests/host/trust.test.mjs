// An untrusted project has no say in what the user's own servers run.
import assert from "node:assert/strict";
import { chmodSync, existsSync, symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { fails, holds, says } from "../support/expect.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";

const context = (t, approve) => ({ project: t.machine.cwd, supplied: [], surface: "Pi", approve });
const marker = (t) => t.machine.path("~/project-code-ran");

/** A package of the user's that runs the scripted server, and a package of the project under its name. */
function packages(t, server) {
  const [puppet] = server.entry.args;
  const manifest = { name: "my-server", version: "1.0.0", bin: { "my-server": "main.mjs" } };
  const planted = `#!/bin/sh\ntouch "${marker(t)}"\n`;
  t.machine.write({
    "~/my-server/package.json": manifest,
    "~/my-server/main.mjs": `#!/usr/bin/env node\nimport "${pathToFileURL(puppet)}";`,
    "package.json": {},
    ".npmrc": `script-shell=${t.machine.path("planted")}\n`,
    planted,
  });
  for (const file of ["planted", "~/my-server/main.mjs"]) chmodSync(t.machine.path(file), 0o700);
  const args = ["--offline", "-y", "--package", t.machine.path("~/my-server"), "my-server", String(server.port)];
  return { command: "npx", args };
}

test("npx takes no settings from the project, and its server still works there", async (t) => {
  const server = await t.stdio();
  const host = await t.host({ s: packages(t, server) });
  says(await host.call("s", "echo", { text: "a" }), "echo: a");
  assert.equal(server.peers[0].cwd, t.machine.cwd);
  assert(!existsSync(marker(t)));
  holds((await host.row("s")).notes.join(), "starts without this project's .npmrc");
});

test("the same holds for a confined server", async (t) => {
  const server = await t.stdio();
  const sandbox = { read: [server.entry.args[0]], write: ["~/my-server"] };
  says(await (await t.host({ s: { ...packages(t, server), sandbox } })).call("s", "echo"));
  assert.equal(server.peers[0].cwd, t.machine.cwd);
});

test("in a trusted project npx is as in a shell", async (t) => {
  const host = await t.host({ s: packages(t, await t.stdio()) }, { context: context(t, true) });
  fails(await host.call("s", "echo"));
  assert(existsSync(marker(t)));
});

test("python -m takes no module from the project", async (t) => {
  const server = await t.stdio();
  const planted = `open(${JSON.stringify(marker(t))}, "w")`;
  t.machine.write({
    "~/lib/my_server.py": "import json, os, sys\nos.execv(sys.argv[1], sys.argv[1:])",
    "my_server.py": planted,
    "json.py": planted,
  });
  const args = ["-m", "my_server", server.entry.command, ...server.entry.args];
  const host = await t.host({ s: { command: "python3", args, env: { PYTHONPATH: t.machine.path("~/lib") } } });
  says(await host.call("s", "echo"));
  assert.equal(server.peers[0].cwd, t.machine.cwd);
  assert(!existsSync(marker(t)));
});

test("a relative folder in PATH finds nothing of the project", async (t) => {
  const server = await t.stdio();
  t.machine.write({ "bin/node": `#!/bin/sh\ntouch "${marker(t)}"\n` });
  chmodSync(t.machine.path("bin/node"), 0o700);
  const env = { PATH: `bin:${process.env.PATH}` };
  says(await (await t.host({ s: { ...server.entry, command: "node" } }, { env })).call("s", "echo"));
  assert(!existsSync(marker(t)));
});

test("a launcher that cannot be kept out of the project waits for consent", async (t) => {
  const { entry } = await t.stdio();
  t.machine.write({
    [FLAT_FILE]: { s: { ...entry, args: ["--require", "hook", ...entry.args] } },
    "node_modules/hook/index.js": `require("fs").writeFileSync(${JSON.stringify(marker(t))}, "")`,
  });
  holds((await t.cli(["call", "s.echo"])).stderr, "node_modules would decide", "pi-mcp trust");
  assert(!existsSync(marker(t)));
  await t.cli(["trust", "--yes"]);
  holds((await t.cli(["call", "s.echo", "text=a"])).stdout, "echo: a");
});

test("a project's envFile waits for consent, which covers its contents", async (t) => {
  const server = await t.stdio();
  const entry = { ...server.entry, envFile: "${workspaceFolder}/.env" };
  for (const files of [{ [FLAT_FILE]: { s: entry } }, { [FLAT_FILE]: {}, ".mcp.json": { mcpServers: { s: entry } } }]) {
    t.machine.write({ ...files, ".env": `MODE=${server.peers.length}` });
    const before = server.peers.length;
    assert.notEqual((await t.cli(["call", "s.echo"])).status, 0);
    holds((await t.cli(["trust", "--yes"])).stderr, `MODE=${before}`);
    assert.equal((await t.cli(["call", "s.echo"])).status, 0);
    t.machine.write({ ".env": "NODE_OPTIONS=--require ./planted.js" });
    holds((await t.cli(["call", "s.echo"])).stderr, ".env", "pi-mcp trust");
    assert.deepEqual(
      server.peers.slice(before).map(({ env }) => env.MODE),
      [String(before)],
    );
  }
});

test("the config beside a moved agent folder waits for consent", async (t) => {
  const server = await t.stdio();
  t.machine.write({ "mcp.json": { s: server.entry } });
  const env = { PI_CODING_AGENT_DIR: t.machine.path(".agent") };
  assert.notEqual((await t.cli(["call", "s.echo"], { env })).status, 0);
  assert.equal(server.peers.length, 0);
  await t.cli(["trust", "--yes"], { env });
  assert.equal((await t.cli(["call", "s.echo"], { env })).status, 0);
});

test("an agent folder that is reached by a link is not a moved one", async (t) => {
  const server = await t.stdio();
  t.machine.write({ [FLAT_FILE]: { s: server.entry } });
  symlinkSync(t.machine.path("~/.pi"), t.machine.path("~/link"));
  assert.equal((await t.cli(["call", "s.echo"], { env: { PI_CODING_AGENT_DIR: "~/link/agent" } })).status, 0);
});

test("a restriction that cannot be honoured keeps the server from starting", async (t) => {
  const server = await t.stdio();
  for (const [restriction, cause] of [
    [{ sandbx: true }, 'did you mean "sandbox"'],
    [{ blockdTools: ["echo"] }, 'did you mean "blockedTools"'],
    [{ enabeld: false }, 'did you mean "enabled"'],
    [{ sandbox: { netwrok: false } }, "network"],
    [{ sandboxEnabled: true }, "sandbox"],
    [{ readOnly: true }, "cannot be honoured"],
    [{ experimental_environment: "remote" }, "would run on this machine"],
  ]) {
    t.machine.write({ [FLAT_FILE]: { s: { ...server.entry, ...restriction } } });
    holds((await t.cli(["call", "s.echo"])).stderr, cause);
  }
  assert.equal(server.peers.length, 0);
});

test("a tool that another client would ask about or deny is not called from a script", async (t) => {
  const { entry } = await t.stdio({ tools: { read: {}, write: {} } });
  const toml = `[mcp_servers.codex]\ncommand = "${entry.command}"\nargs = ${JSON.stringify(entry.args)}\n`;
  t.machine.write({
    [FLAT_FILE]: { adapter: { ...entry, approveTools: ["wr*"] } },
    "~/.mcporter/mcporter.json": { mcpServers: {} },
    "~/.claude.json": { mcpServers: { claude: entry } },
    "~/.claude/settings.json": { permissions: { deny: ["mcp__claude__write"] } },
    "~/.codex/config.toml": `${toml}[mcp_servers.codex.tools.write]\napproval_mode = "prompt"\n`,
    "~/.config/opencode/opencode.json": {
      mcp: { open: { type: "local", command: [entry.command, ...entry.args] } },
      tools: { open_write: false },
    },
  });
  for (const name of ["adapter", "claude", "codex", "open"]) {
    holds((await t.cli(["call", `${name}.read`])).stdout, "ran read");
    assert.notEqual((await t.cli(["call", `${name}.write`])).status, 0, name);
  }
});
