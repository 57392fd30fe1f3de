// The MCP clients that are compared, and running pi with each in turn.
import { join } from "node:path";
import { scratch } from "../support/machine.mjs";
import { startPi } from "../support/pi.mjs";
import { sleep } from "../support/waiting.mjs";

const here = (path) => join(import.meta.dirname, path);
const withEach = (servers, more) =>
  Object.fromEntries(Object.entries(servers).map(([name, entry]) => [name, { ...more, ...entry }]));
const piFile = (servers, native) => ({
  "~/.pi/agent/mcp.json": { mcpServers: withEach(servers, native && { exposure: "direct" }) },
});
const bare = { load: ["--no-mcp", "-e", here("bare.mjs")], files: (servers) => ({ "bare.json": servers }) };

/** `files` configures the servers, as native tools or by the client's default. */
export const CLIENTS = {
  none: { load: ["--no-mcp"], files: () => ({}) },
  bare,
  // The bare client with a process between it and the server, which is the least that a host can cost.
  relayed: {
    ...bare,
    files: ({ pipe, web }) =>
      bare.files({ web, pipe: { command: "sh", args: ["-c", 'cat | "$@" | cat', "sh", pipe.command, ...pipe.args] } }),
  },
  builtin: { load: [], files: piFile },
  adapter: {
    load: ["-e", here("node_modules/pi-mcp-adapter")],
    files: (servers, native) => ({
      "~/.pi/agent/mcp-adapter.json": {
        settings: { toolPrefix: "mcp" },
        mcpServers: withEach(servers, native && { directTools: true, lifecycle: "eager" }),
      },
    }),
    tool: (server, tool) => `mcp__${server}_${tool}`,
  },
  ours: { files: piFile },
};

export const toolName = (client, server, tool) => CLIENTS[client].tool?.(server, tool) ?? `mcp__${server}__${tool}`;

/** Starts pi with each client in turn. Unless `cold`, a first round that is not counted fills the caches. */
export async function compare(table, runs, names, { servers, native, cold, options, warm, measure }) {
  const machines = {};
  for (let run = cold ? 1 : 0; run <= runs; run++) {
    for (const name of names) {
      const { load, files } = CLIENTS[name];
      const tool = (server, tool) => toolName(name, server, tool);
      if (cold) machines[name]?.remove();
      if (cold || run === 0) machines[name] = scratch();
      machines[name].write(files(servers(machines[name]), native));
      await sleep(500);
      const pi = await startPi(machines[name], { load, ...options });
      if (run > 0) table.add(name, await measure(pi, { name, tool }));
      else {
        await pi.prompt("hello");
        await warm?.(pi, { name, tool });
        await sleep(name === "none" ? 0 : 8000);
      }
      await pi.stop();
    }
  }
  for (const machine of Object.values(machines)) machine.remove();
}
