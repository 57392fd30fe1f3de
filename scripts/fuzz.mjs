// Usage: fuzz [SECONDS] [NAME]. Runs each property test from a random seed, for ten minutes unless told otherwise.
import { run } from "./tools.mjs";

const [FUZZ_SECONDS = "600", name = "property"] = process.argv.slice(2);
for (const crate of ["bridge", "pi-mcp"]) {
  run("cargo", ["test", "--locked", "-p", crate, "--release", "--lib", name, "--", "--show-output"], {
    env: { ...process.env, FUZZ_SECONDS },
  });
}
