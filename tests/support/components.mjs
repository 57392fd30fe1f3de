// The servers of `tests/components` and `examples/notes`.
import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TARGET } from "../../scripts/tools.mjs";

const built = join(TARGET, "wasm32-wasip2/component");
export const NOTES = join(built, "notes.wasm");
export const STDIO = join(built, "examples/stdio.wasm");
export const HANDLER = join(built, "examples/handler.wasm");
export const FOREIGN = join(built, "examples/foreign.wasm");

const CACHE = "~/.pi/mcp-compiled/servers";
const kept = mkdtempSync(join(tmpdir(), "pi-mcp-compiled-"));
process.on("exit", () => rmSync(kept, { recursive: true }));

/** Gives a test's machine the code that earlier tests have compiled, which saves seconds each time. */
export function shareCompiledCode(t) {
  const cache = t.machine.path(CACHE);
  cpSync(kept, cache, { recursive: true });
  t.after(() => existsSync(cache) && cpSync(cache, kept, { recursive: true }));
}
