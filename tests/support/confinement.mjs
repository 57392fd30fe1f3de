// Runs the prober of `tests/prober` under a host, as any user and on a kernel with parts missing.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { ROOT, TARGET } from "../../scripts/tools.mjs";
import { HOST } from "./cli.mjs";

const NOBODY = 65534;
export const IS_ROOT = process.getuid() === 0;

// Another user may be unable to reach the checkout.
const shared = mkdtempSync(join(tmpdir(), "pi-mcp-prober-"));
process.on("exit", () => rmSync(shared, { recursive: true }));
chmodSync(shared, 0o755);
cpSync(join(ROOT, "dist"), join(shared, "dist"), { recursive: true });
for (const name of ["prober", "try", "without", "libresolver.so"])
  cpSync(join(TARGET, "release", name), join(shared, "bin", name));

export const PROBER = join(shared, "bin/prober");
export const RESOLVER = join(shared, "bin/libresolver.so");
export const prober = (more) => ({ command: PROBER, ...more });

/**
 * A host whose `sh(line, server)` gives `{ works, text }`. It picks `choice` in every question on access, or what
 * `choice(title)` gives, and keeps the titles in `asked`. `without` is a part that the kernel lacks.
 */
export async function confinedHost(t, servers, { choice, without, isOrdinary, env } = {}) {
  t.machine.write(servers && { "~/.pi/mcp.json": servers });
  const user = isOrdinary && IS_ROOT ? NOBODY : undefined;
  if (user) execFileSync("chown", ["-hR", `${user}:${user}`, t.machine.root]);
  const asked = [];
  async function answer({ Access, Dialog }) {
    // A holder's question comes as its server's own.
    const { title } = Access ?? Dialog.Choose;
    asked.push(title);
    const chosen = await (choice?.call ? choice(title) : choice);
    return chosen ? { Text: chosen } : "Declined";
  }
  const host = await t.host(undefined, {
    program: join(shared, "dist", basename(dirname(HOST)), "pi-mcp"),
    wrapper: without ? [join(shared, "bin/without"), without] : [],
    env: { PATH: "/usr/bin:/bin", ...env },
    user,
    answer,
  });
  async function sh(line, server = "s") {
    const { text } = await host.call(server, "sh", { line });
    assert.match(text, /^(ok|failed)\n/);
    return { works: text.startsWith("ok"), text };
  }
  /** Gives the text. */
  const expecting = (works) => async (line, server) => {
    const result = await sh(line, server);
    assert.equal(result.works, works, `${line}\n${result.text}`);
    return result.text;
  };
  return { ...host, asked, sh, can: expecting(true), cannot: expecting(false) };
}
