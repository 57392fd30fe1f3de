// One pi session's side of the bridge: its host, its config context, and what the host's events reach.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Dialogs } from "./dialogs.ts";
import { Host, type RequestOptions } from "./host.ts";
import type { Kit } from "./kit.ts";
import type { Change, Consent, Context, HostEvent, Notice, Requests } from "./protocol.ts";
import { Registry } from "./registry.ts";
import { isPiCommand, messageOf, type Services } from "./services.ts";

type Flags = ReturnType<Kit["agent"]["parseArgs"]>;

export class Session implements Services {
  readonly pi: ExtensionAPI;
  readonly kit: Kit;
  readonly registry: Registry = new Registry(this);
  readonly dialogs: Dialogs = new Dialogs(this);
  /** Called when an open status view is out of date. */
  readonly watchers = new Set<() => void>();
  /** Servers that are being added. Their state is reported when that is done. */
  readonly newcomers = new Set<string>();
  /** Set from the session's start until its end; pi's API throws outside that time. */
  ctx: ExtensionContext | undefined;
  /** Until the session starts, pi has not decided whether to trust the project, so only the user's files count. */
  context: Context = {
    project: process.cwd(),
    approve: false,
    trusted_by_pi: null,
    only_file: null,
    supplied: [],
    surface: "Pi",
  };
  readonly #flags: Flags;
  /** Changes to servers that extensions registered, which last for this session. */
  readonly #adjustments = new Map<string, object>();
  #host: Host | undefined;
  #restart: Promise<unknown> | undefined;
  #early: Notice[] = [];
  #isClosed = false;

  constructor(pi: ExtensionAPI, kit: Kit, flags: Flags) {
    this.pi = pi;
    this.kit = kit;
    this.#flags = flags;
  }

  /** Starts the host if it is not running. After a crash it is brought up to date first. */
  request<K extends keyof Requests>(kind: K, input: Requests[K][0], options?: RequestOptions): Promise<Requests[K][1]> {
    if (this.#isClosed) return Promise.reject(new Error("This pi session has ended."));
    if (!this.#host || this.#host.ended) {
      const host = new Host(this.#flags.excludeTools ?? [], (event) => this.#receive(host, event));
      if (this.#host) {
        this.dialogs.withdrawAll();
        const restart = host.request("Configure", this.context).then(() => this.ctx && host.request("Begin", null));
        this.#restart = restart.finally(() => {
          this.#restart = undefined;
        });
      }
      this.#host = host;
    }
    const host = this.#host;
    return this.#restart
      ? this.#restart.then(() => host.request(kind, input, options))
      : host.request(kind, input, options);
  }

  async start(ctx: ExtensionContext): Promise<Consent[]> {
    this.ctx = ctx;
    this.#isClosed = false;
    // pi calls a project trusted, unasked, when it has none of the files that pi protects.
    const trusted = ctx.isProjectTrusted();
    const wasAsked = !trusted || this.kit.agent.hasTrustRequiringProjectResources(ctx.cwd);
    this.context = {
      ...this.context,
      project: ctx.cwd,
      approve: (this.#flags.projectTrustOverride && (trusted && isPiCommand() ? true : null)) ?? null,
      trusted_by_pi: wasAsked ? trusted : null,
    };
    for (const notice of this.#early.splice(0)) this.#notice(notice);
    this.registry.prompts.register();
    const consents = await this.configure();
    await this.request("Begin", null, { unlessStalled: true });
    return consents;
  }

  /** Reads the config again, and gives the project files that wait for consent. */
  configure(): Promise<Consent[]> {
    this.context.supplied = (this.ctx ? this.pi.getMcpServers() : []).map(({ name, config, extensionPath }) => ({
      name,
      source: extensionPath,
      is_for_project: false,
      entry_json: JSON.stringify({ ...config, ...this.#adjustments.get(name) }),
    }));
    return this.request("Configure", this.context, { unlessStalled: true });
  }

  async edit(change: Change): Promise<string> {
    const done = await this.request("Edit", [this.context, change]);
    await this.configure();
    return done;
  }

  /** Sets one key of a server's entry. */
  async set(row: { name: string; source: string }, key: string, value: unknown, inProject = false): Promise<string> {
    const isSupplied = this.context.supplied.some(
      ({ name, source }) => name === row.name && source.endsWith(row.source.replace(/^~/, "")),
    );
    if (!isSupplied)
      return this.edit({ Set: { server: row.name, key, value_json: JSON.stringify(value), in_project: inProject } });
    this.#adjustments.set(row.name, { ...this.#adjustments.get(row.name), [key]: value });
    await this.configure();
    return "Changed for this session, since an extension registers this server.";
  }

  notify(text: string, level: "info" | "warning" | "error" = "info"): void {
    if (this.ctx?.hasUI) this.ctx.ui.notify(text, level);
    else if (this.ctx) console.error(text);
  }

  /** pi's SDK disposes of a session without an event. Its API then throws. */
  get isDisposed(): boolean {
    try {
      this.pi.getFlag("mcp");
      return false;
    } catch {
      return true;
    }
  }

  async close(): Promise<void> {
    this.dialogs.withdrawAll();
    this.registry.close();
    this.ctx = undefined;
    this.#isClosed = true;
    await this.#host?.close();
  }

  #receive(host: Host, event: HostEvent): void {
    if (this.#isClosed) return;
    try {
      if ("Notice" in event) this.#notice(event.Notice);
      else if ("Withdraw" in event) this.dialogs.withdraw(event.Withdraw);
      else if ("Ask" in event) void this.dialogs.ask(event.Ask).then((answer) => host.answer(event.Ask.id, answer));
    } catch (error) {
      // Thrown from a stream's handler, it would end pi.
      this.notify(`MCP: ${messageOf(error)}`, "error");
    }
  }

  #warn(text: string): void {
    if (![...this.newcomers].some((name) => text.startsWith(`MCP: ${name}: `))) this.notify(text, "warning");
  }

  #notice(notice: Notice): void {
    if (notice === "Changed") for (const watcher of this.watchers) watcher();
    else if ("Update" in notice) this.registry.update(notice.Update);
    else if (!this.ctx) this.#early.push(notice);
    else if ("Pending" in notice) this.registry.expect(notice.Pending);
    else if ("Settled" in notice) this.registry.settle(...notice.Settled);
    else if ("Reach" in notice) this.registry.activate(notice.Reach);
    else if ("Warning" in notice) this.#warn(notice.Warning);
    else this.ctx.ui.setStatus("mcp", notice.Footer ? this.ctx.ui.theme.fg("warning", notice.Footer) : undefined);
  }
}
