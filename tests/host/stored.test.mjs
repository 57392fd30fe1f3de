// What version 0.1 stored for users. Every later version must take it as it is, or migrate it.
import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { holds } from "../support/expect.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";

/** What the command lists of a project whose consent is stored in `folder`. */
async function listedWithConsentIn(t, folder, env) {
  const consent = { hash: "acf5ce51c1955e483c0338fc4d0daf5326baddd8b5aa483f7a998c86841bf55e", allow: true };
  t.machine.write({
    ".mcp.json": { mcpServers: { p: { command: "x", args: ["a"] } } },
    [`${folder}/mcp-consents.json`]: { [t.machine.path(".mcp.json")]: consent },
  });
  return (await t.cli(["list", "--cached"], { env })).stdout;
}

test("a stored consent still holds", async (t) => {
  assert.match(await listedWithConsentIn(t, "~/.pi"), /^p +idle/);
});

test("what was stored beside a moved agent folder is carried over", async (t) => {
  t.machine.write({ "~/conf/mcp-sandbox/s/data": "kept" });
  chmodSync(t.machine.path("~/conf/mcp-sandbox"), 0o700);
  assert.match(await listedWithConsentIn(t, "~/conf", { PI_CODING_AGENT_DIR: "~/conf/agent" }), /^p +idle/);
  assert.equal(t.machine.read("~/conf/agent/pi-mcp/mcp-sandbox/s/data"), "kept");
});

test("a project cannot bring its own consent beside a moved agent folder", async (t) => {
  assert.doesNotMatch(await listedWithConsentIn(t, ".", { PI_CODING_AGENT_DIR: ".agent" }), /^p /m);
});

test("a confined server's folder is carried over, and stays its own after an edit", async (t) => {
  const entry = (...more) => ({ s: { command: "sh", args: ["-c", 'cat "$TMPDIR/a" >&2', ...more], sandbox: true } });
  t.machine.write({ [FLAT_FILE]: entry(), "~/.pi/mcp-sandbox/594bb1bfac8eb109/a": "kept" });
  holds((await t.cli(["doctor"])).stdout, "kept");
  t.machine.write({ [FLAT_FILE]: entry("edited") });
  assert.match((await t.cli(["doctor"])).stdout, /kept[\s\S]*594bb1bfac8eb109 +0.0 MB +s$/m);
});

test("a stored answer still holds", async (t) => {
  const answers = { '["s","x",null]': [{ read: t.machine.path("~/.aws") }, { connect: { host: "a.test", port: 1 } }] };
  t.machine.write({ [FLAT_FILE]: { s: { command: "x" } }, "~/.pi/mcp-access/answers.json": answers });
  holds((await t.cli(["access"])).stdout, "s: always allowed to read ~/.aws", "to connect to a.test:1");
});

test("a stored pin still fits its tool, and still shows a change", async (t) => {
  const server = await t.http({ tools: { t: { description: "Another" } }, instructions: "Not pinned then" });
  t.machine.write({
    [FLAT_FILE]: { s: { ...server.entry, pin: true } },
    "~/.pi/mcp-pins.json": {
      "s|~/.pi/mcp.json": {
        t: {
          accepted: {
            hash: "60d629bed7e0adef22e8d3823f3e76df5299a03d5361b26cf02b03f123680135",
            lines: ["description: The t tool", "inputSchema.properties: {}", "inputSchema.type: object"],
          },
        },
      },
    },
  });
  holds((await t.cli(["changes", "s"])).stdout, "- description: The t tool");
  assert.deepEqual(JSON.parse(t.machine.read("~/.pi/mcp-pins.json")), { version: 2 });
  server.tools = { t: {} };
  holds((await t.cli(["changes", "s"])).stdout, "No tool has changed");
});

test("damaged pins of version 1 are kept, and a pinned server waits to be accepted", async (t) => {
  t.machine.write({ [FLAT_FILE]: { s: { ...(await t.http()).entry, pin: true } }, "~/.pi/mcp-pins.json": '{"s|' });
  holds((await t.cli(["call", "s.echo"])).stderr, "was damaged", "not called");
  assert.equal(t.machine.read("~/.pi/mcp-pins.json.damaged"), '{"s|');
  await t.cli(["changes", "s", "--accept"]);
  assert.equal((await t.cli(["call", "s.echo"])).status, 0);
});
