// Servers' prompts as slash commands.
import type { ExtensionContext, InputEvent, InputEventResult } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import type { Output, Prompt, Update } from "./protocol.ts";
import { textOf } from "./results.ts";
import { isPiCommand, messageOf, type Services } from "./services.ts";

/** The user is typing, so a slow completion is no completion. */
const COMPLETION_TIMEOUT_MS = 3000;

const squashed = (name: string): string => name.replace(/[^a-z0-9]/gi, "");

export class Prompts {
  readonly #session: Services;
  /** Those on offer, by command. */
  readonly #offered = new Map<string, Prompt>();
  #unregistered: Prompt[] = [];

  constructor(session: Services) {
    this.#session = session;
  }

  update({ prompts, withdrawn_prompts }: Update): void {
    for (const command of withdrawn_prompts) this.#offered.delete(command);
    for (const prompt of prompts) this.#offered.set(prompt.command, prompt);
    this.#unregistered.push(...prompts);
    this.register();
  }

  /** Without a UI, pi does not wait for a message that a command sends. There `expand` does the work instead. */
  register(): void {
    const { ctx, pi } = this.#session;
    if (!ctx || this.#unregistered.length === 0) return;
    for (const { command, description } of this.#unregistered.splice(0)) {
      if (!ctx.hasUI) continue;
      pi.registerCommand(command, {
        description,
        getArgumentCompletions: (line) => this.#complete(command, line),
        handler: async (line, ctx) => {
          const content = await this.#fetch(command, line, ctx);
          if (content) pi.sendUserMessage(content, ctx.isIdle() ? undefined : { deliverAs: "followUp" });
        },
      });
    }
    // pi's editor learns of new commands only when its completion is set up again.
    ctx.ui.addAutocompleteProvider((provider) => provider);
  }

  /** Replaces a prompt's command that pi does not know, as it does not before the server has listed. */
  async expand(
    { text, images = [], source }: InputEvent,
    ctx: ExtensionContext,
  ): Promise<InputEventResult | undefined> {
    const [, command, line = ""] = /^\/(mcp__\S+__\S+)\s*(.*)$/s.exec(text) ?? [];
    if (!command || source === "extension") return undefined;
    if (!this.#offered.has(command)) await this.#discover(command).catch(() => {});
    const content = await this.#fetch(command, line, ctx);
    if (!content) return { action: "handled" };
    return {
      action: "transform",
      text: textOf(content),
      images: [...content.filter((block) => block.type === "image"), ...images],
    };
  }

  async #discover(command: string): Promise<void> {
    const { servers } = await this.#session.request("Status", null);
    const meant = servers.filter(({ name }) => squashed(command).startsWith(`mcp${squashed(name)}`));
    await Promise.all(meant.map(({ name }) => this.#session.request("Discover", { Server: name })));
  }

  /** Undefined once the user has been told why there is none. */
  async #fetch(command: string, line: string, ctx: ExtensionContext): Promise<Output["content"] | undefined> {
    try {
      // pi cannot unregister a command.
      const offered = this.#offered.get(command);
      if (!offered) throw new Error(`/${command} is not offered by any server. /mcp status shows their state.`);
      const operation = { GetPrompt: { prompt: offered.prompt, line } };
      const { content, fault } = await this.#session.request("Call", [
        offered.server,
        { operation, timeout_ms: null, whole: false },
      ]);
      if (fault) throw new Error(textOf(content));
      return content;
    } catch (error) {
      this.#session.notify(messageOf(error), "error");
      if (!ctx.hasUI && isPiCommand()) process.exitCode = 1;
      return undefined;
    }
  }

  async #complete(command: string, line: string): Promise<AutocompleteItem[] | null> {
    const offered = this.#offered.get(command);
    if (!offered) return null;
    const request = { operation: { CompletePrompt: { prompt: offered.prompt, line } }, timeout_ms: null, whole: true };
    const output = await this.#session
      .request("Call", [offered.server, request], { signal: AbortSignal.timeout(COMPLETION_TIMEOUT_MS) })
      .catch(() => undefined);
    return Array.isArray(output?.whole) && output.whole.length > 0 ? (output.whole as AutocompleteItem[]) : null;
  }
}
