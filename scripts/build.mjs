// Builds dist/: the component, this platform's host with the component precompiled, and the shim as JavaScript.
// Given the path of a component, it uses that one.
// CARGO_BUILD_TARGET may name another C library for the host, as for a static one.
// It needs no npm package, because pi installs from git without the dev dependencies.
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";
import { ask, ROOT, run, stop, TARGET } from "./tools.mjs";

const WASM = "wasm32-wasip2";
const dist = join(ROOT, "dist");
// stdout is for the caller: `npm pack` prints a file name there.
const quietly = { stdio: ["ignore", 2, 2] };

const given = process.argv[1] === import.meta.filename ? process.argv[2] : undefined;
const libraries = ask("rustc", ["--print", "target-libdir", "--target", WASM]);
if (!libraries) {
  stop("building from source needs Rust 1.100 or later. Install it from https://rustup.rs, and try again.");
}
if (!given) {
  if (!existsSync(libraries)) run("rustup", ["target", "add", WASM], quietly);
  run("cargo", ["build", "--locked", "-p", "bridge", "--profile", "component", "--target", WASM], quietly);
}
run("cargo", ["build", "--locked", "-p", "pi-mcp", "--release"], quietly);

/** Removes the old file first, so that a host that is running keeps the one it has. */
function install(from, to) {
  rmSync(to, { force: true });
  copyFileSync(from, to);
}

const folder = join(dist, `${process.platform}-${process.arch}`);
const program = process.platform === "win32" ? "pi-mcp.exe" : "pi-mcp";
mkdirSync(folder, { recursive: true });
install(given ?? join(TARGET, WASM, "component/bridge.wasm"), join(dist, "bridge.wasm"));
install(join(TARGET, process.env.CARGO_BUILD_TARGET ?? "", "release", program), join(folder, program));
run(join(folder, program), ["precompile", "--component", join(dist, "bridge.wasm")], {
  stdio: ["ignore", "ignore", 2],
});

// Node warns that this use of its type stripping is experimental.
process.removeAllListeners("warning");
rmSync(join(dist, "pi"), { recursive: true, force: true });
mkdirSync(join(dist, "pi"));
for (const name of readdirSync(join(ROOT, "host/pi")).filter((name) => name !== "index.ts")) {
  const code = stripTypeScriptTypes(readFileSync(join(ROOT, "host/pi", name), "utf8"));
  writeFileSync(join(dist, "pi", name.replace(/\.ts$/, ".js")), code.replace(/("\.\/[\w-]+)\.ts"/g, '$1.js"'));
}
chmodSync(join(dist, "pi/command.js"), 0o755);
