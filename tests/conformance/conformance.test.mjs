// The protocol's own conformance suite, against the real host and component.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "../../scripts/tools.mjs";
import { test } from "../support/test.mjs";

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

for (const run of RUNS) {
  test(`conformance: ${run[1]}`, async (t) => {
    const { promise, resolve } = Promise.withResolvers();
    const args = [SUITE, "client", "--command", CLIENT, "--timeout", "90000", ...run];
    execFile(process.execPath, args, { cwd: t.machine.cwd, maxBuffer: 1 << 28 }, (...ended) => resolve(ended));
    const [error, stdout, stderr] = await promise;
    assert.equal(error?.code, undefined, (stderr + stdout).slice(-6000));
  });
}
