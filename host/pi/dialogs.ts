// Puts the host's questions to the user, one at a time, each under the name of the server that asks.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Answer, Consent, Dialog, HostEvent, Sample } from "./protocol.ts";
import { messageOf, type Services } from "./services.ts";

type Ask = Extract<HostEvent, { Ask: unknown }>["Ask"];

/** How much of a sampling request the user is shown. */
const PREVIEW_CHARS = 1500;
const ALLOW = "Allow";
const CONFINE = "Allow, with its servers strictly confined";
const LATER = "Not now";
const NEVER = "Never, unless it changes";

const typed = (text: string | undefined): Answer => (text === undefined ? "Dismissed" : { Text: text });

export class Dialogs {
  readonly #session: Services;
  readonly #open = new Map<number | object, AbortController>();
  /** Project files that the user has been asked about, by their contents. */
  readonly #asked = new Set<string>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(session: Services) {
    this.#session = session;
  }

  async ask({ id, server, question }: Ask): Promise<Answer> {
    const ctx = this.#session.ctx;
    try {
      if ("ProviderToken" in question)
        return typed(await ctx?.modelRegistry.getApiKeyForProvider(question.ProviderToken));
      if ("SignIn" in question) this.#session.notify(`Sign in to ${server} at:\n${question.SignIn}`);
      if (!ctx?.hasUI) return "SignIn" in question ? "Dismissed" : "Declined";
      const show = async (signal: AbortSignal): Promise<Answer> => {
        if ("SignIn" in question) return paste(ctx, server, signal);
        if ("Dialog" in question) return this.#show(ctx, server, question.Dialog, signal);
        const { title, options } = "Access" in question ? question.Access : question.Approval;
        return typed(await ctx.ui.select(title, options, { signal }));
      };
      return (await this.inTurn(id, show)) ?? "Dismissed";
    } catch (error) {
      return { Failed: messageOf(error) };
    }
  }

  /** Asks about each file once a session, or with `again` whatever was said before. */
  async consent(consents: Consent[], again = false): Promise<void> {
    const { ctx } = this.#session;
    for (const consent of ctx?.hasUI ? consents : []) {
      const { path, hash, summary, refused, optional, confinable } = consent;
      if (!again && (refused || optional || this.#asked.has(path + hash))) continue;
      this.#asked.add(path + hash);
      const title = consent.loosens
        ? `Let this project loosen a server's confinement?\n${path.replace(/#[^#]*$/, "")}\n\n${summary}`
        : `Use this project's MCP settings? They can run commands and send data as you.\n${path}\n\n${summary}`;
      const choices = [ALLOW, ...(confinable ? [CONFINE] : []), LATER, NEVER];
      const choice = await this.inTurn(consent, async (signal) => ctx?.ui.select(title, choices, { signal }));
      if (choice === undefined || choice === LATER) continue;
      const Decide = { path, hash, allow: choice === ALLOW || choice === CONFINE, confine: choice === CONFINE };
      await this.#session.request("Edit", [this.#session.context, { Decide }]);
      // A file may bring more to ask about: an MCPorter file turns on imports, and an entry may name an envFile.
      await this.consent(
        (await this.#session.configure()).filter((more) => !consents.some((known) => known.path === more.path)),
      );
    }
  }

  withdraw(id: number): void {
    this.#open.get(id)?.abort();
  }

  withdrawAll(): void {
    for (const controller of this.#open.values()) controller.abort();
  }

  /** Undefined if the question was withdrawn while it waited. */
  inTurn<T>(key: number | object, show: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    const controller = new AbortController();
    this.#open.set(key, controller);
    const shown = this.#queue
      .then(() => (controller.signal.aborted ? undefined : show(controller.signal)))
      .finally(() => this.#open.delete(key));
    this.#queue = shown.catch(() => {});
    return shown;
  }

  async #show(ctx: ExtensionContext, server: string, dialog: Dialog, signal: AbortSignal): Promise<Answer> {
    const { ui } = ctx;
    const asks = `MCP server ${server} asks`;
    if ("Choose" in dialog)
      return typed(await ui.select(`${asks}: ${dialog.Choose.title}`, dialog.Choose.options, { signal }));
    if ("Input" in dialog)
      return typed(await ui.input(`${asks}: ${dialog.Input.title}`, dialog.Input.placeholder, { signal }));
    if ("Visit" in dialog)
      return (await ui.confirm(`${asks} to open a page`, `${dialog.Visit.title}\n\n${dialog.Visit.url}`, { signal }))
        ? "Agreed"
        : "Declined";
    if ("Relay" in dialog) return "Declined";
    const { model } = ctx;
    if (!model) return { Failed: "No model is selected in pi" };
    const { system, turns, max_tokens } = dialog.Sample;
    const request = [system, ...turns.map(({ text, images }) => text + " [image]".repeat(images.length))]
      .filter(Boolean)
      .join("\n\n");
    const preview =
      request.length > PREVIEW_CHARS
        ? `${request.slice(0, PREVIEW_CHARS)}… (${request.length} characters in all)`
        : request;
    if (!(await ui.confirm(`${asks} to use ${model.id}, for up to ${max_tokens} tokens`, preview, { signal })))
      return "Declined";
    return this.#sample(ctx, model, dialog.Sample, signal);
  }

  /** The model sees the server's messages and nothing of the conversation. */
  async #sample(
    ctx: ExtensionContext,
    model: NonNullable<ExtensionContext["model"]>,
    sample: Sample,
    signal: AbortSignal,
  ): Promise<Answer> {
    const nothing = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
    const usage = { ...nothing, totalTokens: 0, cost: { ...nothing, total: 0 } };
    const timestamp = Date.now();
    const messages = sample.turns.map(({ from_user, text, images }) => {
      const words = text ? [{ type: "text" as const, text }] : [];
      const pictures = images.map(([mimeType, data]) => ({ type: "image" as const, mimeType, data }));
      return from_user
        ? { role: "user" as const, content: [...words, ...pictures], timestamp }
        : {
            role: "assistant" as const,
            content: words,
            api: model.api,
            provider: model.provider,
            model: model.id,
            usage,
            stopReason: "stop" as const,
            timestamp,
          };
    });
    const options = { maxTokens: Math.min(sample.max_tokens, model.maxTokens), signal };
    const reply = await ctx.modelRegistry
      .streamSimple(model, { systemPrompt: sample.system ?? undefined, messages }, options)
      .result();
    this.#session.pi.appendUsage({
      kind: "mcp-sampling",
      provider: model.provider,
      model: model.id,
      usage: reply.usage,
    });
    // The provider's own words may name the user's account, so the server does not get them.
    if (reply.stopReason === "error" || reply.stopReason === "aborted") return { Failed: "The model gave no answer" };
    const text = reply.content.flatMap((block) => (block.type === "text" ? block.text : [])).join("");
    return { Sampled: { model: model.id, text, cut_short: reply.stopReason === "length" } };
  }
}

/** Escape cancels in the terminal. Another client may dismiss dialogs unseen, so there the browser can still finish. */
async function paste(ctx: ExtensionContext, server: string, signal: AbortSignal): Promise<Answer> {
  const title = `Waiting for the sign-in to ${server}. If the browser is on another machine, paste the URL that it ends on.`;
  const text = await ctx.ui.input(title, "http://127.0.0.1:…/callback?code=…", { signal });
  return text === undefined && ctx.mode === "tui" ? "Declined" : typed(text);
}
