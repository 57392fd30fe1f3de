// What a client adds to pi's start, memory and context.
import assert from "node:assert/strict";
import { says } from "../support/expect.mjs";
import { megabytes, tree } from "../support/processes.mjs";
import { reference } from "../support/servers.mjs";
import { sleep } from "../support/waiting.mjs";
import { catalogServers } from "./catalog.mjs";
import { compare } from "./clients.mjs";
import { Table } from "./table.mjs";

const six = ({ cwd }) =>
  Object.fromEntries(
    [1, 2].flatMap((n) => [
      [`all${n}`, reference("everything")],
      [`files${n}`, reference("filesystem", cwd)],
      [`memory${n}`, reference("memory")],
    ]),
  );

/** What a scratch home needs in order to reach the registry. */
const downloading = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => /^(NODE_EXTRA_CA_CERTS|(HTTPS?|NO)_PROXY)$/i.test(name)),
);

const NPX = {
  servers: () =>
    Object.fromEntries(
      [1, 2, 3].map((n) => [`memory${n}`, { command: "npx", args: ["-y", "@modelcontextprotocol/server-memory"] }]),
    ),
  native: true,
  options: { env: downloading },
  warm: (pi, { name, tool }) => name === "none" || pi.tool(tool("memory3", "read_graph"), 120_000),
  async measure(pi, { name, tool }) {
    const calls =
      name === "none" ? [["bash", { command: ":" }]] : [1, 2, 3].map((n) => [tool(`memory${n}`, "read_graph")]);
    const { results, requests } = await pi.prompt("go", calls);
    for (const result of results) says(result);
    // By then any check of the packages is over.
    await sleep(10_000);
    return {
      "First results of 3 npx servers (ms)": requests.at(-1).at - pi.startedAt,
      "Memory, 3 npx servers in use (MB)": megabytes(tree(pi.pid)),
    };
  },
};

export default async function (runs) {
  const [table, many, tenfold] = [new Table(), await catalogServers(85), await catalogServers(850)];
  const scenarios = {
    "6 servers as native tools": { servers: six, native: true },
    "6 servers as native tools, no cache": { servers: six, native: true, cold: true },
    "6 servers": { servers: six },
    "85 servers, 765 tools": { servers: () => many },
    "850 servers, 7,650 tools": { servers: () => tenfold, clients: ["none", "ours"] },
  };
  for (const [title, { clients = ["none", "builtin", "adapter", "ours"], ...scenario }] of Object.entries(scenarios)) {
    async function measure(pi, { name }) {
      const { requests, tools } = await pi.prompt("hello");
      const [{ at, ...request }] = requests;
      const start = { [`First model request, ${title} (ms)`]: at - pi.startedAt };
      if (scenario.native) {
        assert(
          name === "none" || tools.some((tool) => /^mcp__memory2_+read_graph$/.test(tool.name)),
          `${name} declared no tools`,
        );
        return start;
      }
      await sleep(4000);
      return {
        ...start,
        [`Memory, ${title} (MB)`]: megabytes(tree(pi.pid)),
        [`Context, ${title} (bytes)`]: JSON.stringify(request).length,
      };
    }
    await compare(table, runs, clients, { ...scenario, measure });
  }
  await compare(table, runs, ["none", "builtin", "adapter", "ours"], NPX);
  table.print(["builtin", "adapter", "ours"], ["builtin", "adapter"]);
}
