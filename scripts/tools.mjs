// Running programs from the project's scripts.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const TARGET = process.env.CARGO_TARGET_DIR ?? join(ROOT, "target");
/** The pi that tests run: the locked one, or the one that `npm run test:pi` has installed. */
export const PI_PACKAGE = join(process.env.PI_PREFIX ?? ROOT, "node_modules/@earendil-works/pi-coding-agent");
export const PI = join(PI_PACKAGE, "dist/bundle/cli.js");

if (Number.parseInt(process.versions.node, 10) < 26)
  stop(`Node 26 or later is needed, and this is ${process.version}.`);

/** Ends this script too if the program fails. */
export function run(command, args, options) {
  // npm is a .cmd file on Windows, which only a shell can run.
  const shell = command === "npm" && process.platform === "win32";
  const { status, error } = spawnSync(command, args, { cwd: ROOT, stdio: "inherit", shell, ...options });
  if (error) stop(`${command} could not be run: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

/** The program's output, or undefined if it is missing or fails. */
export function ask(command, args) {
  const { status, stdout } = spawnSync(command, args, { cwd: ROOT, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

export function stop(message) {
  console.error(`pi-mcp-wasm: ${message}`);
  process.exit(1);
}

/** Installs the locked packages of a folder, unless they are installed. */
export function installPackages(folder = ROOT, ...flags) {
  const lock = readFileSync(join(folder, "package-lock.json"), "utf8");
  const stamp = join(folder, "node_modules/.installed-lock.json");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  run("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", ...flags], { cwd: folder });
  writeFileSync(stamp, lock);
}
