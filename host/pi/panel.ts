// /mcp in the terminal: the servers, their tools, and what can be done to them.
import type { ExtensionCommandContext, ThemeColor } from "@earendil-works/pi-coding-agent";
import type { Component, TUI } from "@earendil-works/pi-tui";
import { acceptChanges, logIn, logOut, reconnect } from "./actions.ts";
import { addServers, giveSecrets, importServers } from "./adding.ts";
import { confinementView } from "./confinement.ts";
import { printable } from "./draw.ts";
import type { FollowUps, Overview, ServerRow } from "./protocol.ts";
import { messageOf } from "./services.ts";
import type { Session } from "./session.ts";
import { showTools } from "./tool-list.ts";
import { type Binding, List, Pager, type Paint, type View, wrap } from "./views.ts";

const MARKS: Record<ServerRow["health"], [string, ThemeColor]> = {
  Attention: ["✗", "error"],
  Busy: ["◐", "warning"],
  Good: ["●", "success"],
  Off: ["○", "dim"],
};
/** Lines that pi's footer and the panel's own frame take. */
const CHROME_LINES = 9;
const MAX_BODY_LINES = 30;
const STDERR_PREVIEW_LINES = 4;

/** Gives what to tell the user once the panel has closed. */
export async function showPanel(session: Session, ctx: ExtensionCommandContext): Promise<string | undefined> {
  const state = await load(session);
  const sequel = await ctx.ui.custom<Sequel | undefined>(
    (screen, theme, _keys, done) => new Panel(session, screen, { tui: session.kit.tui, theme }, state, done),
  );
  return sequel?.(ctx);
}

/** Work that has dialogs of its own, and for which the panel closes. */
type Sequel = (ctx: ExtensionCommandContext) => Promise<string | undefined>;
type State = Overview & FollowUps;

async function load(session: Session): Promise<State> {
  const [overview, followUps] = await Promise.all([
    session.request("Status", null),
    session.request("FollowUps", null),
  ]);
  return { ...overview, ...followUps };
}

const tokens = (n: number): string => (n >= 1000 ? `${(n / 1000).toFixed(1)}k` : `${n}`);

class Panel implements Component {
  readonly #session: Session;
  readonly #screen: TUI;
  readonly #paint: Paint;
  readonly #close: (sequel?: Sequel) => void;
  readonly #views: View[];
  #overview: State;
  #message = "";

  constructor(session: Session, screen: TUI, paint: Paint, overview: State, close: (sequel?: Sequel) => void) {
    this.#session = session;
    this.#screen = screen;
    this.#paint = paint;
    this.#overview = overview;
    this.#close = close;
    this.#views = [this.#servers()];
    session.watchers.add(this.#refresh);
  }

  dispose(): void {
    this.#session.watchers.delete(this.#refresh);
  }

  invalidate(): void {}

  render(width: number): string[] {
    const { tui, theme } = this.#paint;
    const [view, inner] = [this.#view(), width - 2];
    const bindings = [...view.bindings(), ["esc", this.#views.length > 1 ? "back" : "close"]];
    // A no-break space keeps each key with its label when the line wraps.
    const keys = bindings
      .map(([key, label]) => `${theme.fg("accent", key)}${theme.fg("muted", ` ${label}`.replaceAll(" ", "\u00a0"))}`)
      .join("  ");
    const footer = wrap(this.#paint, [...(this.#message ? [this.#message] : []), keys], inner);
    const height = Math.max(6, Math.min(MAX_BODY_LINES, this.#screen.terminal.rows - CHROME_LINES - footer.length));
    const lines = [theme.bold(view.title()), "", ...view.render(inner, height), "", ...footer];
    const rule = theme.fg("border", "─".repeat(width));
    return [rule, ...lines.map((line) => tui.truncateToWidth(` ${line}`, width, "…")), rule];
  }

  handleInput(data: string): void {
    const { tui } = this.#paint;
    const view = this.#view();
    this.#message = "";
    if (tui.matchesKey(data, "ctrl+c")) this.#close();
    else if (view.handle(data)) this.#screen.requestRender();
    else if (tui.matchesKey(data, "escape")) this.#back();
    else void this.#run(view.bindings().find(([key]) => tui.matchesKey(data, key)));
  }

  #view(): View {
    return this.#views.at(-1) as View;
  }

  #back(): void {
    if (this.#views.length === 1) this.#close();
    else this.#views.pop();
    this.#screen.requestRender();
  }

  readonly #refresh = async (): Promise<void> => {
    this.#overview = await load(this.#session).catch(() => this.#overview);
    this.#screen.requestRender();
  };

  /** The panel stays usable meanwhile, and shows what the action said. */
  async #run(binding: Binding | undefined): Promise<void> {
    const { theme } = this.#paint;
    try {
      const working = binding?.[2]();
      this.#screen.requestRender();
      const said = await working;
      if (typeof said === "string") this.#message = theme.fg("muted", said.split("\n")[0] ?? "");
    } catch (error) {
      this.#message = theme.fg("error", messageOf(error));
    }
    await this.#refresh();
  }

  #servers(): View {
    const { theme } = this.#paint;
    const dim = (text: string): string => theme.fg("dim", text);
    return new List<ServerRow>(this.#paint, {
      title: () =>
        `MCP servers ${dim(`~${tokens(this.#overview.servers.reduce((sum, row) => sum + row.context_tokens, 0))} tokens in every request`)}`,
      items: () => this.#overview.servers,
      name: (row) => row.name,
      words: (row) => `${row.name} ${row.state} ${row.exposure} ${row.source}`,
      cells(row) {
        const [mark, colour] = MARKS[row.health];
        const tools = row.tool_count === null ? "" : `${row.tool_count} tool${row.tool_count === 1 ? "" : "s"}`;
        const exposure = [row.exposure, row.confinement, row.holders && "shared"].filter(Boolean).join(", ");
        return [
          `${theme.fg(colour, mark)} ${row.name}`,
          theme.fg(colour, row.state),
          tools,
          exposure,
          dim(`~${tokens(row.context_tokens)} tok`),
          dim(row.source),
        ];
      },
      details: (row) => [
        ...this.#overview.problems.map((problem) => theme.fg("error", problem)),
        ...(row ? this.#details(row, STDERR_PREVIEW_LINES) : []),
        ...(this.#overview.servers.length === 0
          ? ["No servers yet. Press a, and paste a server's URL, its command line or the block from its README."]
          : []),
        ...this.#overview.notes.map(dim),
      ],
      bindings: (row) => this.#actions(row),
      general: () => {
        const { importable } = this.#overview;
        const add: Binding = ["a", "add", () => this.#close((ctx) => addServers(this.#session, ctx, ""))];
        const copy = (): void => this.#close((ctx) => importServers(this.#session, ctx, ""));
        return importable.length > 0 ? [add, ["i", `import from ${importable.join(", ")}`, copy]] : [add];
      },
    });
  }

  #details(row: ServerRow, stderrLines: number): string[] {
    const { theme } = this.#paint;
    const painted = (colour: ThemeColor, text: string | null): string[] =>
      text
        ? printable(text)
            .split("\n")
            .map((line) => theme.fg(colour, line))
        : [];
    // A failure already quotes the end of stderr.
    const stderr = row.problem && stderrLines < Infinity ? [] : painted("dim", row.stderr).slice(-stderrLines);
    return [
      ...painted("muted", `${row.summary}\nfrom ${row.source}`),
      ...painted("error", row.problem),
      ...painted("warning", row.changes && "Some tools have changed since they were accepted: press c."),
      ...row.notes.flatMap((note) => painted("muted", note)),
      ...(stderr.length > 0 ? [theme.fg("muted", "stderr:"), ...stderr] : []),
    ];
  }

  #actions(row: ServerRow): Binding[] {
    const session = this.#session;
    const open = (view: View): void => void this.#views.push(view);
    const current = (): ServerRow => this.#overview.servers.find(({ name }) => name === row.name) ?? row;
    const toggle = row.enabled ? "disable" : "enable";
    const all: [boolean, ...Binding][] = [
      [row.enabled, "enter", "tools", () => showTools(session, this.#paint, row, open)],
      [row.can_sign_in && row.state !== "connected", "l", "sign in", () => this.#close(() => logIn(session, row.name))],
      [
        this.#overview.inputs.some(({ server }) => server === row.name),
        "k",
        "secrets",
        () => this.#close((ctx) => giveSecrets(session, ctx, row.name)),
      ],
      [row.changes !== null, "c", "changes", () => open(this.#changes(row))],
      [row.enabled, "r", "reconnect", () => reconnect(session, row.name)],
      [true, "e", toggle, () => session.set(row, "enabled", !row.enabled)],
      [
        !row.in_project && session.ctx?.isProjectTrusted() === true,
        "p",
        `${toggle} here`,
        () => session.set(row, "enabled", !row.enabled, true),
      ],
      [row.exposures.length > 0, "x", "exposure", () => open(this.#exposures(row))],
      [row.sandbox !== null, "s", "sandbox", () => confinementView(session, this.#paint, current).then(open)],
      [row.can_sign_in && !row.needs_sign_in, "o", "sign out", () => logOut(session, row.name)],
      [true, "d", "details", () => open(new Pager(this.#paint, row.name, () => this.#details(current(), Infinity)))],
    ];
    return all.filter(([offered]) => offered).map(([, ...binding]) => binding);
  }

  #exposures(server: ServerRow): View {
    const choose = (exposure: string): Promise<string> => {
      this.#back();
      return this.#session.set(server, "exposure", exposure);
    };
    return new List<[string, string]>(this.#paint, {
      title: () => `Exposure of ${server.name}`,
      items: () => server.exposures,
      selected: server.exposure,
      name: ([name]) => name,
      words: (choice) => choice.join(" "),
      cells: ([name, meaning]) => [
        `${name === server.exposure ? "✓" : " "} ${name}`,
        this.#paint.theme.fg("dim", meaning),
      ],
      details: () => [],
      bindings: ([name]) => [["enter", "save", () => choose(name)]],
    });
  }

  #changes(server: ServerRow): View {
    const colour = (line: string): ThemeColor =>
      line.startsWith("+") ? "toolDiffAdded" : line.startsWith("-") ? "toolDiffRemoved" : "accent";
    const lines = printable(server.changes ?? "")
      .split("\n")
      .map((line) => this.#paint.theme.fg(colour(line), line));
    const accept = (): Promise<string> => {
      this.#back();
      return acceptChanges(this.#session, server.name);
    };
    return new Pager(this.#paint, `Changed tools of ${server.name}`, () => lines, [["a", "accept", accept]]);
  }
}
