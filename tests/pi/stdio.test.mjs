// Local servers: framing, revisions, crashes and processes.
import assert from "node:assert/strict";
import { bounded, echoes, fails, says } from "../support/expect.mjs";
import { echo, SILENT, say, silently } from "../support/mcp.mjs";
import { alive } from "../support/processes.mjs";
import { test } from "../support/test.mjs";
import { sleep, until } from "../support/waiting.mjs";

/** A server and its child both ignore EOF and signals. */
const noOrphans = (end) => async (t) => {
  const helper = await t.stdio({ start: (peer) => peer.tell("stubborn") });
  function run(_args, peer) {
    peer.tell("stubborn");
    peer.tell("helper", String(helper.port));
    return say("started");
  }
  const server = await t.stdio({ tools: { start: { run } } });
  const pi = await t.ready(server);
  says(await pi.call("mcp__s__start"), "started");
  await until(() => helper.peers.length, "the helper starts");
  await sleep(300);
  await end(pi);
  await until(
    () => ![...server.peers, ...helper.peers].some(({ pid }) => alive(pid)),
    "the server and its child are gone",
    8000,
  );
};

test("log lines on stdout are skipped", async (t) => {
  await echoes(await t.ready(await t.stdio({ frame: (json) => `Server v1.2 ready\n\n{"level":"info"}\n${json}\n` })));
});

test("a BOM and CRLF are accepted", async (t) => {
  await echoes(await t.ready(await t.stdio({ frame: (json) => `\ufeff${json}\r\n` })));
});

test("a flood on stderr does not block the server", async (t) => {
  await echoes(await t.ready(await t.stdio({ start: (peer) => peer.tell("stderr", "x".repeat(3_000_000)) })));
});

test("a character split over two writes survives", async (t) => {
  async function run(_args, peer, { id }) {
    const bytes = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", id, result: say("a日本b") })}\n`);
    const cut = bytes.indexOf("日") + 1;
    peer.tell("stdout", bytes.subarray(0, cut));
    await sleep(100);
    peer.tell("stdout", bytes.subarray(cut));
    return SILENT;
  }
  says(await (await t.ready(await t.stdio({ tools: { split: { run } } }))).call("mcp__s__split"), "a日本b");
});

test("a 20 MB message is delivered, cut to size", async (t) => {
  const pi = await t.ready(
    await t.stdio({ tools: { echo, big: { run: () => say(`first ${"word ".repeat(4_000_000)}`) } } }),
  );
  const result = await pi.call("mcp__s__big");
  says(result, "first word");
  bounded(result);
  await echoes(pi);
});

test("a number id answered as a string is matched", async (t) => {
  await echoes(await t.ready(await t.stdio({ frame: (json) => `${json.replace(/"id":(\d+)/, '"id":"$1"')}\n` })));
});

test("a server that exits unless it is first initialized works", async (t) => {
  await echoes(
    await t.ready(await t.stdio({ on: { "server/discover": silently((_params, peer) => peer.tell("exit", 1)) } })),
  );
});

test("a server of revision 2024-11-05 works", async (t) => {
  await echoes(await t.ready(await t.stdio({ version: "2024-11-05" })));
});

test("a server of revision 2026-07-28 alone works", async (t) => {
  const modern = (answer) => async (params, _peer, _request, usual) => {
    if (params._meta?.["io.modelcontextprotocol/protocolVersion"] !== "2026-07-28")
      throw { code: -32602, message: "no protocol version" };
    return { resultType: "complete", ttlMs: 0, cacheScope: "private", ...(answer ?? (await usual())) };
  };
  const on = {
    initialize() {
      throw {
        code: -32022,
        message: "Unsupported protocol version",
        data: { supported: ["2026-07-28"], requested: "2025-11-25" },
      };
    },
    "server/discover": modern({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }),
    "tools/list": modern(),
    "tools/call": modern(),
  };
  await echoes(await t.ready(await t.stdio({ on })));
});

test("the server's own requests are answered", async (t) => {
  const run = async (_args, peer, { id }) =>
    say(JSON.stringify([(await peer.ask("ping", {}, id)).result, (await peer.ask("no/such", {})).error?.code]));
  says(await (await t.ready(await t.stdio({ tools: { ask: { run } } }))).call("mcp__s__ask"), "[{},-32601]");
});

test("calls run at once and each gets its own answer", async (t) => {
  const held = [];
  const run = ({ text }) =>
    new Promise((done) => held.push(() => done(say(`<${text}>`))) === 20 && held.reverse().map((answer) => answer()));
  const pi = await t.ready(await t.stdio({ tools: { echo: { ...echo, run } } }));
  const { results } = await pi.prompt(
    "go",
    Array.from({ length: 20 }, (_, i) => ["mcp__s__echo", { text: `${i}` }]),
  );
  assert.equal(results.length, 20);
  for (const [i, result] of results.entries()) says(result, `<${i}>`);
});

test("a crash fails the call at once with its cause, is not replayed, and the next call works", async (t) => {
  const run = silently((_args, peer) => {
    peer.tell("stderr", "panic: disk is full\n");
    peer.tell("exit", 3);
  });
  const server = await t.stdio({ tools: { echo, write: { run } } });
  const pi = await t.ready(server);
  const result = await pi.call("mcp__s__write");
  fails(result, "status 3", "disk is full", "outcome is unknown");
  await echoes(pi);
  assert.equal(server.seen("tools/call").filter(({ params }) => params.name === "write").length, 1);
});

test("a missing command is named and the other servers work", async (t) => {
  const pi = await t.pi({ servers: { gone: { command: "no-such-program" }, s: (await t.stdio()).entry } });
  await pi.tool("mcp__s__echo");
  await echoes(pi);
  await pi.command("/mcp");
  assert.match(pi.shown(), /no-such-program/);
});

test("an abort returns at once and the server is told", async (t) => {
  const server = await t.stdio({ tools: { echo, hang: { run: () => SILENT } } });
  const pi = await t.ready(server);
  const call = pi.call("mcp__s__hang");
  const { id } = await until(() => server.seen("tools/call")[0], "the call arrives");
  await pi.rpc({ type: "abort" });
  assert((await call).isError);
  await until(
    () => server.seen("notifications/cancelled").some(({ params }) => params.requestId === id),
    "the cancellation arrives",
    3000,
  );
  await echoes(pi);
});

test("progress holds off the timeout, silence does not", async (t) => {
  async function run(_args, peer, { params }) {
    for (let progress = 1; progress <= 10; progress++) {
      peer.notify("notifications/progress", { progressToken: params._meta?.progressToken, progress, total: 10 });
      await sleep(500);
    }
    return say("finished");
  }
  const pi = await t.ready(await t.stdio({ tools: { slow: { run }, hang: { run: () => SILENT } } }), {
    entry: { timeout: 3 },
  });
  says(await pi.call("mcp__s__slow"), "finished");
  fails(await pi.call("mcp__s__hang"), "no answer within 3 s");
});

test(
  "no process outlives pi's exit",
  noOrphans((pi) => pi.stop()),
);

test(
  "no process outlives pi being killed",
  noOrphans((pi) => pi.kill("SIGKILL")),
);
