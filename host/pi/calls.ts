// Runs the registered tools by passing each call to the host.
import type { AgentToolResult, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Output, Remote, Tool } from "./protocol.ts";
import { runProxy } from "./proxy.ts";
import { listResources } from "./resources.ts";
import type { Session } from "./session.ts";

export type Execute = ToolDefinition["execute"];

export interface Details {
  fullOutputPath?: string;
  fault?: Output["fault"];
}

/** What a proxy call passes to the call that it makes, which `executeTool` cannot carry. */
export interface Delegation {
  timeoutMs?: number;
  whole: boolean;
  /** The arguments as JSON text, if that is how the model wrote them. */
  written?: string;
}

/** The id of the call that made this one, if another tool made it. */
export function parentOf(id: string): string | undefined {
  return /^(.+)\/\d+$/.exec(id)?.[1];
}

export function textOf(content: AgentToolResult<unknown>["content"]): string {
  return content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
}

export function toResult({ content, fault, whole, saved }: Output): AgentToolResult<Details> {
  const result: AgentToolResult<Details> = { content, details: saved ? { fullOutputPath: saved } : {} };
  if (whole !== null) result.structuredContent = whole as typeof result.structuredContent;
  return fault ? { ...result, details: { ...result.details, fault }, isError: true } : result;
}

/** Whether pi's coercion could change the meaning of something in here: a null, a fraction, many digits. */
function isFragile(value: unknown): boolean {
  if (typeof value === "object") return value === null || Object.values(value).some(isFragile);
  return typeof value === "string"
    ? value.length < 64 && /^\s*-?(\d{16}|\d*\.\d)/.test(value)
    : typeof value === "number" && !Number.isInteger(value);
}

export class Calls {
  /** By the id of the proxy call. */
  readonly delegations = new Map<string, Delegation>();
  /** Arguments as the model wrote them, by call id. */
  readonly #written = new Map<string, unknown>();
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** pi coerces arguments before `execute`, so they are noted when the call starts. */
  note(id: string, args: unknown): void {
    if (isFragile(args)) this.#written.set(id, args);
  }

  forget(id: string): void {
    this.#written.delete(id);
  }

  executor(behaviour: Tool["behaviour"]): Execute {
    const session = this.#session;
    if (behaviour === "Proxy") return (...call) => runProxy(session, ...call);
    if (behaviour === "ListResources" || behaviour === "ListTemplates") {
      return (_id, input, signal) => listResources(session, behaviour === "ListTemplates", input as object, signal);
    }
    if (behaviour === "ReadResource") {
      return async (id, input, signal) => {
        const { server, uri } = input as { server: string; uri: string };
        await session.query("ResourceServers", server, signal);
        return toResult(
          await session.request(
            "Call",
            [server, { operation: { ReadResource: uri }, whole: parentOf(id) !== undefined }],
            { signal },
          ),
        );
      };
    }
    if ("Placeholder" in behaviour) {
      return async (_id, _input, signal) =>
        toResult(await session.request("Limit", (await session.query("Discover", behaviour.Placeholder, signal)).Text));
    }
    return (id, input, signal, onUpdate) => this.#call(behaviour.Remote, id, input, signal, onUpdate);
  }

  #call(
    remote: Remote,
    id: string,
    input: unknown,
    signal: AbortSignal | undefined,
    onUpdate: Parameters<Execute>[3],
  ): ReturnType<Execute> {
    const parent = parentOf(id);
    const delegation = parent === undefined ? undefined : this.delegations.get(parent);
    const written = this.#written.get(id);
    const CallTool = {
      tool: remote.tool,
      arguments_json: JSON.stringify(input ?? {}),
      written_json: delegation?.written ?? (written === undefined ? undefined : JSON.stringify(written)),
      words: [] as [],
    };
    // Only a script gets the whole result, so that a large one otherwise never enters pi's event loop.
    const whole = delegation?.whole ?? parent !== undefined;
    const onProgress =
      onUpdate && ((text: string): void => onUpdate({ content: [{ type: "text", text }], details: {} }));
    const request = { operation: { CallTool }, timeout_ms: delegation?.timeoutMs ?? remote.timeout_ms, whole };
    return this.#session.request("Call", [remote.server, request], { signal, onProgress }).then(toResult);
  }
}
