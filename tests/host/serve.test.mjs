// `pi-mcp serve`, for the official client and for one of the stateless revision.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { HOST } from "../support/cli.mjs";
import { prober } from "../support/confinement.mjs";
import { bounded, fails, holds, says } from "../support/expect.mjs";
import { echo, object, SILENT, say, string } from "../support/mcp.mjs";
import { alive } from "../support/processes.mjs";
import { reference } from "../support/servers.mjs";
import { connect, serve, serveHttp, serveStateless } from "../support/serving.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const FORM = { message: "Your name?", requestedSchema: object({ name: string }) };
const asks = { run: async (_args, peer) => say(JSON.stringify(await peer.ask("elicitation/create", FORM))) };
const accept = (content) => ({ action: "accept", content });

/** Configures a scripted server as `s`. */
async function configured(t, spec, entry) {
  const server = await t.stdio(spec);
  t.machine.write({ [FLAT_FILE]: { s: { ...server.entry, ...entry } } });
  return server;
}

test("native tools get their server's name, the rest the proxy, and hidden ones no route", async (t) => {
  const [a, b] = [await t.stdio({ tools: { echo, wipe: {} } }), await t.stdio({ tools: { echo, wipe: {} } })];
  const blockedTools = ["wipe"];
  t.machine.write({
    [FLAT_FILE]: { a: { ...a.entry, blockedTools }, b: { ...b.entry, blockedTools, exposure: "index" } },
  });
  const client = await serve(t);
  assert.deepEqual((await client.toolNames()).sort(), ["a__echo", "mcporter"]);
  says(await client.call("a__echo", { text: "one" }), "echo: one");
  says(await client.call("mcporter", { action: "search", query: "repeat" }), "b.echo");
  says(await client.call("mcporter", { action: "call", selector: "b.echo", args: { text: "two" } }), "echo: two");
  await assert.rejects(client.call("a__wipe"), /Unknown tool/);
  fails(await client.call("mcporter", { action: "call", selector: "b.wipe" }));
  await assert.rejects((await serve(t, ["a"])).call("wipe"), { code: -32602 });
  assert.deepEqual(
    [a, b].map((server) => server.seen("tools/call").map(({ params }) => params.name)),
    [["echo"], ["echo"]],
  );
});

test("two servers' prompts and resources stay apart", async (t) => {
  t.machine.write({ [FLAT_FILE]: { a: reference("everything"), b: reference("everything") } });
  const client = await serve(t);
  const prompt = await client.getPrompt({ name: "b__args-prompt", arguments: { city: "Oslo" } });
  holds(prompt.messages[0].content.text, "Oslo");
  const uris = (await client.listResources()).resources.map(({ uri }) => uri);
  assert.equal(new Set(uris).size, uris.length);
  const [first, second] = await Promise.all([uris[0], `mcp://b/${uris[0]}`].map((uri) => client.readResource({ uri })));
  assert(uris.includes(`mcp://b/${uris[0]}`));
  assert.equal(second.contents[0].text, first.contents[0].text);
});

test("progress, cancellation and a changed list pass through", async (t) => {
  function wait(_args, peer, { params }) {
    peer.notify("notifications/progress", { progressToken: params._meta.progressToken, progress: 1, message: "Half" });
    return SILENT;
  }
  const server = await configured(t, { tools: { wait: { run: wait } } });
  const client = await serve(t, ["s"]);
  assert.deepEqual(await client.toolNames(), ["wait"]);
  const stop = new AbortController();
  const onprogress = ({ message }) => stop.abort(message);
  await assert.rejects(client.call("wait", {}, { signal: stop.signal, onprogress }), /Half/);
  const [cancellation] = await until(
    () => server.seen("notifications/cancelled")[0] && server.seen("notifications/cancelled"),
    "it",
  );
  assert.equal(cancellation.params.requestId, server.seen("tools/call")[0].id);

  server.tools.added = {};
  server.peers[0].notify("notifications/tools/list_changed");
  await until(() => client.received.some(({ method }) => method === "notifications/tools/list_changed"), "the notice");
  assert.deepEqual((await client.toolNames()).sort(), ["added", "wait"]);
  await client.close();
  await until(() => !alive(server.peers[0].pid), "the server's end");
});

test("a server's question reaches a client that can answer, and is declined for one that cannot", async (t) => {
  await configured(t, { tools: { asks } });
  const answer = ({ params }) => accept({ name: `Ada, for "${params.message}"` });
  says(await (await serve(t, ["s"], { answer })).call("asks"), "Ada", "Your name?");
  says(await (await serve(t, ["s"])).call("asks"), '"action":"decline"');
});

test("a stateless client answers a stateful server, whose call runs once", async (t) => {
  const server = await configured(t, { tools: { asks } });
  const request = serveStateless(t, ["s"], { elicitation: {} });
  const { inputRequests, requestState } = (await request("tools/call", { name: "asks" })).result;
  const [[key, question]] = Object.entries(inputRequests);
  assert.deepEqual(question, { method: "elicitation/create", params: FORM });
  const retry = { name: "asks", requestState, inputResponses: { [key]: accept({ name: "Ada" }) } };
  holds((await request("tools/call", retry)).result.content[0].text, "Ada");
  assert.equal((await request("tools/call", retry)).error.code, -32602);
  assert.equal(server.seen("tools/call").length, 1);
});

test("a question on access goes as an elicitation, and without one the refusal names its rule", async (t) => {
  t.machine.write({ "~/.ssh/id_test": "the key", [FLAT_FILE]: { s: prober() } });
  const line = { line: "cat ~/.ssh/id_test" };
  const refused = (await (await serve(t, ["s"])).call("sh", line)).text;
  holds(refused, "failed", '"read"', ".ssh");
  assert.doesNotMatch(refused, /the key/);
  const choosing = (answer) => serve(t, ["s"], { answer: () => accept({ answer }) });
  assert.doesNotMatch((await (await choosing("Deny")).call("sh", line)).text, /the key/);
  says(await (await choosing("Allow for this session")).call("sh", line), "the key");
});

test("a large result is cut and saved whole", async (t) => {
  const text = "a line of a long result\n".repeat(10_000);
  await configured(t, { tools: { large: { run: () => ({ ...say(text), structuredContent: { text } }) } } });
  const result = await (await serve(t, ["s"])).call("large");
  bounded(result);
  assert.equal(result.structuredContent, undefined);
  holds(readFileSync(result.text.match(/\/\S*pi-mcp-output-[\w./-]*\w/)[0], "utf8"), text);
});

test("a pinned server's changed tool is neither listed nor called", async (t) => {
  const server = await configured(t, { tools: { a: {}, b: {} } }, { pin: true });
  const first = await serve(t, ["s"]);
  says(await first.call("a"));
  await first.close();
  server.tools.a = { description: "Changed" };
  const client = await serve(t, ["s"]);
  assert.deepEqual(await client.toolNames(), ["b"]);
  await assert.rejects(client.call("a"), /changes s/);
  assert.equal(server.seen("tools/call").length, 1);
});

test("a command needs no entry, and gets credentials only when asked", async (t) => {
  const server = await t.stdio();
  const env = { SERVICE_TOKEN: "a-secret-value" };
  for (const options of [[], ["--inherit-env", "SERVICE_TOKEN"]]) {
    const client = await serve(t, [...options, "--", server.entry.command, ...server.entry.args], { env });
    says(await client.call("echo", { text: "hi" }), "echo: hi");
  }
  assert.deepEqual(
    server.peers.map((peer) => peer.env.SERVICE_TOKEN),
    [undefined, env.SERVICE_TOKEN],
  );
});

test("it never starts itself, directly or through a script", async (t) => {
  const { entry } = await t.stdio();
  t.machine.write({
    "~/.mcporter/mcporter.json": { mcpServers: {}, imports: ["cursor"] },
    "~/.cursor/mcp.json": {
      mcpServers: {
        bridge: { command: HOST, args: ["serve"] },
        wrapped: { command: HOST, args: ["serve", "--sandbox", "--", entry.command, ...entry.args] },
        scripted: { command: "sh", args: [t.machine.path("~/bridge.sh")] },
      },
    },
    "~/bridge.sh": `exec '${HOST}' serve`,
  });
  const client = await serve(t);
  const use = (selector) => client.call("mcporter", { action: "call", selector, args: { text: "hi" } });
  says(await use("wrapped.echo"), "echo: hi");
  fails(await use("scripted.echo"), "was started by pi-mcp serve");
  const { stdout } = await t.cli(["list", "--cached"]);
  assert.doesNotMatch(stdout, /^\W*bridge/m);
  assert.match(stdout, /^wrapped.*strict/m);
});

test("requests that are piped in are answered, and a broken server is named", async (t) => {
  t.machine.write({ [FLAT_FILE]: { s: (await t.stdio()).entry, broken: { command: "no-such-program" } } });
  const input = ["initialize", "tools/list"].map((method, id) => `${JSON.stringify({ jsonrpc: "2.0", id, method })}\n`);
  const { status, stdout, stderr } = await t.cli(["serve"], { input: input.join("") });
  assert.equal(status, 0);
  holds(stdout, "serverInfo", "s__echo");
  holds(stderr, "broken", "no-such-program");
  assert.equal((await t.cli(["serve", "s", "--sandbox"])).status, 2);
});

test("over HTTP it wants the token, and a Host and an Origin on loopback", async (t) => {
  await configured(t, { tools: { asks } });
  const url = await serveHttp(t, ["s"], { PI_MCP_TOKEN: "chosen" });
  const authorization = "Bearer chosen";
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { authorization } } });
  says(await (await connect(t, transport, () => accept({ name: "Ada" }))).call("asks"), "Ada");
  const status = (headers) =>
    new Promise((resolve) =>
      httpRequest(url, { method: "POST", headers }, (response) => resolve(response.resume().statusCode)).end(
        JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params: {} }),
      ),
    );
  for (const [headers, expected] of [
    [{ authorization, origin: "http://localhost:3000" }, 200],
    [{}, 401],
    [{ authorization: "Bearer chose" }, 401],
    [{ authorization, origin: "https://page.example" }, 403],
    [{ authorization, origin: "null" }, 403],
    [{ authorization, host: "page.example" }, 403],
  ])
    assert.equal(await status(headers), expected, JSON.stringify(headers));
});
