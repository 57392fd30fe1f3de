// The protocol's reference servers.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { providerSafe, says } from "../support/expect.mjs";
import { reference } from "../support/servers.mjs";
import { test } from "../support/test.mjs";

test("filesystem writes and reads a file", async (t) => {
  const pi = await t.pi({ servers: { files: reference("filesystem", t.machine.cwd) } });
  await pi.tool("mcp__files__write_file", 20_000);
  const path = t.machine.path("note.txt");
  says(await pi.call("mcp__files__write_file", { path, content: "grüße\n" }));
  assert.equal(readFileSync(path, "utf8"), "grüße\n");
  says(await pi.call("mcp__files__read_text_file", { path }), "grüße");
});

test("everything gives text and an image", async (t) => {
  const pi = await t.pi({ servers: { all: reference("everything") } });
  const image = await pi.tool(({ name }) => /^mcp__all__get.tiny.image$/.test(name), 20_000);
  providerSafe((await pi.prompt("hello")).tools);
  says(await pi.call("mcp__all__echo", { message: "hi" }), "Echo: hi");
  assert((await pi.call(image.name)).content.some(({ type }) => type === "image"));
});
