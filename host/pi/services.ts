// What the parts of a session may use of it.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { RequestOptions } from "./host.ts";
import type { Kit } from "./kit.ts";
import type { Consent, Context, Requests } from "./protocol.ts";

export interface Services {
  readonly pi: ExtensionAPI;
  readonly kit: Kit;
  readonly ctx: ExtensionContext | undefined;
  readonly context: Context;
  request<K extends keyof Requests>(kind: K, input: Requests[K][0], options?: RequestOptions): Promise<Requests[K][1]>;
  configure(): Promise<Consent[]>;
  notify(text: string, level?: "info" | "warning" | "error"): void;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Under pi's SDK the process is another program's, and so are its command line and its exit status. */
export const isPiCommand = (): boolean => ["pi", "pi-rpc"].includes(process.title);
