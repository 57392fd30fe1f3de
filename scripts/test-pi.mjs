// Usage: test-pi.mjs [VERSION]. Runs the tests that drive pi against another release of it, by default the newest.
import { join } from "node:path";
import { run, TARGET } from "./tools.mjs";

const prefix = join(TARGET, "other-pi");
const release = `@earendil-works/pi-coding-agent@${process.argv[2] ?? "latest"}`;
run("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", release]);
run(process.execPath, ["--test", "--test-concurrency=1", "--test-reporter=spec", "tests/pi/*.test.mjs"], {
  env: { ...process.env, PI_PREFIX: prefix },
});
