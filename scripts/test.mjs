// Builds everything, and runs the linters and every test.
import { join } from "node:path";
import { FASTMCP_RELEASES, installFastmcp } from "../tests/fastmcp/install.mjs";
import { installUv } from "../tests/support/python.mjs";
import { installPackages, ROOT, run } from "./tools.mjs";

const tool = (path, ...args) => run(process.execPath, [join(ROOT, "node_modules", path), ...args]);
// One crate at a time: together, cargo would merge their features and build wasmtime anew.
const cargo = (command, crate, ...args) => run("cargo", [command, "--locked", "-p", crate, ...args]);
const forWasm = ["--profile", "component", "--target", "wasm32-wasip2"];
const strictly = ["--all-targets", "--", "-D", "warnings"];

installPackages();
for (const release of FASTMCP_RELEASES) installFastmcp(release);
installUv();
tool("@biomejs/biome/bin/biome", "ci", "--error-on-warnings");
tool("typescript/bin/tsc");
run("cargo", ["fmt", "--all", "--check"]);

await import("./build.mjs");
cargo("build", "rogue", ...forWasm, "--lib", "--examples");
cargo("build", "notes", ...forWasm);
cargo("build", "components", ...forWasm, "--examples");
cargo("build", "prober", "--release");
cargo("build", "pi-mcp", "--release", "--example", "embed");
for (const crate of ["bridge", "components", "notes", "rogue"]) cargo("clippy", crate, ...forWasm, ...strictly);
for (const crate of ["confine", "pi-mcp", "prober"]) cargo("clippy", crate, "--release", ...strictly);

for (const crate of ["bridge", "confine", "pi-mcp"]) cargo("test", crate, "--release", "--lib");
cargo("test", "pi-mcp", "--release", "--bins");
run(process.execPath, ["--test", "--test-concurrency=1", "--test-reporter=spec", "tests/**/*.test.mjs"]);
