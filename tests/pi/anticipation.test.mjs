// A lazy server starts when the model turns to its tool, before any call.
import assert from "node:assert/strict";
import { extension, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const blocking = extension(`pi.on("tool_call", ({ toolName }) => ({ block: toolName !== "tool_search" }));`);
const tools = { brew: { description: "Brews tea" } };

for (const [exposure, name, input] of [
  ["direct", "mcp__s__brew"],
  ["codemode", "codemode", { code: "await tools.mcp__s__brew({}); await tools.mcp__guarded__brew({})" }],
  ["index", "mcporter", { action: "call", selector: "s.brew" }],
  ["deferred", "tool_search", { query: "mcp__s__brew" }],
]) {
  test(`${name} starts the server that it names, and no other`, async (t) => {
    const [s, other, guarded] = [await t.stdio({ tools }), await t.stdio({ tools }), await t.stdio({ tools })];
    const lazily = (server, more) => ({ ...server.entry, exposure, lifecycle: "lazy", ...more });
    const servers = { s: lazily(s), other: lazily(other), guarded: lazily(guarded, { approveTools: true }) };
    t.machine.write({ "~/.pi/agent/mcp.json": { mcpServers: servers } });
    await t.cli(["list", "--refresh"]);
    const pi = await t.pi({ files: blocking });
    await pi.call(name, input);
    await until(() => s.seen("initialize").length === 2, "the server starts");
    assert.deepEqual([s.seen("tools/call").length, other.peers.length, guarded.peers.length], [0, 1, 1]);
  });
}

for (const [exposure, name, input] of [
  ["codemode", "codemode", (server) => ({ code: `await tools.mcp__${server}_s__brew_tea({})` })],
  ["index", "mcporter", (server) => ({ action: "call", selector: `${server}-s.brew_tea()` })],
  ["index", "mcporter", (server) => ({ action: "call", selector: `mcp__${server}-s__brew-tea` })],
]) {
  test(`a name is understood in ${Object.values(input("my")).at(-1)}, and approval still counts`, async (t) => {
    const [my, guarded] = [await t.stdio({ tools: { "brew-tea": {} } }), await t.stdio({ tools: { "brew-tea": {} } })];
    const lazily = (server, more) => ({ ...server.entry, exposure, lifecycle: "lazy", ...more });
    t.machine.write({
      "~/.pi/mcp.json": { "my-s": lazily(my), "guarded-s": lazily(guarded, { approveTools: ["brew-tea"] }) },
    });
    await t.cli(["list", "--refresh"]);
    const pi = await t.pi({ files: blocking });
    await pi.call(name, input("guarded"));
    await pi.call(name, input("my"));
    await until(() => my.seen("initialize").length === 2, "the server starts");
    assert.equal(guarded.peers.length, 1);
  });
}
