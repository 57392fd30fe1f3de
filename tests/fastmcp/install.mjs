// FastMCP, the most used Python framework for servers. Release 3 has the tasks of revision 2025-11-25, and release 4
// those of the extension.
import { join } from "node:path";
import { TARGET } from "../../scripts/tools.mjs";
import { pipInstall, python } from "../support/python.mjs";

export const FASTMCP_RELEASES = [3, 4];

const folderOf = (release) => join(TARGET, `fastmcp-${release}`);

export const installFastmcp = (release) =>
  pipInstall(join(import.meta.dirname, `requirements-${release}.txt`), folderOf(release));

/** The entry of the server in this folder. */
export const fastmcp = (release) => ({
  command: python(),
  args: [join(import.meta.dirname, "server.py")],
  env: { PYTHONPATH: folderOf(release), FASTMCP_CHECK_FOR_UPDATES: "off" },
});
