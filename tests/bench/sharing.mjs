// Shared servers beside the other clients of pi, and kept-alive calls and `serve` beside MCPorter's.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { says } from "../support/expect.mjs";
import { scratch } from "../support/machine.mjs";
import { startPi } from "../support/pi.mjs";
import { megabytes, tree } from "../support/processes.mjs";
import { node, reference } from "../support/servers.mjs";
import { onLines, sleep } from "../support/waiting.mjs";
import { PROGRAMS } from "./cli.mjs";
import { CLIENTS, toolName } from "./clients.mjs";
import { median, Table } from "./table.mjs";

const PIS = 8;
/** Until V8 has collected it, the garbage of eight pis varies by more than the servers take. */
const SETTLING_MS = 30_000;
const LIGHT = node(join(import.meta.dirname, "server.mjs"));
const STOP = { mcporter: ["daemon", "stop"], ours: ["stop", "--all"] };

const command = ({ cwd, env }, name, args) =>
  promisify(execFile)(PROGRAMS[name][0], [...PROGRAMS[name].slice(1), ...args], { cwd, env });

/** Of eight pis that have each used three servers, and of all that runs for them. */
async function memory(name) {
  const machine = scratch();
  const more = name === "ours" && { shared: true };
  const servers = {
    all: { ...reference("everything"), ...more },
    files: { ...reference("filesystem", machine.cwd), ...more },
    memory: { ...reference("memory"), ...more },
  };
  const uses = [
    ["all", "echo", { message: "hi" }],
    ["files", "list_allowed_directories"],
    ["memory", "read_graph"],
  ];
  machine.write(CLIENTS[name].files(servers, true));
  const pis = [];
  while (pis.length < PIS) {
    const pi = await startPi(machine, { load: CLIENTS[name].load });
    pis.push(pi);
    for (const [server, tool, input = {}] of uses) {
      if (name === "none") {
        says(await pi.call("bash", { command: "echo hi" }));
        continue;
      }
      await pi.tool(toolName(name, server, tool));
      says(await pi.call(toolName(name, server, tool), input));
    }
  }
  await sleep(SETTLING_MS);
  // A holder is the child of the pi that started it, while that runs.
  const figure = megabytes(pis.flatMap((pi) => tree(pi.pid)));
  await Promise.all(pis.map((pi) => pi.stop()));
  await command(machine, "ours", STOP.ours);
  machine.remove();
  return figure;
}

/** The median round trips to an MCP server on stdio. */
async function roundTrips({ cwd, env }, [program, ...args], name) {
  const child = spawn(program, args, { cwd, env, stdio: ["pipe", "pipe", "inherit"] });
  let answer;
  let id = 0;
  onLines(child.stdout, (line) =>
    line.includes('"result"') || line.includes('"error"') ? answer(JSON.parse(line)) : 0,
  );
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  async function request(method, params) {
    const start = performance.now();
    const { result } = await new Promise((resolve) => {
      answer = resolve;
      send({ id: ++id, method, params });
    });
    assert(result && !result.isError, `${program} failed ${method}`);
    return performance.now() - start;
  }
  await request("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "b", version: "1" },
  });
  send({ method: "notifications/initialized" });
  await request("tools/list", {});
  async function typical(count, tool, text) {
    const times = [];
    while (times.length < count) times.push(await request("tools/call", { name: name(tool), arguments: { text } }));
    return median(times);
  }
  const figures = {
    "Added by `serve` to a small call (µs)": 1000 * (await typical(500, "echo", "hi")),
    "Added by `serve` to a 1 MB argument (ms)": await typical(15, "echo", "x".repeat(1 << 20)),
    "Added by `serve` to a 3 MB image (ms)": await typical(7, "image"),
  };
  child.kill();
  await once(child, "exit");
  return figures;
}

async function commands(runs) {
  const table = new Table();
  const machine = scratch();
  const light = { ...LIGHT, lifecycle: "keep-alive" };
  machine.write({ "~/.mcporter/mcporter.json": { mcpServers: { light }, imports: [] } });
  for (let run = 0; run <= 3 * runs; run++) {
    for (const name of Object.keys(PROGRAMS)) {
      const start = performance.now();
      await command(machine, name, ["call", "light.echo", "text=hi"]);
      if (run > 0) table.add(name, { "A call of a kept-alive server (ms)": performance.now() - start });
    }
  }
  for (let run = 0; run < runs; run++) {
    table.add("none", await roundTrips(machine, [LIGHT.command, ...LIGHT.args], String));
    table.add("mcporter", await roundTrips(machine, [...PROGRAMS.mcporter, "serve"], (tool) => `light__${tool}`));
    table.add("ours", await roundTrips(machine, [...PROGRAMS.ours, "serve", "light"], String));
  }
  for (const [name, args] of Object.entries(STOP)) await command(machine, name, args);
  machine.remove();
  table.print(Object.keys(PROGRAMS), ["mcporter"]);
}

export default async function (runs) {
  await commands(runs);
  const table = new Table();
  for (let run = 0; run < Math.ceil(runs / 3); run++) {
    for (const name of ["none", "builtin", "adapter", "ours"])
      table.add(name, { [`Memory, ${PIS} pis with 3 servers (MB)`]: await memory(name) });
  }
  table.print(["builtin", "adapter", "ours"], ["builtin", "adapter"]);
}
