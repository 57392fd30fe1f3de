// Each kind of server through each interface, with a small call, a long argument and a long result.
import assert from "node:assert/strict";
import { join } from "node:path";
import { ROOT } from "../../scripts/tools.mjs";
import { runCli } from "../support/cli.mjs";
import { NOTES } from "../support/components.mjs";
import { says } from "../support/expect.mjs";
import { scratch } from "../support/machine.mjs";
import { startPi } from "../support/pi.mjs";
import { node } from "../support/servers.mjs";
import { buildNotes } from "./example.mjs";
import { Table } from "./table.mjs";

const SERVER = join(import.meta.dirname, "server.mjs");
/** About the most that one word of a command line may hold. */
const TEXT = `A "line" of prose, with an é.\n`.repeat(3500);

const SCRIPTED = { small: ["echo", { text: "x" }], "100 KB in": ["echo", { text: TEXT }], "1 MB out": ["prose", {}] };
const KINDS = {
  Plain: { entry: node(SERVER) },
  Strict: { entry: { ...node(SERVER), sandbox: { read: [ROOT] } } },
  Shared: { entry: { ...node(SERVER), shared: true } },
  Task: { entry: node(SERVER, "tasks") },
  "500 tools": { entry: node(SERVER, "crowded") },
  Component: {
    entry: { command: NOTES },
    prepare: (pi) => pi.call("mcp__s__remember", { title: "long", text: TEXT.repeat(10) }),
    calls: {
      small: ["remember", { title: "short", text: "x" }],
      "100 KB in": ["remember", { title: "short", text: TEXT }],
      "1 MB out": ["recall", { words: "long" }],
    },
  },
};

/** Each gives the milliseconds of one call. */
function interfaces(pi, machine) {
  async function inPi(name, input) {
    const result = await pi.call(name, input);
    says(result);
    return result.ms;
  }
  return {
    native: (tool, args) => inPi(`mcp__s__${tool}`, args),
    proxy: (tool, args) => inPi("mcporter", { action: "call", selector: `s.${tool}`, args }),
    script: (tool, args) => inPi("codemode", { code: `await tools.mcp__s__${tool}(${JSON.stringify(args)})` }),
    async CLI(tool, args) {
      const start = performance.now();
      const { status, stderr, stdout } = await runCli(machine, ["call", `s.${tool}`, "--args", JSON.stringify(args)]);
      assert(status === 0 && stdout, stderr);
      return performance.now() - start;
    },
  };
}

export default async function (runs) {
  buildNotes();
  const table = new Table();
  for (const [kind, { entry, prepare, calls = SCRIPTED }] of Object.entries(KINDS)) {
    const machine = scratch();
    // The second server has the proxy declared.
    const servers = { s: { ...entry, exposure: "native" }, other: { ...node(SERVER), exposure: "index" } };
    machine.write({ "~/.pi/mcp.json": servers });
    await runCli(machine, ["list"]);
    const pi = await startPi(machine, { args: ["--no-session", "--tools", "codemode,mcporter,mcp__*"] });
    await prepare?.(pi);
    for (const [size, call] of Object.entries(calls)) {
      for (const [column, time] of Object.entries(interfaces(pi, machine))) {
        await time(...call);
        for (let count = 0; count < runs; count++) table.add(column, { [`${kind}, ${size}`]: await time(...call) });
      }
    }
    await pi.stop();
    await runCli(machine, ["stop", "--all"]);
    machine.remove();
  }
  table.print(["native", "proxy", "script", "CLI"]);
}
