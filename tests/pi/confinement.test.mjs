// Confinement as it shows in pi.
import assert from "node:assert/strict";
import { prober } from "../support/confinement.mjs";
import { holds, says } from "../support/expect.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const KEY = { "~/.ssh/id": "secret" };
const READ = { line: "cat ~/.ssh/id" };
const picking = (pattern) => (dialog) => ({ value: dialog.options.find((option) => pattern.test(option)) });

test("the user is asked in pi, sees the answer in /mcp and takes it back there", async (t) => {
  const answers = [picking(/^Always/), picking(/\.ssh/), picking(/^Deny/)];
  const pi = await t.ready(
    { entry: prober() },
    { tool: "sh", files: KEY, answer: (dialog) => answers.shift()(dialog) },
  );
  says(await pi.call("mcp__s__sh", READ), "secret");
  holds(pi.shown(), "Allow MCP server s to read ~/.ssh (SSH keys)?", "Allow for this session\nAlways allow\nDeny");
  holds(await pi.command("/mcp status"), "native, confined", "always allowed to read ~/.ssh");
  holds(await pi.command("/mcp access"), "s: always allowed to read ~/.ssh");
  holds(await pi.command("/mcp revoke"), "s is no longer always allowed");
  assert.doesNotMatch((await pi.call("mcp__s__sh", READ)).text, /secret/);
});

test("a refusal reaches the model through the proxy, and through a script that prints nothing of it", async (t) => {
  const servers = { s: prober({ exposure: "codemode" }), p: prober({ exposure: "index" }) };
  const pi = await t.pi({ servers, files: KEY });
  await pi.tool("codemode");
  const code = `await tools.mcp__s__sh(${JSON.stringify(READ)}); return "done"`;
  says(await pi.call("codemode", { code }), "done", "did not let s read ~/.ssh");
  const { text } = await pi.call("mcporter", { action: "call", selector: "p.sh", args: READ });
  assert.equal(text.split("did not let p read ~/.ssh").length, 2);
});

test("the consent dialog says whose server a file replaces, and can confine it", async (t) => {
  const files = { [FLAT_FILE]: { s: prober() }, ".mcp.json": { mcpServers: { s: prober({ sandbox: false }) } } };
  const pi = await t.pi({ files, answer: picking(/strictly confined/) });
  await until(async () => (await pi.command("/mcp status")).includes("strictly confined; "), "the file is in use");
  holds(pi.shown(), "It replaces your own s, of ~/.pi/mcp.json.");
});
