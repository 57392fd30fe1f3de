// Usage: run.mjs SCRIPT [ARGS]. Runs scripts/SCRIPT.mjs under a Node that is new enough for pi.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { ask, ROOT, run, stop } from "./tools.mjs";

function newEnoughNode() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major > 22 || (major === 22 && minor >= 19)) return process.execPath;
  const prefix = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "pi-mcp-wasm/node");
  const node = join(prefix, process.platform === "win32" ? "node.exe" : "bin/node");
  if (existsSync(node)) return node;
  if (!ask("micromamba", ["--version"])) {
    stop(
      `pi needs Node 22.19 or later, and this is ${process.versions.node}. Install a newer one, or micromamba to have it fetched.`,
    );
  }
  run("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", "nodejs=24"]);
  return node;
}

const [script, ...args] = process.argv.slice(2);
const node = newEnoughNode();
// Ctrl-C is for the script, which may be pi itself.
process.on("SIGINT", () => {});
run(node, ["--disable-warning=ExperimentalWarning", join(ROOT, "scripts", `${script}.mjs`), ...args], {
  env: { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH },
});
