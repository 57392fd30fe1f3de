// Search, and the work before each prompt, as the shim sees them.
import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { runCli } from "../support/cli.mjs";
import { startHost } from "../support/host.mjs";
import { scratch } from "../support/machine.mjs";
import { catalogServers, query } from "./catalog.mjs";
import { Table } from "./table.mjs";

async function ms(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** It is the one record in the cache that has one line. */
function removeIndex(machine) {
  for (const name of readdirSync(machine.path("~/.pi/mcp-cache")).map((name) => `~/.pi/mcp-cache/${name}`))
    if (!machine.read(name).includes("\n")) rmSync(machine.path(name));
}

export default async function (runs) {
  const [table, sizes] = [new Table(), { "765 tools": 85, "7,650 tools": 850 }];
  for (const [column, count] of Object.entries(sizes)) {
    const machine = scratch();
    machine.write({
      "~/.mcporter/mcporter.json": { mcpServers: await catalogServers(count), imports: [] },
      "~/.pi/agent/mcporter.json": { version: 1, defaultExposure: "match" },
    });
    assert.equal((await runCli(machine, ["list"])).status, 0);
    for (let run = 0; run < 2 * runs; run++) {
      const isStored = run % 2 === 1;
      if (!isStored) removeIndex(machine);
      const host = await startHost(machine);
      const search = async () =>
        assert.match(
          (
            await host.request({
              CallBuiltin: {
                tool: "Proxy",
                input_json: JSON.stringify({ action: "search", query: query() }),
                whole: false,
                inactive: [],
              },
            })
          ).Output.content[0].text,
          /best first/,
        );
      async function prompt() {
        await host.request({ Policy: host.context });
        await host.request({
          Brief: { prompt: `${query()}, then ${query()}`, proxy_active: true, namespaces_listed: false },
        });
      }
      table.add(column, { [`First search, which ${isStored ? "loads" : "builds"} the index (ms)`]: await ms(search) });
      for (let i = 0; i < 50; i++)
        table.add(column, {
          "Search for 20 hits (ms)": await ms(search),
          "Policy and match before a prompt (ms)": await ms(prompt),
        });
      await host.stop();
    }
    machine.remove();
  }
  table.print(Object.keys(sizes));
}
