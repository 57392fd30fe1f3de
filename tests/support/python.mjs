// Python packages that tests need, each set in a folder of its own.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ask, run, TARGET } from "../../scripts/tools.mjs";

/** Not a version manager's shim, which would not work in a scratch home. */
export const python = () => ask("python3", ["-c", "import sys; print(sys.executable)"]);

/** Installs the locked `requirements`, unless they are installed. */
export function pipInstall(requirements, folder) {
  const wanted = readFileSync(requirements, "utf8");
  const stamp = join(folder, "installed.txt");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  rmSync(folder, { recursive: true, force: true });
  const quietly = ["--quiet", "--disable-pip-version-check"];
  run("python3", ["-m", "pip", "install", ...quietly, "--no-deps", "--target", folder, "-r", requirements]);
  writeFileSync(stamp, wanted);
}

export const UVX = join(TARGET, "uv/bin/uvx");
export const installUv = () => pipInstall(join(import.meta.dirname, "requirements-uv.txt"), join(TARGET, "uv"));
