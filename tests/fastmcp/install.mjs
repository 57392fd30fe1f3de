// FastMCP, the most used Python framework for servers. Release 3 has the tasks of revision 2025-11-25, and release 4
// those of the extension.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ask, run, TARGET } from "../../scripts/tools.mjs";

export const FASTMCP_RELEASES = [3, 4];

const folderOf = (release) => join(TARGET, `fastmcp-${release}`);

export function installFastmcp(release) {
  const requirements = join(import.meta.dirname, `requirements-${release}.txt`);
  const wanted = readFileSync(requirements, "utf8");
  const stamp = join(folderOf(release), "installed.txt");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  rmSync(folderOf(release), { recursive: true, force: true });
  const quietly = ["--quiet", "--disable-pip-version-check"];
  run("python3", ["-m", "pip", "install", ...quietly, "--no-deps", "--target", folderOf(release), "-r", requirements]);
  writeFileSync(stamp, wanted);
}

/** The entry of the server in this folder. */
export const fastmcp = (release) => ({
  command: ask("python3", ["-c", "import sys; print(sys.executable)"]),
  args: [join(import.meta.dirname, "server.py")],
  env: { PYTHONPATH: folderOf(release), FASTMCP_CHECK_FOR_UPDATES: "off" },
});
