// A test with a scratch machine. Whatever it starts through its argument is ended afterwards.
import { existsSync } from "node:fs";
import { test as nodeTest } from "node:test";
import { runCli } from "./cli.mjs";
import { startHost } from "./host.mjs";
import { scratch } from "./machine.mjs";
import { startPi } from "./pi.mjs";
import { httpServer, stdioServer } from "./servers.mjs";

export const PI_FILE = "~/.pi/agent/mcp.json";
export const FLAT_FILE = "~/.pi/mcp.json";

/** The contents of a file in pi's format, whose servers have native tools. */
export const direct = (servers) => ({
  mcpServers: Object.fromEntries(
    Object.entries(servers).map(([name, entry]) => [name, { exposure: "direct", ...entry }]),
  ),
});

/** A pi extension with this body, as a file. */
export const extension = (body) => ({ "~/.pi/agent/extensions/test.js": `export default (pi) => { ${body} }` });

function toolbox(after) {
  const machine = scratch();
  after(machine.remove);
  after(() => existsSync(machine.path("~/.pi/mcp-shared")) && runCli(machine, ["stop", "--all"]));
  async function kept(starting) {
    const started = await starting;
    after(started.stop ?? started.close);
    return started;
  }
  const t = {
    machine,
    after,
    stdio: (spec) => kept(stdioServer(spec)),
    http: (spec) => kept(httpServer(spec)),
    cli: (args, options) => runCli(machine, args, options),
    /** `servers` go into pi's own file. */
    pi({ servers, files, args = [], session, ...options } = {}) {
      machine.write({ ...(servers && { [PI_FILE]: direct(servers) }), ...files });
      return kept(startPi(machine, { args: session ? args : ["--no-session", ...args], ...options }));
    },
    /** `servers` go into the flat file. */
    host(servers, options) {
      machine.write(servers && { [FLAT_FILE]: servers });
      return kept(startHost(machine, options));
    },
    /** pi with one server, named `s`, once the model is offered `tool`. */
    async ready(server, { tool = Object.keys(server.tools)[0], entry, ...options } = {}) {
      const pi = await t.pi({ servers: { s: { ...server.entry, ...entry } }, ...options });
      await pi.tool(`mcp__s__${tool}`);
      return pi;
    },
  };
  return t;
}

export function test(name, body, options) {
  nodeTest(name, { timeout: 180_000, ...options }, (context) => {
    const cleanups = [];
    context.after(async () => {
      for (const cleanup of cleanups.reverse()) await cleanup();
    });
    return body(toolbox((cleanup) => cleanups.push(cleanup)));
  });
}
