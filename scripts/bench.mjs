// Usage: bench [starts|calls|routes|search|cli|confinement|components|sharing|soak]... [--runs N]. Prints the tables of docs/performance.md. Linux only.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { installPackages, ROOT, stop } from "./tools.mjs";

const PARTS = ["starts", "calls", "routes", "search", "cli", "confinement", "components", "sharing", "soak"];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { runs: { type: "string", default: "7" } },
});
if (positionals.some((part) => !PARTS.includes(part))) stop(`the benchmark has these parts: ${PARTS.join(", ")}`);

installPackages();
installPackages(join(ROOT, "tests/bench"), "--legacy-peer-deps");
await import("./build.mjs");
for (const part of positionals.length > 0 ? positionals : PARTS) {
  await (await import(`../tests/bench/${part}.mjs`)).default(Number(values.runs));
}
// The scripted servers are still listening.
process.exit();
