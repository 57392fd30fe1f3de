// Command lines and outputs that scripts written for MCPorter rely on.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { holds, PNG } from "../support/expect.mjs";
import { echo, mirror, object, say, string } from "../support/mcp.mjs";
import { protectedServer } from "../support/oauth.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";

const tools = {
  run: { inputSchema: object({ server: string, tool: string, any: {}, n: { type: "integer" } }), run: mirror },
  give: { inputSchema: object({ result: { type: "object" } }), run: ({ result }) => result },
};

async function shell(t, more) {
  const server = await t.http({ tools });
  t.machine.write({ [FLAT_FILE]: { s: server.entry, ...more } });
  return { server, run: (line, ...words) => t.cli([...line.split(" "), ...words]) };
}

test("a tool is named in each of MCPorter's ways", async (t) => {
  const { server, run } = await shell(t);
  const lines = [
    "call s run n=1",
    "call --server s --tool run n=1",
    "call --tool run n=1 --server s",
    "call --server s run n=1",
    "call s --tool run n=1",
    "call run --server s n=1",
    "call s run(n:1)",
    "s.run n=1",
    "--trace s.run n=1 --no-oauth",
    "s.run(n:1)",
    `${server.entry.url}.run n=1`,
    `call ${server.entry.url} run n=1`,
    `call --server ${server.entry.url} --tool run n=1`,
  ];
  for (const line of lines) {
    const { stdout, stderr } = await run(line);
    assert.equal(stdout, '{"n":1}\n', `${line}: ${stderr}`);
  }
  holds((await run(server.entry.url)).stdout, "s.run(");
});

test("once the tool is named, --server and --tool are its parameters", async (t) => {
  const { run } = await shell(t);
  for (const start of ["call s.run", "call s run", "call --server s --tool run"])
    assert.equal((await run(`${start} --server a --tool b`)).stdout, '{"server":"a","tool":"b"}\n', start);
});

test("a server's only tool needs no name, and a misspelt name calls nothing", async (t) => {
  const [only, namesake] = [await t.http(), await t.http({ tools: { fetch: echo } })];
  const { run } = await shell(t, { only: only.entry, fetch: namesake.entry });
  assert.equal((await run("call only text=a")).stdout, "echo: a\n");
  assert.equal((await run("call fetch a")).stdout, "echo: a\n");
  assert.equal((await run("call fetch fetch a")).stdout, "echo: a\n");
  assert.equal((await run("call only ecko")).status, 2);
  assert.equal(only.seen("tools/call").length, 1);
  holds((await run("call s n=1")).stderr, "name a tool of s");
});

test("--raw-strings and --no-coerce keep as text what the schema leaves open", async (t) => {
  const { run } = await shell(t);
  const sent = async (line) => JSON.parse((await run(`s.run n=1 ${line}`)).stdout);
  assert.deepEqual(await sent("any=12"), { n: 1, any: 12 });
  assert.deepEqual(await sent("any=12 --raw-strings"), { n: 1, any: "12" });
  assert.deepEqual(await sent("any=true --raw-strings"), { n: 1, any: true });
  assert.deepEqual(await sent("any=true --no-coerce"), { n: 1, any: "true" });
});

test("--output json gives the structured content, else the texts that are JSON, else the result", async (t) => {
  const { run } = await shell(t);
  const texts = (...all) => ({ content: all.map((text) => ({ type: "text", text })) });
  const shapes = [
    [{ ...say("x"), structuredContent: { a: 1 } }, { a: 1 }],
    [{ ...say("x"), structuredContent: { data: [1] } }, [1]],
    [texts("Found:", '{"a":1}'), { a: 1 }],
    [texts('{"a":1}', '{"a":2}'), [{ a: 1 }, { a: 2 }]],
    [say("plain"), say("plain")],
  ];
  for (const [result, printed] of shapes)
    assert.deepEqual(
      JSON.parse((await run("s.give --output json", `result=${JSON.stringify(result)}`)).stdout),
      printed,
    );
});

test("--save-images writes each image, and overwrites none", async (t) => {
  const { run } = await shell(t);
  const svg = Buffer.from("<svg/>").toString("base64");
  const content = [
    { type: "image", mimeType: "image/png", data: PNG },
    { type: "image", mimeType: "image/svg+xml", data: svg },
  ];
  for (const _round of [1, 2])
    holds((await run("s.give --save-images out/shots", `result=${JSON.stringify({ content })}`)).stderr, "Saved");
  const saved = readdirSync(t.machine.path("out/shots")).sort();
  assert.deepEqual(
    saved.map((name) => [name.split(".")[1], readFileSync(t.machine.path(`out/shots/${name}`), "base64")]),
    [
      ["png", PNG],
      ["png", PNG],
      ["svg", svg],
      ["svg", svg],
    ],
  );
});

test("every error is JSON under --json, with its exit status", async (t) => {
  const locked = (await protectedServer(t)).entry;
  const { run } = await shell(t, { locked, gone: { command: "no-such-program" } });
  const failures = [
    ["list --no-such-option", 2],
    ["no-such-command", 2],
    ["call", 2],
    ["s.nothing", 2],
    ["s.run n=x", 2],
    ["list nobody", 2],
    ["describe nobody.x", 2],
    ["resource nobody", 2],
    ["resource s", 2],
    ["auth nobody", 2],
    ["auth gone", 2],
    ["logout nobody", 2],
    ["remove nobody", 2],
    ["import nobody", 2],
    ["add s -- x", 2],
    ["add bad --exposure loud -- x", 2],
    ["changes nobody", 2],
    ["doctor nobody", 2],
    ["revoke nobody", 2],
    ["stop nobody", 2],
    ["secret nobody", 2],
    ["list locked", 3],
    ["locked.echo", 3],
    ["describe locked", 3],
    ["resource locked", 3],
    ["list gone", 4],
    ["call gone x", 4],
    ["resource gone", 4],
  ];
  const wrong = [];
  for (const [line, expected] of failures) {
    const { status, stdout } = await run(`--json ${line}`);
    const printed = JSON.parse(stdout);
    if (status !== expected || printed.status !== expected || !printed.error) wrong.push([line, status, printed]);
  }
  assert.deepEqual(wrong, []);
  const { server, tool, issue } = JSON.parse((await run("s.run n=x --output json")).stdout);
  assert.deepEqual([server, tool, issue.kind], ["s", "run", "other"]);
});
