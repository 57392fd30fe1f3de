// pi's other ways of running: print mode and the SDK.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { PI, PI_PACKAGE, ROOT } from "../../scripts/tools.mjs";
import { holds } from "../support/expect.mjs";
import { scriptedModel } from "../support/model.mjs";
import { alive } from "../support/processes.mjs";
import { PI_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const reviewer = {
  capabilities: { tools: {}, prompts: {} },
  on: {
    "prompts/list": () => ({
      prompts: [{ name: "review", arguments: [{ name: "file", description: "What to read", required: true }] }],
    }),
    "prompts/get": ({ arguments: { file } }) => ({
      messages: [{ role: "user", content: { type: "text", text: `Review ${file} closely` } }],
    }),
  },
};

test("pi -p sends a server's prompt, with or without a cache, and fails for one that it cannot send", async (t) => {
  const model = await scriptedModel(t.machine);
  t.after(model.close);
  t.machine.write({ [PI_FILE]: { mcpServers: { "my-s": (await t.stdio(reviewer)).entry } } });
  async function print(message) {
    const { cwd, env } = t.machine;
    const args = [PI, ...model.flags, "--no-session", "-e", ROOT, "-p", message];
    const child = spawn(process.execPath, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    const [[status], stdout, stderr] = await Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
    return { status, stdout, stderr };
  }
  for (const file of ["cold.rs", "warm.rs"]) {
    const { status, stdout, stderr } = await print(`/mcp__my_s__review ${file}`);
    assert.deepEqual([status, stdout], [0, "done\n"], stderr);
    holds(JSON.stringify(model.requests.at(-1).messages), `Review ${file} closely`);
  }
  for (const [message, complaint] of [
    ["/mcp__my_s__review", "the prompt needs file"],
    ["/mcp__my_s__reviev a", "not offered"],
  ]) {
    const { status, stderr } = await print(message);
    assert.equal(status, 1);
    holds(stderr, complaint);
  }
  assert.equal(model.requests.length, 2);
});

test("a prompt asks for an argument that is missing", async (t) => {
  const pi = await t.ready(await t.stdio(reviewer), { answer: () => ({ value: "main.rs" }) });
  holds(await pi.command("/mcp__s__review"), "file for the prompt review (What to read)");
  await until(() => JSON.stringify(pi.model.requests).includes("Review main.rs closely"), "the prompt is sent");
});

test("a session of the SDK ends its servers when it is disposed of, and no other's", async (t) => {
  const server = await t.stdio();
  const program = `
    const sdk = await import(${JSON.stringify(join(PI_PACKAGE, "dist/index.js"))});
    async function open() {
      const options = { cwd: process.cwd(), agentDir: sdk.getAgentDir(), additionalExtensionPaths: [${JSON.stringify(ROOT)}] };
      const resourceLoader = new sdk.DefaultResourceLoader(options);
      await resourceLoader.reload();
      const { session } = await sdk.createAgentSession({ resourceLoader, sessionManager: sdk.SessionManager.inMemory() });
      await session.bindExtensions({});
      return session;
    }
    const sessions = [await open(), await open()];
    process.stdin.on("data", () => sessions.shift().dispose());`;
  t.machine.write({
    [PI_FILE]: { mcpServers: { s: { ...server.entry, exposure: "direct" } } },
    "program.mjs": program,
  });
  const { cwd, env } = t.machine;
  const child = spawn(process.execPath, ["program.mjs"], { cwd, env, stdio: ["pipe", "inherit", "inherit"] });
  t.after(() => child.kill());
  const running = () => server.peers.filter(({ pid }) => alive(pid)).length;
  await until(() => server.seen("tools/list").length === 2, "both sessions have their server");
  for (const left of [1, 0]) {
    child.stdin.write("\n");
    await until(() => running() === left, `${left} left`);
  }
  assert.equal(child.exitCode, null);
});
