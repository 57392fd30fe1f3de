// The `pi-mcp` command.
import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT, TARGET } from "../../scripts/tools.mjs";
import { HOST } from "../support/cli.mjs";
import { holds } from "../support/expect.mjs";
import { mirror, object, SILENT, say, string } from "../support/mcp.mjs";
import { protectedServer } from "../support/oauth.mjs";
import { alive } from "../support/processes.mjs";
import { FLAT_FILE, PI_FILE, test } from "../support/test.mjs";
import { sleep, until } from "../support/waiting.mjs";

const tools = {
  create: {
    description: "Create an issue",
    inputSchema: object({ title: string, n: { type: "integer" } }, ["title"]),
    run: mirror,
  },
  big: { run: () => say("line\n".repeat(50_000)) },
  refuse: { run: () => ({ ...say("no such row"), isError: true }) },
  hang: { run: () => SILENT },
};

async function configured(t, spec) {
  const server = await t.stdio({ tools, ...spec });
  t.machine.write({ [FLAT_FILE]: { s: server.entry } });
  return server;
}

async function output(t, ...args) {
  const { status, stdout, stderr } = await t.cli(args);
  assert.equal(status, 0, stderr + stdout);
  return stdout;
}

test("list, search and describe answer from the cache once it is warm", async (t) => {
  const server = await configured(t);
  assert.match(await output(t, "list"), /^s +connected +4 tools/);
  holds(await output(t, "list", "s", "--schema"), "s.create(title: string, n?: integer)", '"required"');
  assert.match(await output(t, "search", "new", "ticket"), /^s\.create — Create an issue/);
  assert.deepEqual(JSON.parse(await output(t, "describe", "s.create", "--json")).inputSchema.required, ["title"]);
  assert.equal(server.peers.length, 1);
});

test("call takes each of MCPorter's argument forms", async (t) => {
  await configured(t);
  t.machine.write({ "title.txt": "007" });
  const forms = [
    ["s.create", "title=007", "n=2"],
    ["s.create", "title:007", "--n", "2"],
    ["s.create", "title=@title.txt", "n=2"],
    ["s.create", "007", "2"],
    ["s.create", "--args", '{"title":"007","n":2}'],
    ["s.create", "--json", '{"title":"007","n":2}'],
    ['s.create(title: "007", n: 2)'],
  ];
  for (const form of forms) assert.equal(await output(t, "call", ...form), '{"title":"007","n":2}\n', form.join(" "));
  assert.deepEqual(JSON.parse(await output(t, "call", "s.create", "a", "--output", "raw")), say('{"title":"a"}'));
});

test("output for a pipe is whole and has no colour", async (t) => {
  await configured(t);
  assert.equal(await output(t, "call", "s.big"), "line\n".repeat(50_000));
  assert(!(await output(t, "doctor")).includes("\u001b"));
});

test("each kind of failure has its exit status", async (t) => {
  const { entry } = await t.stdio({ tools });
  t.machine.write({
    [FLAT_FILE]: { s: entry, gone: { command: "no-such-program" }, locked: (await protectedServer(t)).entry },
  });
  const failures = [
    [["s.refuse"], 1, "no such row"],
    [["s.craete"], 2, "s.create"],
    [["s.create", "a", "1", "extra"], 2, "too many"],
    [["s.create", "--verbose", "a"], 2, "no parameter verbose"],
    [["locked.echo"], 3, "pi-mcp auth locked"],
    [["gone.echo"], 4, "no-such-program"],
    [["s.hang", "--timeout", "200"], 5, "0.2 s"],
  ];
  for (const [args, expected, said] of failures) {
    const { status, stdout, stderr } = await t.cli(["call", ...args]);
    assert.equal(status, expected, stderr);
    holds(stdout + stderr, said);
  }
});

test("a server that is not configured is called by its command or its URL", async (t) => {
  const [{ entry }, web] = [await t.stdio(), await t.http()];
  assert.equal(
    await output(t, "call", "--stdio", [entry.command, ...entry.args].join(" "), "echo", "text=a"),
    "echo: a\n",
  );
  assert.equal(await output(t, "call", `${web.entry.url}.echo`, "text=b"), "echo: b\n");
});

test("resources are listed and read", async (t) => {
  const on = {
    "resources/list": () => ({ resources: [{ uri: "doc://guide", name: "guide" }] }),
    "resources/read": ({ uri }) => ({ contents: [{ uri, text: "the guide" }] }),
  };
  await configured(t, { capabilities: { tools: {}, resources: {} }, on });
  assert.equal(await output(t, "resource", "s"), "doc://guide  guide\n");
  assert.equal(await output(t, "resource", "s", "doc://guide"), "the guide\n");
});

test("import keeps credentials out of the config", async (t) => {
  const remote = { url: "https://a.example/mcp", auth: { CLIENT_ID: "a", CLIENT_SECRET: "s3cr3tvalue99" } };
  const local = { command: "y", env: { MY_API_KEY: "abcd1234efgh5678" } };
  t.machine.write({ "~/.cursor/mcp.json": { mcpServers: { remote, local } } });
  await output(t, "import", "cursor");
  assert.doesNotMatch(t.machine.read(FLAT_FILE), /s3cr3tvalue99|abcd1234efgh5678/);
  holds(t.machine.read("~/.pi/mcp-secrets.json"), "s3cr3tvalue99", "abcd1234efgh5678");
});

test("add, import and remove keep the file's comments and placeholders", async (t) => {
  const text = '{\n  // mine\n  "old": { "command": "x", "args": ["${HOME}"] }\n}\n';
  t.machine.write({ [FLAT_FILE]: text, "~/.cursor/mcp.json": { mcpServers: { theirs: { command: "y" } } } });
  await output(t, "add", "new", "--env", "KEY=${TOKEN}", "--", "npx", "-y", "server");
  await output(t, "import", "cursor");
  holds(t.machine.read(FLAT_FILE), "// mine", "${HOME}", '"KEY": "${TOKEN}"', '"theirs"');
  await output(t, "remove", "new");
  await output(t, "remove", "theirs");
  assert.equal(t.machine.read(FLAT_FILE), text);
});

test("doctor names files, shadows and fixes, and its trace masks secrets", async (t) => {
  const server = await t.stdio({ start: (peer) => peer.tell("stderr", `key ${peer.env.API_KEY}\n`) });
  const entry = { ...server.entry, env: { API_KEY: "secret-4711" } };
  t.machine.write({
    [PI_FILE]: { mcpServers: { s: entry } },
    [FLAT_FILE]: { s: entry, gone: { command: "no-such-program" } },
  });
  const { status, stdout, stderr } = await t.cli(["doctor", "--trace"]);
  assert.equal(status, 1);
  holds(stdout, PI_FILE, `shadows the entry in ${FLAT_FILE}`, "install it or give its full path");
  holds(stderr, '"method":"initialize"', "key ***");
  assert(!(stdout + stderr).includes("secret-4711"));
});

test("a project's servers wait for trust", async (t) => {
  const server = await t.stdio();
  t.machine.write({ ".mcp.json": { mcpServers: { p: server.entry } } });
  holds((await t.cli(["call", "p.echo"])).stderr, "pi-mcp trust");
  assert.deepEqual([(await t.cli(["trust"])).status, server.peers.length], [1, 0]);
  await output(t, "trust", "--yes");
  assert.equal(await output(t, "call", "p.echo", "a"), "echo: a\n");
});

test("auth signs in and logout signs out", async (t) => {
  const server = await protectedServer(t);
  t.machine.write({
    [FLAT_FILE]: { s: server.entry },
    browser: `#!/bin/sh\n"${process.execPath}" -e "fetch(process.argv[1])" "$1"`,
  });
  chmodSync(t.machine.path("browser"), 0o700);
  holds((await t.cli(["auth", "s"], { env: { BROWSER: t.machine.path("browser") } })).stdout, "Signed in");
  assert.equal(await output(t, "call", "s.echo", "a"), "echo: a\n");
  await output(t, "logout", "s");
  assert.equal((await t.cli(["call", "s.echo"])).status, 3);
});

test("an interrupt ends the server", async (t) => {
  const server = await configured(t, { start: (peer) => peer.tell("stubborn") });
  const running = t.cli(["call", "s.hang"]);
  await until(() => server.seen("tools/call").length, "the call arrives");
  running.child.kill("SIGINT");
  assert.deepEqual([(await running).status, alive(server.peers[0].pid)], [130, false]);
});

test("completions name the commands", async (t) => {
  for (const shell of ["bash", "zsh", "fish"]) holds(await output(t, "completions", shell), "describe");
});

test("the example embeds the host in another program", async (t) => {
  const server = await t.stdio();
  t.machine.write({ [FLAT_FILE]: { s: server.entry } });
  const args = [join(ROOT, "dist/bridge.wasm"), "s", "echo", '{"text":"hi"}'];
  const { stdout } = await promisify(execFile)(join(TARGET, "release/examples/embed"), args, {
    cwd: t.machine.cwd,
    env: t.machine.env,
  });
  holds(stdout, "echo: hi");
});

test("edits at the same time are all kept", async (t) => {
  const names = [..."abcdefgh"];
  await Promise.all(names.map((name) => output(t, "add", name, "--", "x")));
  assert.deepEqual(Object.keys(JSON.parse(t.machine.read(FLAT_FILE))).sort(), names);
});

test("output that cannot be written is a failure", (t) => {
  const { status, stderr } = spawnSync("sh", ["-c", '"$0" list > /dev/full', HOST], {
    env: t.machine.env,
    encoding: "utf8",
  });
  assert.equal(status, 1);
  holds(stderr, "cannot write the output");
});

test("a broken file is mentioned by a call that succeeds", async (t) => {
  await configured(t);
  t.machine.write({ [PI_FILE]: "{ oops" });
  const { status, stderr } = await t.cli(["call", "s.create", "a"]);
  assert.deepEqual([status, stderr.split(":1:")[0]], [0, `pi-mcp: ${PI_FILE}`]);
});

test("pi-mcp-adapter's files are read in its order, after the user's others", async (t) => {
  const of = (command, ...names) => ({ mcpServers: Object.fromEntries(names.map((name) => [name, { command }])) });
  t.machine.write({
    "~/.pi/mcp.json": { a: { command: "flat" } },
    "~/.agents/mcp/mcp.json": of("nested", "a", "b"),
    "~/.agents/mcp.json": of("agents", "a", "b", "c"),
    "~/.config/mcp/mcp.json": of("config", "a", "b", "c", "d"),
  });
  const { servers } = JSON.parse((await t.cli(["list", "--cached", "--json"])).stdout);
  assert.deepEqual(
    servers.map(({ target }) => target),
    ["flat", "nested", "agents", "config"],
  );
});

test("doctor waits for a server that is slow to start", async (t) => {
  const server = await t.stdio({ start: () => sleep(13_000) });
  t.machine.write({ [FLAT_FILE]: { s: server.entry } });
  holds(await output(t, "doctor"), "connected");
});
