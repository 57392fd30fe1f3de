// pi's own modules, which only index.ts can import.
import type { registerSessionResourceCleanup, validateToolArguments } from "@earendil-works/pi-ai";
import type * as agent from "@earendil-works/pi-coding-agent";
import type * as tui from "@earendil-works/pi-tui";

export interface Kit {
  agent: typeof agent;
  tui: typeof tui;
  registerSessionResourceCleanup: typeof registerSessionResourceCleanup;
  validateToolArguments: typeof validateToolArguments;
}
