// A scratch machine: a home, a project and a temporary folder.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

function ofWindows(home, tmp) {
  const { SystemRoot, ComSpec, PATHEXT } = process.env;
  return process.platform === "win32" && { USERPROFILE: home, TEMP: tmp, TMP: tmp, SystemRoot, ComSpec, PATHEXT };
}

/** In its functions, `~/x` names a file in the home, and any other path one in the project. */
export function scratch() {
  const root = realpathSync.native(mkdtempSync(join(tmpdir(), "pi-mcp-test-")));
  const [home, cwd, tmp] = ["home", "project", "tmp"].map((name) => join(root, name));
  for (const folder of [home, cwd, tmp]) mkdirSync(folder);
  const path = (name) => (name.startsWith("~/") ? join(home, name.slice(2)) : join(cwd, name));
  return {
    root,
    home,
    cwd,
    tmp,
    path,
    env: { PATH: process.env.PATH, HOME: home, TMPDIR: tmp, PI_OFFLINE: "1", BROWSER: "true", ...ofWindows(home, tmp) },
    /** Anything but text or bytes is written as JSON. */
    write(files = {}) {
      for (const [name, body] of Object.entries(files)) {
        mkdirSync(dirname(path(name)), { recursive: true });
        const isRaw = typeof body === "string" || Buffer.isBuffer(body);
        writeFileSync(path(name), isRaw ? body : JSON.stringify(body, null, 2), { mode: 0o600 });
      }
    },
    read: (name) => readFileSync(path(name), "utf8"),
    remove: () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }),
  };
}
