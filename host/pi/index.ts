// What pi loads. Only a file that pi's loader compiles can import pi's own modules, and that loader is slow,
// so this file hands them to the rest of the shim, which Node loads by itself from `dist/`.
import { registerSessionResourceCleanup, validateToolArguments } from "@earendil-works/pi-ai";
import * as agent from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";

export default async function (pi: agent.ExtensionAPI): Promise<void> {
  const built = "../../dist/pi/extension.js";
  const { install }: typeof import("./extension.ts") = await import(built);
  await install(pi, { agent, tui, registerSessionResourceCleanup, validateToolArguments });
}
