// Usage: fuzz [SECONDS] [NAME]. Runs the property tests of each crate side by side, from random
// seeds, for ten minutes unless told otherwise.
import { run } from "./tools.mjs";

const [FUZZ_SECONDS = "600", name = "::property_"] = process.argv.slice(2);
for (const crate of ["bridge", "pi-mcp"]) {
  run(
    "cargo",
    ["test", "--locked", "-p", crate, "--release", "--lib", name, "--", "--show-output", "--test-threads=16"],
    {
      env: { ...process.env, FUZZ_SECONDS },
    },
  );
}
