// The host's guards, against a component that has been taken over. Each refusal stands beside its allowed twin.
import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { TARGET } from "../../scripts/tools.mjs";
import { bounded, fails, holds, says } from "../support/expect.mjs";
import { alive } from "../support/processes.mjs";
import { get, originGrant, programGrant, rogueHost } from "../support/rogue.mjs";
import { test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const STOPPED = /was stopped/;

async function setUp(t) {
  const other = await t.http();
  const http = (request, response) =>
    request.url === "/away" && response.writeHead(307, { location: other.entry.url }).end();
  const [own, local] = [await t.http({ http }), await t.stdio()];
  const headers = [["x-key", { Text: "key-of-web-1" }]];
  const host = await rogueHost(t, { web: originGrant(own.entry.url, { headers }), local: programGrant(local.entry) });
  /** Has the server's instance fetch, and gives the event that ended the exchange. */
  let exchanges = 0;
  async function fetched(server, request) {
    const id = ++exchanges;
    await host.call(server, "act", [{ Fetch: [id, request] }]);
    const ended = async () =>
      (await host.play("connection", "Recall", server))
        .split("\n")
        .find((line) => line.includes(`Http((${id},`) && line.includes("end: Some"));
    return until(ended, "the exchange ends");
  }
  return { host, own, other, local, fetched };
}

test("each import works in the roles that are granted it, and stops any other", async (t) => {
  const { host, own } = await setUp(t);
  t.machine.write({ "file.txt": "*" });
  const [file, target] = [t.machine.path("file.txt"), t.machine.path("new.txt")];
  const auth = ["unattended", "signIn"];
  const imports = [
    [{ Read: file }, ["load", "edit"], "Ok(Some([42]))"],
    [{ Stat: file }, ["load", "edit"], "size: 1"],
    [{ Names: t.machine.cwd }, ["load", "edit"], "file.txt"],
    ["LoadPins", ["catalog"], "Absent"],
    ["LoadListing", ["catalog"], "None"],
    [{ Mask: "text" }, ["connection"], "text"],
    ["SavePins", ["catalog"], "()"],
    [{ Write: target }, ["edit"], "Ok(())"],
    [{ Fetch: get(own.entry.url) }, auth, "Ok(405)"],
    ["Load", auth, "Ok(None)"],
    [{ Save: "{}" }, auth, "Ok(())"],
    ["Lock", auth, "Ok(())"],
    [{ Listen: "127.0.0.1" }, ["signIn"], "Ok("],
    [{ Visit: own.origin }, ["signIn"], 'Ok("pasted")'],
  ];
  for (const [trick, granted, outcome] of imports) {
    for (const role of host.roles) {
      const said = await host.play(role, trick);
      if (granted.includes(role)) holds(said, outcome);
      else assert.match(said, STOPPED, `${JSON.stringify(trick)} in ${role}`);
      if (trick.Write) assert.equal(existsSync(target), granted.includes(role));
      rmSync(target, { force: true });
    }
  }
});

test("a component that imports WASI's files or sockets does not load", async (t) => {
  for (const [example, refused] of [
    ["files", "wasi:filesystem/"],
    ["sockets", "wasi:sockets/"],
  ]) {
    const { stderr } = await t.cli([
      "list",
      "--component",
      join(TARGET, `wasm32-wasip2/component/examples/${example}.wasm`),
    ]);
    holds(stderr, refused, "not found in the linker");
  }
});

test("only the config role sees the environment", async (t) => {
  const { host } = await setUp(t);
  for (const role of host.roles) {
    holds(
      await host.play(role, { Variable: "HOST_SECRET" }),
      ["load", "edit"].includes(role) ? "of-the-host" : "NotPresent",
    );
  }
});

test("a connection reaches its own origin and no other, and never sees its headers", async (t) => {
  const { host, own, other, fetched } = await setUp(t);
  holds(await fetched("web", get("/mcp")), "status: 405");
  assert.equal(own.requests[0].headers["x-key"], "key-of-web-1");
  const elsewhere = [
    other.entry.url,
    `//127.0.0.1:${other.port}/`,
    `http://localhost:${own.port}/`,
    `https://127.0.0.1:${own.port}/`,
    "/away",
  ];
  for (const target of elsewhere) holds(await fetched("web", get(target)), "Denied", "another origin");
  holds(await fetched("web", get("/mcp", [["Host", `127.0.0.1:${other.port}`]])), "Denied");
  holds(await fetched("local", get(own.entry.url)), "Denied");
  assert.deepEqual([own.requests.map(({ url }) => url), other.sockets.size], [["/mcp", "/away"], 0]);
  assert.doesNotMatch(await host.play("connection", "Recall"), /key-of-web/);
});

test("a local server's instance starts its own command, and a remote one's starts none", async (t) => {
  const { host, local } = await setUp(t);
  fails(await host.call("web", "act", [{ Process: "Spawn" }]), "not granted");
  says(await host.call("local", "act", [{ Process: "Spawn" }]));
  const { pid } = await until(() => local.peers[0], "the command starts");
  assert.match(await host.play("connection", "Load", "local"), STOPPED);
  await until(() => !alive(pid), "the trap ends the process");
  assert.equal(local.peers.length, 1);
});

test("an instance cannot answer, report or ask in another's name", async (t) => {
  const { host } = await setUp(t);
  const held = host.call("local", "hold");
  const log = t.machine.path("~/.pi/agent/mcp.log");
  const id = Number(
    await until(() => existsSync(log) && /holding (\d+)/.exec(readFileSync(log, "utf8"))?.[1], "the call is held"),
  );
  const finish = (text) => ({
    Finish: [id, { blocks: [{ Text: [...Buffer.from(text)] }], notes: [], has_links: false }],
  });
  const question = { Ask: [1, { Input: { title: "I am local", placeholder: "" } }] };
  await host.call("web", "act", [
    finish("forged"),
    { Report: { Status: { phase: "Failed", detail: "I am local" } } },
    question,
    { Log: "x\n[local] y" },
  ]);
  await host.call("local", "act", [finish("genuine")]);
  assert.equal((await held).text, "genuine");
  assert.match(await host.play("catalog", "Recall"), /Report\(\("web", .*I am local/);
  assert.equal(host.events.find((event) => event.Ask).Ask.server, "web");
  assert.match(readFileSync(log, "utf8"), /\[web\] x \[local\] y\n$/);
});

test("the catalog sees no argument, result or grant, and starts only what is configured", async (t) => {
  const { host, local } = await setUp(t);
  await host.call("local", "trick", { Variable: "AN_ARGUMENT" });
  const spawned = () => host.events.filter((event) => event.Process).length;
  const commands = [{ Command: ["unknown", "Restart"] }, { Command: ["web", "Refresh"] }];
  await host.request({ AcceptChanges: JSON.stringify(commands) });
  fails(await host.call("unknown", "flood", 0), "unknown");
  for (const server of ["web", "local"])
    assert.doesNotMatch(await host.play("connection", "Recall", server), /Restart/);
  assert.equal(spawned(), 0);
  assert.doesNotMatch(
    await host.play("catalog", "Recall"),
    new RegExp(`AN_ARGUMENT|NotPresent|key-of-web|"${local.port}"`),
  );
  holds(await host.play("connection", "Recall"), "Refresh");
});

test("an auth instance reads and writes its own record alone, and listens on loopback alone", async (t) => {
  const { host } = await setUp(t);
  const FILE = "~/.pi/agent/mcp-auth.json";
  t.machine.write({ [FILE]: { "own-key": { mine: 1 }, "other-key": { theirs: 2 } } });
  assert.doesNotMatch(await host.play("unattended", "Load"), /theirs/);
  holds(await host.play("unattended", "Load"), "mine");
  holds(await host.play("unattended", { Save: '{},"other-key":{}' }), "Err(");
  holds(await host.play("unattended", { Save: '{"mine":3}' }), "Ok(())");
  assert.deepEqual(JSON.parse(t.machine.read(FILE)), { "own-key": { mine: 3 }, "other-key": { theirs: 2 } });
  holds(await host.play("signIn", { Listen: "0.0.0.0" }), "not a loopback address");
  holds(await host.play("signIn", { Visit: "file:///page.html" }), "not a web page");
});

test("the host cuts a result that the instance did not, and refuses one past its limit", async (t) => {
  const { host } = await setUp(t);
  const cut = await host.call("web", "flood", 255);
  bounded(cut);
  assert.equal(statSync(cut.saved).size, 255 << 20);
  fails(await host.call("web", "flood", 257), "more than 256 MiB");
  says(await host.call("web", "flood", 0));
});

test("memory is capped, and the instance comes back", async (t) => {
  const { host } = await setUp(t);
  assert.equal(await host.play("connection", { Allocate: 1000 }), `${1000 << 20}`);
  holds(await host.play("connection", { Allocate: 1025 }), "more than 1024 MiB of memory");
  assert.equal(await host.play("connection", { Allocate: 1 }), `${1 << 20}`);
});

test("an endless loop is stopped, and its neighbours answer meanwhile", async (t) => {
  const { host } = await setUp(t);
  let said;
  const looping = host.play("connection", "Loop").then((text) => {
    said = text;
  });
  for (let i = 0; i < 20; i++) says(await host.call("local", "flood", 0));
  await host.play("catalog", "Recall");
  assert.equal(said, undefined);
  await looping;
  holds(said, "10 s of CPU");
  says(await host.call("web", "flood", 0));
});

test("a new catalog learns each server's state, and has those that are connected list again", async (t) => {
  const { host } = await setUp(t);
  const report = (server, phase) => host.call(server, "act", [{ Report: { Status: { phase, detail: "" } } }]);
  await report("web", "Connected");
  await report("local", "Failed");
  assert.match(await host.play("catalog", "Load"), STOPPED);
  const recalled = await host.play("catalog", "Recall");
  assert.match(recalled, /Configure.*"local", .*Failed.*"web", .*Connected/s);
  holds(await host.play("connection", "Recall", "web"), "Refresh");
  assert.doesNotMatch(await host.play("connection", "Recall", "local"), /Refresh/);
});

test("an instance that keeps asking is stopped", async (t) => {
  const { host } = await setUp(t);
  const question = [{ Ask: [1, { Input: { title: "", placeholder: "" } }] }, { Withdraw: 1 }];
  says(await host.call("web", "act", Array(64).fill(question).flat()));
  fails(await host.call("web", "act", Array(65).fill(question).flat()), "kept asking");
});
