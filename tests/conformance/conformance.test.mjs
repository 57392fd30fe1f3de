// The protocol's own conformance suite, against the real host and component.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "../../scripts/tools.mjs";
import { serveHttp } from "../support/serving.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";
import { subject } from "./subject.mjs";

const SUITE = join(ROOT, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const CLIENT = join(import.meta.dirname, "client");
const RUNS = [
  ["--requirements", "2025-11-25"],
  ["--requirements", "2026-07-28"],
  ["--scenario", "auth/2025-03-26-oauth-metadata-backcompat"],
  ["--scenario", "auth/2025-03-26-oauth-endpoint-fallback"],
  ["--scenario", "auth/client-credentials-jwt"],
  ["--scenario", "auth/client-credentials-basic"],
];

async function passes(t, args) {
  const { promise, resolve } = Promise.withResolvers();
  const options = { cwd: t.machine.cwd, maxBuffer: 1 << 28 };
  execFile(process.execPath, [SUITE, ...args], options, (...ended) => resolve(ended));
  const [error, stdout, stderr] = await promise;
  assert.equal(error?.code, undefined, (stderr + stdout).slice(-6000));
}

for (const run of RUNS) {
  test(`conformance: ${run[1]}`, (t) => passes(t, ["client", "--command", CLIENT, "--timeout", "90000", ...run]));
}

for (const [client, server] of [
  ["2025-11-25", "2025-11-25"],
  ["2025-11-25", "2026-07-28"],
  ["2026-07-28", "2026-07-28"],
]) {
  test(`conformance of serve: a client of ${client} and a server of ${server}`, async (t) => {
    t.machine.write({ [FLAT_FILE]: { s: (await t.stdio(subject(server))).entry } });
    await passes(t, ["server", "--url", await serveHttp(t, ["s"]), "--requirements", client]);
  });
}
