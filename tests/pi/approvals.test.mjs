// A tool under `approveTools` runs only with the user's leave, on every route.
import assert from "node:assert/strict";
import { fails, holds, says } from "../support/expect.mjs";
import { echo, mirror, object, string } from "../support/mcp.mjs";
import { serve } from "../support/serving.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";

const tools = { echo, drop: { inputSchema: object({ about: string, table: string }), run: mirror }, drop_all: {} };
const called = (server) => server.seen("tools/call").map(({ params }) => params.name);

/** A user who gives these answers in turn, and keeps what was asked. */
function user(...answers) {
  const asked = [];
  return { asked, choose: (title) => answers[asked.push(title) - 1] };
}

test("pi asks before a native call and one through the proxy, and remembers only what it is told to", async (t) => {
  const server = await t.stdio({ tools });
  const { asked, choose } = user("Deny", "Allow once", "Allow for this session", "Deny");
  const entry = { ...server.entry, approveTools: ["drop*"] };
  const pi = await t.pi({
    files: { [FLAT_FILE]: { s: entry, p: { ...entry, exposure: "index" } } },
    answer: ({ title }) => ({ value: choose(title) }),
  });
  await pi.tool("mcp__s__drop");
  says(await pi.call("mcp__s__echo", { text: "hi" }));
  fails(await pi.call("mcp__s__drop", { table: "users" }), "did not allow");
  holds(asked[0], "s.drop", 'table: "users"');
  for (const table of ["a", "b", "c"]) says(await pi.call("mcp__s__drop", { table }));
  fails(await pi.call("mcporter", { action: "call", selector: "p.drop", args: { table: "d" } }), "did not allow");
  assert.equal(asked.length, 4);
  assert.deepEqual(called(server), ["echo", "drop", "drop", "drop"]);
});

test("one answer settles calls of its tool that wait, and no other tool's", async (t) => {
  const server = await t.stdio({ tools });
  const { asked, choose } = user("Allow for this session", "Deny");
  const answer = ({ Approval }) => ({ Text: choose(Approval.title) });
  const host = await t.host({ s: { ...server.entry, approveTools: true } }, { answer });
  for (const result of await Promise.all([1, 2, 3].map(() => host.call("s", "drop")))) says(result);
  fails(await host.call("s", "drop_all"), "did not allow");
  assert.equal(asked.length, 2);
});

test("a long argument hides no other, and control characters are shown as text", async (t) => {
  const { asked, choose } = user("Deny");
  const answer = ({ Approval }) => ({ Text: choose(Approval.title) });
  const host = await t.host({ s: { ...(await t.stdio({ tools })).entry, approveTools: ["mcp__s__drop"] } }, { answer });
  fails(await host.call("s", "drop", { about: "x".repeat(5000), table: "a\u202e\u009bb" }));
  holds(asked[0], "4402 more characters", String.raw`table: "a\u{202e}\u{9b}b"`);
});

test("without a UI the call is refused, and a project's settings do not lift the user's", async (t) => {
  const server = await t.stdio({ tools });
  t.machine.write({
    "~/.pi/agent/mcp.json": { settings: { approveTools: ["drop"] }, mcpServers: { s: server.entry } },
    ".pi/mcp.json": { settings: { approveTools: false }, mcpServers: {} },
  });
  const { status, stdout, stderr } = await t.cli(["--approve", "call", "s.drop"]);
  assert.equal(status, 1);
  holds(stdout + stderr, "no way to ask", "approveTools");
  fails(await (await serve(t, ["s"])).call("drop"), "no way to ask");
  assert.deepEqual(called(server), []);
  const client = await serve(t, ["s"], { answer: () => ({ action: "accept", content: { answer: "Allow once" } }) });
  says(await client.call("drop", { table: "users" }), "users");
});

test("arguments that were typed in a shell are shown too", async (t) => {
  const { asked, choose } = user("Allow once");
  const answer = ({ Approval }) => ({ Text: choose(Approval.title) });
  const host = await t.host({ s: { ...(await t.stdio({ tools })).entry, approveTools: true } }, { answer });
  const preparation = { Typed: { words: ["table=users"], options: [], guessing: "Json" } };
  says(await host.perform("s", { CallTool: { tool: "drop", arguments_json: "{}", preparation } }), "users");
  holds(asked[0], "table=users");
});

test("a restriction holds under the names that the model and pi-mcp-adapter show", async (t) => {
  const { entry } = await t.stdio({ tools: { "get-sum": {}, "get.env": {}, "get-time": {}, free: {} } });
  const restricted = { ...entry, approveTools: ["mcp__s_mcp__get_sum", "s_get_time"], excludeTools: ["get_env"] };
  const host = await t.host({ "s-mcp": restricted }, { answer: () => ({ Text: "Deny" }) });
  for (const tool of ["get-sum", "get.env", "get-time"]) fails(await host.call("s-mcp", tool));
  says(await host.call("s-mcp", "free"), "ran free");
});
