// The example component beside the same server in Node, both at the strict level, from the host without pi.
import { join } from "node:path";
import { ROOT } from "../../scripts/tools.mjs";
import { NOTES } from "../support/components.mjs";
import { says } from "../support/expect.mjs";
import { startHost } from "../support/host.mjs";
import { scratch } from "../support/machine.mjs";
import { megabytes, tree } from "../support/processes.mjs";
import { node } from "../support/servers.mjs";
import { sleep } from "../support/waiting.mjs";
import { buildNotes } from "./example.mjs";
import { median, Table } from "./table.mjs";

const ENTRIES = {
  node: { ...node(join(import.meta.dirname, "notes.mjs")), sandbox: { read: [ROOT] } },
  ours: { command: NOTES },
};

async function timed(work) {
  const start = performance.now();
  says(await work());
  return performance.now() - start;
}

async function typical(count, work) {
  const times = [];
  while (times.length < count) times.push(await timed(() => work(times.length)));
  return median(times);
}

async function session(machine) {
  const host = await startHost(machine);
  const remember = (title, text) => host.call("s", "remember", { title, text });
  const memory = async (field) => {
    await sleep(300);
    return megabytes(tree(host.pid), field);
  };
  const before = [await memory(), await memory("Pss")];
  const figures = {
    "Start, to the first result (ms)": await timed(() => remember("first", "text")),
    "Memory (MB)": (await memory()) - before[0],
    "Memory, with mapped code (MB)": (await memory("Pss")) - before[1],
    "Saving a note (µs)": 1000 * (await typical(200, (index) => remember(`note ${index}`, "text"))),
    "Searching 200 notes (ms)": await typical(15, () => host.call("s", "recall", { words: "first" })),
    "Saving 1 MB (ms)": await typical(15, () => remember("large", "x".repeat(1 << 20))),
    "Reading 1 MB (ms)": await typical(15, () => host.call("s", "recall", { words: "large" })),
  };
  says(await host.call("s", "forget", { title: "large" }));
  await host.stop();
  return figures;
}

export default async function (runs) {
  buildNotes();
  const table = new Table();
  for (const [name, entry] of Object.entries(ENTRIES)) {
    const machine = scratch();
    machine.write({ "~/.pi/mcp.json": { s: { ...entry, exposure: "index" } } });
    const first = await startHost(machine);
    table.add(name, { "The very first start (ms)": await timed(() => first.call("s", "recall")) });
    await first.stop();
    for (let count = 0; count < runs; count++) table.add(name, await session(machine));
    machine.remove();
  }
  table.print(Object.keys(ENTRIES), ["node"]);
}
