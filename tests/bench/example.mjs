// The example component, which `npm run build` does not build.
import { run } from "../../scripts/tools.mjs";

export function buildNotes() {
  run("cargo", ["build", "--locked", "-p", "notes", "--profile", "component", "--target", "wasm32-wasip2"]);
}
