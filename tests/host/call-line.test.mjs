// `pi-mcp call`: which words are the command's options, and which the tool's arguments.
import assert from "node:assert/strict";
import { holds } from "../support/expect.mjs";
import { mirror, object, say, string } from "../support/mcp.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";

const inputSchema = object({
  line: string,
  ...Object.fromEntries(["cwd", "env", "output", "config", "component", "json", "help"].map((name) => [name, string])),
  timeout: { type: "integer" },
  args: { type: "array", items: string },
});

async function caller(t) {
  const server = await t.http({ tools: { run: { inputSchema, run: mirror }, raw: { run: () => say("a\0b") } } });
  t.machine.write({ [FLAT_FILE]: { s: server.entry } });
  return { server, call: (line) => t.cli(["call", ...line.split(" ")]) };
}

test("a flag that is of no use to the command goes to the tool", async (t) => {
  const { call } = await caller(t);
  const { stdout } = await call(
    "s.run -h --cwd /a --env=prod --output out.txt --config c.yml --component Card --args -l",
  );
  const flags = { cwd: "/a", env: "prod", output: "out.txt", config: "c.yml", component: "Card", args: ["-l"] };
  assert.deepEqual(JSON.parse(stdout), { ...flags, line: "-h" });
});

test("a flag that both could take calls nothing, and says how to write either", async (t) => {
  const { server, call } = await caller(t);
  for (const flag of ["--timeout 5", "--output json", "--json x"]) {
    const { status, stderr } = await call(`s.run ${flag}`);
    assert.equal(status, 2);
    holds(stderr, `${flag.split(" ")[0]} is an option of pi-mcp and a parameter of this tool`);
  }
  assert.equal(server.seen("tools/call").length, 0);
  for (const line of ["--timeout 9000 s.run timeout=5", "s.run --timeout 9000 timeout=5", "s.run -- --timeout 5"])
    assert.equal((await call(line)).stdout, '{"timeout":5}\n', line);
  assert.equal((await call('s.run --args {"line":"a"}')).stdout, '{"line":"a"}\n');
});

test("--help with a value is the tool's, and a parameter behind one dash is not taken for a value", async (t) => {
  const { call } = await caller(t);
  assert.equal((await call("s.run --help topic")).stdout, '{"help":"topic"}\n');
  holds((await call("s.run -timeout 3")).stderr, "Write --timeout for the flag");
});

test("a note on escapes stays out of the output, and JSON has the characters", async (t) => {
  const { call } = await caller(t);
  const { stdout, stderr } = await call("s.raw");
  assert.equal(stdout, "a\\u0000b\n");
  holds(stderr, "Control characters");
  assert.deepEqual(JSON.parse((await call("s.raw --output json")).stdout), say("a\0b"));
});
