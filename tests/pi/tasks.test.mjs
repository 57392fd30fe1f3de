// Calls that run as tasks: in the form of revision 2025-11-25, and in that of the extension.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { FASTMCP_RELEASES, fastmcp } from "../fastmcp/install.mjs";
import { fails, holds, says } from "../support/expect.mjs";
import { say } from "../support/mcp.mjs";
import { reference } from "../support/servers.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const obliging = ({ method, options }) =>
  method === "confirm" ? { confirmed: true } : { value: options?.[0] ?? "sencha" };
const progressOf = (pi) =>
  pi.events.flatMap((event) => event.partialResult?.content.map(({ text }) => text) ?? []).join("\n");

for (const shared of [false, true]) {
  test(`everything's research outlasts the timeout, shows its status and asks (shared: ${shared})`, async (t) => {
    const servers = { s: { ...reference("everything"), timeout: 2, startupTimeout: 30, shared } };
    const pi = await t.pi({ servers, answer: obliging });
    await pi.tool("mcp__s__simulate_research_query");
    const result = await pi.call("mcp__s__simulate_research_query", { topic: "python", ambiguous: true });
    says(result, "Research Report: python (programming)");
    holds(progressOf(pi), "Gathering sources");
  });
}

for (const release of FASTMCP_RELEASES) {
  test(`FastMCP ${release} runs tasks, which ask, fail and are cancelled`, async (t) => {
    const pi = await t.pi({
      servers: { s: { ...fastmcp(release), timeout: 2, startupTimeout: 60 } },
      answer: obliging,
    });
    await pi.tool("mcp__s__steep", 60_000);
    says(await pi.call("mcp__s__steep", { seconds: 3 }), "steeped for 3", "as a task: True");
    says(await pi.call("mcp__s__order"), "one sencha");
    holds(pi.shown(), "Which tea?");
    fails(await pi.call("mcp__s__spill"), "the pot broke");

    const call = pi.call("mcp__s__simmer", { path: t.machine.path("pot") });
    await until(() => existsSync(t.machine.path("pot")), "the task starts");
    await pi.rpc({ type: "abort" });
    assert((await call).isError);
    await until(() => t.machine.read("pot") === "stopped", "the task is cancelled");
  });

  test(`FastMCP ${release} makes no optional task under "tasks": false`, async (t) => {
    const host = await t.host({ s: { ...fastmcp(release), tasks: false } });
    says(await host.call("s", "steep", { seconds: 0 }), "as a task: False");
  });
}

/** A server of revision 2025-11-25 whose tool `job` makes the task `t1`, which `describe` describes. */
const jobs = (describe, more) => ({
  capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } },
  tools: {
    job: { execution: { taskSupport: "optional" }, run: () => ({ task: { taskId: "t1", status: "working" } }) },
  },
  on: {
    "tasks/get": async (...request) => ({ taskId: "t1", pollInterval: 50, ...(await describe(...request)) }),
    "tasks/result": () => say("the report"),
    "tasks/cancel": () => ({}),
    ...more,
  },
});

test("a task is picked up in a new process, and its call is not sent again", async (t) => {
  const server = await t.stdio(
    jobs((_params, peer) => {
      if (server.peers.length > 1) return { status: "completed" };
      process.kill(peer.pid, "SIGKILL");
      return new Promise(() => {});
    }),
  );
  says(await (await t.host({ s: server.entry })).call("s", "job"), "the report");
  assert.equal(server.seen("tools/call").length, 1);
});

test("a task is picked up in a new HTTP session, and its call is not sent again", async (t) => {
  const server = await t.http(
    jobs(() => {
      if (server.seen("initialize").length > 1) return { status: "completed" };
      server.sessions.clear();
      return { status: "working" };
    }),
  );
  says(await (await t.host({ s: server.entry })).call("s", "job"), "the report");
  assert.equal(server.seen("tools/call").length, 1);
});

test("a task that its server has forgotten has an unknown outcome", async (t) => {
  const server = await t.stdio(jobs(() => Promise.reject({ code: -32602, message: "Task not found" })));
  fails(await (await t.host({ s: server.entry })).call("s", "job"), "Task not found", "The outcome is unknown");
  assert.equal(server.seen("tools/call").length, 1);
});

test("a task that ends without a result gives its status message", async (t) => {
  const noResult = { "tasks/result": () => Promise.reject({ message: "no result stored" }) };
  const failed = await t.stdio(jobs(() => ({ status: "failed", statusMessage: "disk full" }), noResult));
  const cancelled = await t.stdio(jobs(() => ({ status: "cancelled", statusMessage: "by the admin" })));
  const host = await t.host({ failed: failed.entry, cancelled: cancelled.entry });
  fails(await host.call("failed", "job"), "the task failed: disk full");
  fails(await host.call("cancelled", "job"), "the server cancelled the task: by the admin");
  assert.deepEqual([failed.seen("tasks/cancel"), cancelled.seen("tasks/cancel")], [[], []]);
});

test("a server that was asked for a task may answer at once", async (t) => {
  const server = await t.stdio({ ...jobs(), tools: { job: { execution: { taskSupport: "required" } } } });
  says(await (await t.host({ s: server.entry })).call("s", "job"), "ran job");
  assert(server.seen("tools/call")[0].params.task);
});

test("Ctrl-C cancels the task of pi-mcp call", async (t) => {
  const server = await t.stdio(jobs(() => ({ status: "working" })));
  t.machine.write({ [FLAT_FILE]: { s: server.entry } });
  const running = t.cli(["call", "s.job"]);
  await until(() => server.seen("tasks/get").length > 0, "the task is polled");
  running.child.kill("SIGINT");
  assert.equal((await running).status, 130);
  await until(() => server.seen("tasks/cancel").length === 1, "the task is cancelled");
});

test("a task is cancelled whose ID arrives after its call was", async (t) => {
  const { promise: late, resolve: answer } = Promise.withResolvers();
  const server = await t.stdio({
    ...jobs(),
    tools: { job: { execution: { taskSupport: "optional" }, run: () => late } },
  });
  const pi = await t.pi({ servers: { s: server.entry } });
  await pi.tool("mcp__s__job");
  const call = pi.call("mcp__s__job");
  await until(() => server.seen("tools/call").length > 0, "the call arrives");
  await pi.rpc({ type: "abort" });
  assert((await call).isError);
  answer({ task: { taskId: "t1", status: "working" } });
  await until(() => server.seen("tasks/cancel")[0]?.params.taskId === "t1", "the task is cancelled");
});

test("a timeout given with the call ends a task that makes no progress", async (t) => {
  const server = await t.stdio(jobs(() => ({ status: "working" })));
  t.machine.write({ [FLAT_FILE]: { s: server.entry } });
  assert.equal((await t.cli(["call", "--timeout", "300", "s.job"])).status, 5);
  await until(() => server.seen("tasks/cancel").length === 1, "the task is cancelled");
});

test("under the extension a question is put once, though later snapshots still list it", async (t) => {
  const inputRequests = { place: { method: "roots/list", params: {} } };
  const big = "x".repeat(200_000);
  const server = await t.http({
    stateless: true,
    tools: { job: { run: () => ({ resultType: "task", taskId: "t/ü", status: "working" }) } },
    on: {
      "tasks/get": () =>
        server.seen("tasks/get").length < 4
          ? { status: "input_required", inputRequests }
          : { status: "completed", result: say(big) },
      "tasks/update": () => ({}),
    },
  });
  const host = await t.host({ s: { ...server.entry, protocol: "2026-07-28" } });
  assert.equal((await host.call("s", "job", {}, true)).whole.content[0].text, big);
  const [update, ...others] = server.requests.filter(({ message }) => message?.method === "tasks/update");
  assert.deepEqual(others, []);
  assert.equal(update.message.params.inputResponses.place.roots.length, 1);
  assert.equal(update.headers["mcp-name"], `=?base64?${Buffer.from("t/ü").toString("base64")}?=`);
});
