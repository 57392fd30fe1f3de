// The command line beside MCPorter's, from a warm cache.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../../scripts/tools.mjs";
import { HOST } from "../support/cli.mjs";
import { scratch } from "../support/machine.mjs";
import { node, reference } from "../support/servers.mjs";
import { catalogServers, query } from "./catalog.mjs";
import { Table } from "./table.mjs";

export const PROGRAMS = {
  mcporter: [process.execPath, join(import.meta.dirname, "node_modules/mcporter/dist/cli.js")],
  ours: [HOST],
  "ours through npm's bin": [process.execPath, join(ROOT, "dist/pi/command.js")],
};

export default async function (runs) {
  const [table, one, many] = [new Table(), scratch(), scratch()];
  const local = {
    light: node(join(import.meta.dirname, "server.mjs")),
    all: reference("everything"),
    memory: reference("memory"),
  };
  one.write({ "~/.mcporter/mcporter.json": { mcpServers: local, imports: [] } });
  many.write({ "~/.mcporter/mcporter.json": { mcpServers: await catalogServers(85), imports: [] } });
  const commands = [
    ["list, server-everything", one, ["list", "all"]],
    ["call, a minimal server", one, ["call", "light.echo", "text=hi"]],
    ["call, server-memory", one, ["call", "memory.read_graph"]],
    ["call, server-everything", one, ["call", "all.echo", "message=hi"]],
    ["search, 765 tools", many, ["search", query()], "ours"],
    ["describe, 765 tools", many, ["describe", "server42"], "ours"],
  ];
  for (let run = 0; run <= 3 * runs; run++) {
    for (const [title, { cwd, env }, args, only = ""] of commands) {
      for (const [column, [program, ...first]] of Object.entries(PROGRAMS).filter(([name]) => name.startsWith(only))) {
        const start = performance.now();
        await promisify(execFile)(program, [...first, ...args], { cwd, env });
        if (run > 0) table.add(column, { [`${title} (ms)`]: performance.now() - start });
      }
    }
  }
  table.print(Object.keys(PROGRAMS), ["mcporter"]);
  for (const machine of [one, many]) machine.remove();
}
