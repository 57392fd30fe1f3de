// Registers with pi what the catalog says: tools, namespaces and prompt commands.
import type { ToolDefinition, ToolNamespace } from "@earendil-works/pi-coding-agent";
import { Anticipation } from "./anticipation.ts";
import { Backlog } from "./backlog.ts";
import { Calls } from "./calls.ts";
import { Prompts } from "./prompts.ts";
import type { Namespace, Reach, Tool, Update } from "./protocol.ts";
import { messageOf, type Services } from "./services.ts";

function annotations({ hints }: Tool): ToolDefinition["annotations"] {
  const { read_only, destructive, idempotent, open_world } = hints;
  if ((read_only ?? destructive ?? idempotent ?? open_world) === null) return undefined;
  const given: ToolDefinition["annotations"] = {};
  if (read_only !== null) given.readOnlyHint = read_only;
  if (destructive !== null) given.destructiveHint = destructive;
  if (idempotent !== null) given.idempotentHint = idempotent;
  if (open_world !== null) given.openWorldHint = open_world;
  return given;
}

function piNamespace({ name, server, description, instructions }: Namespace): ToolNamespace {
  return { name, aliases: [server], ...(description && { description }), ...(instructions && { instructions }) };
}

export class Registry {
  readonly calls: Calls;
  readonly anticipation: Anticipation;
  readonly backlog: Backlog;
  /** Each tool as it was last registered, withdrawn ones included. */
  readonly tools = new Map<string, ToolDefinition>();
  readonly prompts: Prompts;
  readonly #session: Services;
  readonly #namespaces = new Map<string, ToolNamespace>();
  readonly #pending = new Map<string, PromiseWithResolvers<void>>();
  readonly #outputSchemas = new Map<string, ToolDefinition["outputSchema"]>();
  #hasWarned = false;

  constructor(session: Services) {
    this.#session = session;
    this.calls = new Calls(session, this);
    this.anticipation = new Anticipation(session);
    this.prompts = new Prompts(session);
    this.backlog = new Backlog((error) => session.notify(`MCP: ${messageOf(error)}`, "error"));
  }

  get hasPending(): boolean {
    return this.#pending.size > 0 || !this.backlog.isEmpty;
  }

  update(update: Update): void {
    const { ctx } = this.#session;
    for (const namespace of update.namespaces) this.#namespaces.set(namespace.name, piNamespace(namespace));
    for (const tool of update.tools) {
      this.backlog.add(tool.name, tool.declared, () => this.#add(tool));
      if ("Remote" in tool.behaviour) this.anticipation.learn(tool.name, tool.behaviour.Remote);
    }
    for (const name of update.withdrawn) this.backlog.add(name, this.#isDeclared(name), () => this.#withdraw(name));
    // Registering is cheap while pi loads.
    this.backlog.run(ctx ? undefined : Infinity);
    this.prompts.update(update);
  }

  /** Declared tools that the user has switched off. */
  inactive(): string[] {
    const active = new Set(this.#session.pi.getActiveTools());
    const declared = [...this.tools.values()].filter(
      ({ name, exposure }) => exposure === "direct" && !active.has(name),
    );
    // A tool that `--tools` leaves out is not in pi's registry at all, and stays unreachable.
    const known = declared.length > 0 ? new Set(this.#session.pi.getAllTools().map(({ name }) => name)) : active;
    return declared.map(({ name }) => name).filter((name) => known.has(name));
  }

  hurry(name: string): void {
    this.backlog.hurry(name);
  }

  expect(namespace: Namespace): void {
    const ready = this.#pending.get(namespace.name) ?? Promise.withResolvers<void>();
    this.#pending.set(namespace.name, ready);
    this.#session.pi.registerPendingNamespace(piNamespace(namespace), ready.promise);
  }

  settle(namespace: string, failure: string | null): void {
    const ready = this.#pending.get(namespace);
    this.#pending.delete(namespace);
    if (failure) ready?.reject(new Error(failure));
    else void this.backlog.done("all").then(ready?.resolve);
  }

  close(): void {
    this.backlog.clear();
    for (const namespace of this.#pending.keys()) this.settle(namespace, "the session has ended");
  }

  /** Switches on the tools through which undeclared ones are reached. */
  activate(reach: Reach): void {
    if (!reach.codemode && !reach.tool_search) return;
    const { pi } = this.#session;
    const reaching = pi
      .getAllTools()
      .filter((tool) => tool.reachesTools)
      .map(({ name }) => name);
    const wanted = { codemode: reach.codemode && reach.may_enable_codemode, tool_search: reach.tool_search };
    const active = pi.getActiveTools();
    const missing = Object.entries(wanted)
      .filter(([name, on]) => on && reaching.includes(name) && !active.includes(name))
      .map(([name]) => name);
    if (missing.length > 0) pi.setActiveTools([...active, ...missing]);
    const isReaching = (name: string): boolean => name === "mcporter" || (name in wanted && reaching.includes(name));
    // Whoever has activated undeclared tools by name has chosen what to reach.
    const isChosen = (name: string): boolean => name.startsWith("mcp__") && !this.#isDeclared(name);
    if (this.#hasWarned || pi.getActiveTools().some((name) => isReaching(name) || isChosen(name))) return;
    this.#hasWarned = true;
    this.#session.notify(
      "MCP: some tools can only be reached through codemode or tool_search, and neither is active. Activate one, or change the exposure in /mcp.",
      "warning",
    );
  }

  #isDeclared(name: string): boolean {
    return this.tools.get(name)?.exposure === "direct";
  }

  #add(tool: Tool): void {
    const { pi, ctx } = this.#session;
    const wasDeclared = this.#isDeclared(tool.name);
    this.#register(this.#define(tool));
    if (ctx && wasDeclared && !tool.declared)
      pi.setActiveTools(pi.getActiveTools().filter((name) => name !== tool.name));
  }

  /** pi cannot unregister a tool. */
  #withdraw(name: string): void {
    const known = this.tools.get(name);
    if (known) this.#register({ ...known, exposure: "hidden" });
  }

  #register(definition: ToolDefinition): void {
    this.tools.set(definition.name, definition);
    this.#session.pi.registerTool(definition);
  }

  /** Most tools have the same one. */
  #outputSchema(json: string): ToolDefinition["outputSchema"] {
    if (!this.#outputSchemas.has(json)) this.#outputSchemas.set(json, JSON.parse(json));
    return this.#outputSchemas.get(json);
  }

  #define(tool: Tool): ToolDefinition {
    const { name, description, behaviour } = tool;
    const definition: ToolDefinition = {
      name,
      label: "Remote" in behaviour ? `${behaviour.Remote.server}.${behaviour.Remote.tool}` : name,
      description,
      parameters: JSON.parse(tool.parameters_json),
      outputSchema: tool.output_json ? this.#outputSchema(tool.output_json) : undefined,
      exposure: tool.declared ? "direct" : "deferred",
      namespace: tool.namespace ? this.#namespaces.get(tool.namespace) : undefined,
      annotations: annotations(tool),
      execute: this.calls.executor(behaviour),
    };
    definition.prepareArguments = this.calls.preparer(definition, tool);
    return definition;
  }
}
