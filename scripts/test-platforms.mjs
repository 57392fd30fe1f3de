// Usage: test-platforms.mjs [windows|arm64|musl|native]... Runs tests/platforms under each host, by default the first
// three. Those are built for their targets and run on Linux x64: Windows in Wine, and arm64 in QEMU.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PLATFORMS } from "../tests/platforms/platforms.mjs";
import { ask, ROOT, run, stop } from "./tools.mjs";

const names = process.argv.length > 2 ? process.argv.slice(2) : ["windows", "arm64", "musl"];
const unknown = names.find((name) => !PLATFORMS[name]);
if (unknown) stop(`there is no platform ${unknown}; choose from ${Object.keys(PLATFORMS).join(", ")}`);
const needs = names.flatMap((name) => Object.entries(PLATFORMS[name].needs ?? {}));
const missing = needs.filter(([program]) => !ask(program, ["--version"])).map(([, packages]) => packages);
if (missing.length > 0) stop(`some programs are missing. On Debian: apt install ${missing.join(" ")}`);

const build = (crate, args, env) =>
  run("cargo", ["build", "--locked", "-p", crate, ...args], { env: { ...process.env, ...env } });
const forWasm = ["--profile", "component", "--target", "wasm32-wasip2"];
const forTarget = (target) => ["--release", ...(target ? ["--target", target] : [])];

// A release tests the host that it has just built, with the component that every platform shares.
if (names.some((name) => name !== "native")) run(process.execPath, [join(ROOT, "scripts/build.mjs")]);
run("rustup", ["target", "add", "wasm32-wasip2", ...names.flatMap((name) => PLATFORMS[name].target ?? [])]);
build("notes", forWasm);
build("components", [...forWasm, "--examples"]);

/** A holder is started by the host itself, so the kernel must know arm64 programs: in a namespace, from Linux 6.7. */
const IN_QEMU = [
  ...["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec"],
  String.raw`mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf %s ":arm64:M:18:\xb7\x00::$(command -v qemu-aarch64):" > /proc/sys/fs/binfmt_misc/register
exec "$@"`,
  "sh",
];

function prepareWine({ env }) {
  // Outside the project, as it has a link to the root, which tools that walk the project would follow.
  env.WINEPREFIX = process.env.WINEPREFIX = mkdtempSync(join(tmpdir(), "pi-mcp-wine-"));
  const options = { env: { ...process.env, ...env }, stdio: "ignore" };
  process.on("exit", () => {
    for (const flag of ["--kill", "--wait"]) spawnSync("wineserver", [flag], options);
    rmSync(env.WINEPREFIX, { recursive: true });
  });
  // Wine's services would otherwise start with each command, and hold its pipes open for seconds.
  run("wineserver", ["--persistent"], options);
  run("wineboot", ["--init"], options);
  const library = join(env.WINEPREFIX, "drive_c/windows/system32/bcryptprimitives.dll");
  run("x86_64-w64-mingw32-gcc", ["-shared", "-o", library, join(ROOT, "tests/platforms/process-prng.c")]);
}

for (const name of names) {
  const platform = PLATFORMS[name];
  console.log(`\n${name}`);
  if (platform.target) build("pi-mcp", forTarget(platform.target), platform.buildEnv);
  build("components", ["--example", "native", ...forTarget(platform.serverTarget)]);
  if (name === "windows") prepareWine(platform);
  const launcher = name === "arm64" ? IN_QEMU : [];
  // Otherwise each test would compile the bridge anew.
  if (platform.command) {
    const component = (platform.path ?? String)(join(ROOT, "dist/bridge.wasm"));
    const [program, ...args] = [...launcher, ...platform.command, "precompile", "--component", component];
    run(program, args, { env: { ...process.env, ...platform.env } });
  }
  const [program, ...args] = [...launcher, process.execPath, "--test", "--test-reporter=spec"];
  run(program, [...args, "tests/platforms/cases.mjs"], { env: { ...process.env, PI_MCP_PLATFORM: name } });
}
