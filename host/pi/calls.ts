// Runs the registered tools by passing each call to the host.
import type { ToolDefinition, ToolExecutionStartEvent, ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { ToolArguments, WrittenNumbers } from "./arguments.ts";
import { type Exact, readExact, stringifyExact } from "./digits.ts";
import type { BuiltinTool, Delegation, Remote, Tool } from "./protocol.ts";
import { type Details, textOf, toResult } from "./results.ts";
import type { Services } from "./services.ts";

type Execute = ToolDefinition["execute"];

/** What the proxy needs of the registry. */
export interface Registered {
  /** Declared tools that the user has switched off. */
  inactive(): string[];
  /** Registers the tool now, if it is still waiting for that. */
  hurry(name: string): void;
}

/** What a proxy call passes to the call that it makes, which `executeTool` cannot carry. */
interface Delegated {
  timeoutMs: number | null;
  whole: boolean;
  /** The numbers in the arguments, as the model wrote them. */
  exact: Exact | undefined;
}

/** The id of the call that made this one, if another tool made it. */
function parentOf(id: string): string | undefined {
  return /^(.+)\/\d+$/.exec(id)?.[1];
}

export class Calls {
  readonly numbers = new WrittenNumbers();
  /** By the id of the proxy call. */
  readonly #delegated = new Map<string, Delegated>();
  /** By the name of the tool. */
  readonly #arguments = new Map<string, ToolArguments>();
  /** By the id of a script. */
  readonly #refusals = new Map<string, Set<string>>();
  readonly #session: Services;
  readonly #registered: Registered;

  constructor(session: Services, registered: Registered) {
    this.#session = session;
    this.#registered = registered;
  }

  /** The `prepareArguments` of a server's tool, or of the proxy. */
  preparer(
    definition: ToolDefinition,
    { parameters_json, renamed, behaviour }: Tool,
  ): ToolDefinition["prepareArguments"] {
    const session = this.#session;
    if ("Builtin" in behaviour && behaviour.Builtin !== "Proxy") return undefined;
    const declared = (definition.parameters as { properties: object }).properties;
    const toolArguments = new ToolArguments(
      definition,
      session.kit,
      "Remote" in behaviour
        ? {
            mayChange: () => renamed.length > 0,
            apply: (json, signal) => session.request("Settle", [{ parameters_json, renamed }, json], { signal }),
          }
        : {
            mayChange: (written) => Object.keys(written).some((key) => !Object.hasOwn(declared, key)),
            apply: (json, signal) => session.request("RepairProxyInput", json, { signal }),
          },
    );
    this.#arguments.set(definition.name, toolArguments);
    return toolArguments.prepare;
  }

  async begin({ toolCallId, toolName, args }: ToolExecutionStartEvent, signal?: AbortSignal): Promise<void> {
    const toolArguments = this.#arguments.get(toolName);
    if (!toolArguments || typeof args !== "object" || args === null) return;
    const written = this.#delegationOf(toolCallId)?.exact ?? this.numbers.byCall.get(toolCallId);
    this.numbers.byCall.set(toolCallId, await toolArguments.settle(args, written, signal));
  }

  end(id: string): void {
    this.numbers.byCall.delete(id);
    this.#refusals.delete(id);
  }

  /** A script need not print what the sandbox refused its calls, so that is added to the script's own result. */
  withRefusals({ toolCallId, content }: ToolResultEvent): Pick<ToolResultEvent, "content"> | undefined {
    const refusals = this.#refusals.get(toolCallId);
    if (!refusals) return undefined;
    return { content: [...content, ...[...refusals].map((note) => ({ type: "text" as const, text: `[${note}]` }))] };
  }

  executor(behaviour: Tool["behaviour"]): Execute {
    return "Remote" in behaviour
      ? (...call) => this.#callRemote(behaviour.Remote, ...call)
      : (...call) => this.#callBuiltin(behaviour.Builtin, ...call);
  }

  #delegationOf(id: string): Delegated | undefined {
    return this.#delegated.get(parentOf(id) ?? "");
  }

  #callRemote(remote: Remote, ...[id, input, signal, onUpdate]: Parameters<Execute>): ReturnType<Execute> {
    const delegated = this.#delegationOf(id);
    const argumentsJson = stringifyExact(input ?? {}, this.numbers.byCall.get(id));
    const CallTool = { tool: remote.tool, arguments_json: "", preparation: "Settled" as const };
    // Only a script gets the whole result, so that a large one otherwise never enters pi's event loop.
    const whole = delegated?.whole ?? parentOf(id) !== undefined;
    const onProgress =
      onUpdate && ((text: string): void => onUpdate({ content: [{ type: "text", text }], details: {} }));
    const request = { operation: { CallTool }, timeout_ms: delegated?.timeoutMs ?? null, whole };
    return this.#session
      .request("Call", [remote.server, request], { signal, onProgress, argumentsJson })
      .then((output) => {
        if (whole && output.refusals) this.#keepRefusals(id, output.refusals);
        return toResult(output);
      });
  }

  #keepRefusals(id: string, refusals: string[]): void {
    const outermost = id.replace(/(\/\d+)+$/, "");
    this.#refusals.set(outermost, new Set([...(this.#refusals.get(outermost) ?? []), ...refusals]));
  }

  async #callBuiltin(tool: BuiltinTool, ...call: Parameters<Execute>): ReturnType<Execute> {
    const [id, input, signal] = call;
    const input_json = stringifyExact(input ?? {}, this.numbers.byCall.get(id));
    const inactive = tool === "Proxy" ? this.#registered.inactive() : [];
    const whole = parentOf(id) !== undefined;
    const result = await this.#session.request("CallBuiltin", { tool, input_json, whole, inactive }, { signal });
    return "Output" in result ? toResult(result.Output) : this.#delegate(result.Delegation, ...call);
  }

  /** Calls the real tool through pi, so that permission extensions see it. */
  async #delegate(
    { name, arguments_json, timeout_ms, usage }: Delegation,
    ...[id, , signal, onUpdate, ctx]: Parameters<Execute>
  ): ReturnType<Execute> {
    const args = JSON.parse(arguments_json);
    this.#registered.hurry(name);
    this.#delegated.set(id, {
      timeoutMs: timeout_ms,
      whole: parentOf(id) !== undefined,
      exact: readExact(arguments_json),
    });
    const { result, isError } = await ctx
      .executeTool(name, args, { signal, onUpdate })
      .finally(() => this.#delegated.delete(id));
    if (!isError) return result;
    const isAboutArguments =
      (result.details as Details | undefined)?.fault === "Arguments" || this.#arguments.get(name)?.wereRefused(args);
    if (!isAboutArguments) return { ...result, isError };
    return toResult({ ...(await this.#session.request("Limit", textOf(result.content) + usage)), fault: "Arguments" });
  }
}
