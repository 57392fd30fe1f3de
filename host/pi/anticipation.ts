// Starts a server while the model is still writing a call to it, or has just found its tool.
import type { MessageUpdateEvent, ToolResultEvent } from "@earendil-works/pi-coding-agent";
import type { Remote } from "./protocol.ts";
import type { Services } from "./services.ts";

/** These name the real tool in their arguments. */
const CALLERS = ["codemode", "mcporter"];
/** A whole name in a script, or the proxy's selector. */
const NAME = /(mcp__\w+)\W|"selector":\s*"([^"]+)"/g;
/** Longer than a name, which may come in several pieces. */
const TAIL_LENGTH = 300;

export class Anticipation {
  readonly #session: Services;
  /** By registered name, and by the name that a script has for it. */
  readonly #remotes = new Map<string, Remote>();
  /** The servers and selectors that the present call has named. */
  readonly #named = new Set<string>();
  /** The end of its arguments, if it is one of the callers. */
  #tail: string | undefined;

  constructor(session: Services) {
    this.#session = session;
  }

  learn(name: string, remote: Remote): void {
    this.#remotes.set(name, remote);
    this.#remotes.getOrInsert(name.replaceAll("-", "_"), remote);
  }

  follow({ assistantMessageEvent: event }: MessageUpdateEvent): void {
    if (event.type === "toolcall_start") {
      const call = event.partial.content[event.contentIndex];
      const name = call?.type === "toolCall" ? call.name : "";
      this.#named.clear();
      this.#tail = CALLERS.includes(name) ? "" : undefined;
      this.#expect(this.#remotes.get(name));
    } else if (event.type === "toolcall_delta" && this.#tail !== undefined) {
      const text = this.#tail + event.delta;
      for (const [, name, selector = ""] of text.matchAll(NAME)) {
        if (name) this.#expect(this.#remotes.get(name));
        else if (this.#isNew(selector)) this.#session.request("AnticipateSelector", selector).catch(() => {});
      }
      this.#tail = text.slice(-TAIL_LENGTH);
    }
  }

  /** Only the best of a search's tools counts, since the others may be of many servers. */
  followSearch({ toolName, details }: ToolResultEvent): void {
    if (toolName !== "tool_search") return;
    this.#named.clear();
    const [best = ""] = (details as { loaded?: string[] } | undefined)?.loaded ?? [];
    this.#expect(this.#remotes.get(best));
  }

  #expect(remote: Remote | undefined): void {
    if (!remote || !this.#isNew(remote.server)) return;
    // The call itself reports any failure.
    this.#session.request("Anticipate", [remote.server, remote.tool]).catch(() => {});
  }

  #isNew(name: string): boolean {
    if (this.#named.has(name)) return false;
    this.#named.add(name);
    return true;
  }
}
