// The two kinds of screen in the panel: a list that can be filtered, and text that scrolls.
import type { Theme } from "@earendil-works/pi-coding-agent";
import type { KeyId } from "@earendil-works/pi-tui";
import type { Kit } from "./kit.ts";

/** A key, what it does, and the doing. */
export type Binding = [key: KeyId, label: string, run: () => unknown];

export interface View {
  title(): string;
  render(width: number, height: number): string[];
  bindings(): Binding[];
  /** True if the view used the key itself. */
  handle(data: string): boolean;
}

export interface Paint {
  tui: Kit["tui"];
  theme: Theme;
}

export function wrap({ tui }: Paint, lines: string[], width: number): string[] {
  return lines.flatMap((line) => tui.wrapTextWithAnsi(line, Math.max(1, width)));
}

/** How far a key moves through a list or a text. */
function step({ tui }: Paint, data: string, page: number): number | undefined {
  const steps: [KeyId, number][] = [
    ["up", -1],
    ["down", 1],
    ["pageUp", -page],
    ["pageDown", page],
    ["home", -Infinity],
    ["end", Infinity],
  ];
  return steps.find(([key]) => tui.matchesKey(data, key))?.[1];
}

const clamp = (n: number, max: number): number => Math.max(0, Math.min(n, max));

export interface ListSpec<T> {
  title(): string;
  items(): T[];
  name(item: T): string;
  /** What the filter looks through. */
  words(item: T): string;
  /** The cells of a row. Columns that do not fit are dropped from the right. */
  cells(item: T): string[];
  /** Shown under the list for the selected item, or for none. */
  details(item: T | undefined): string[];
  bindings(item: T): Binding[];
  /** Those that need no item. */
  general?(): Binding[];
  selected?: string;
}

export class List<T> implements View {
  readonly #paint: Paint;
  readonly #spec: ListSpec<T>;
  /** By name, so that the selection follows a row that moves. */
  #selected: string | undefined;
  #filter = "";
  #isTyping = false;
  #rows = 1;

  constructor(paint: Paint, spec: ListSpec<T>) {
    this.#paint = paint;
    this.#spec = spec;
    this.#selected = spec.selected;
  }

  title(): string {
    return (
      this.#spec.title() +
      (this.#isTyping || this.#filter
        ? this.#paint.theme.fg("accent", `  /${this.#filter}${this.#isTyping ? "▏" : ""}`)
        : "")
    );
  }

  render(width: number, height: number): string[] {
    const { tui, theme } = this.#paint;
    const [items, at] = this.#shown();
    this.#rows = Math.min(items.length, Math.max(3, Math.floor(height / 2)));
    const first = clamp(at - (this.#rows >> 1), items.length - this.#rows);
    const table = items.slice(first, first + this.#rows).map((item) => this.#spec.cells(item));
    const widths =
      table[0]?.map((_, column) =>
        Math.min(
          Math.max(...table.map((cells) => tui.visibleWidth(cells[column] ?? ""))),
          column === 0 ? width / 2 : width,
        ),
      ) ?? [];
    const rows = table.map((cells, i) => {
      const padded = cells.map((cell, column) => tui.truncateToWidth(cell, Math.floor(widths[column] ?? 0), "…", true));
      return (first + i === at ? theme.fg("accent", "› ") : "  ") + padded.join("  ").trimEnd();
    });
    if (items.length > this.#rows) rows.push(theme.fg("dim", `  ${at + 1} of ${items.length}`));
    if (items.length === 0 && this.#filter) rows.push(theme.fg("dim", "  Nothing matches."));
    const details = wrap(this.#paint, this.#spec.details(items[at]), width);
    const room = Math.max(1, height - rows.length - 1);
    return [
      ...rows,
      ...(rows.length > 0 ? [""] : []),
      ...(details.length > room ? [...details.slice(0, room - 1), theme.fg("dim", "…")] : details),
    ];
  }

  bindings(): Binding[] {
    const [items, at] = this.#shown();
    const item = items[at];
    const typing = (on: boolean) => (): void => {
      this.#isTyping = on;
    };
    if (this.#isTyping) return [["enter", "keep the filter", typing(false)]];
    const filter: Binding[] = this.#spec.items().length > 0 ? [["/", "filter", typing(true)]] : [];
    return [...(item === undefined ? [] : this.#spec.bindings(item)), ...(this.#spec.general?.() ?? []), ...filter];
  }

  handle(data: string): boolean {
    const { tui } = this.#paint;
    const [items, at] = this.#shown();
    const moved = step(this.#paint, data, this.#rows);
    const letters = tui.decodeKittyPrintable(data) ?? data;
    if (moved !== undefined) {
      const item = items[clamp(at + moved, items.length - 1)];
      this.#selected = item === undefined ? undefined : this.#spec.name(item);
    } else if (tui.matchesKey(data, "escape") && (this.#isTyping || this.#filter))
      [this.#filter, this.#isTyping] = ["", false];
    else if (this.#isTyping && tui.matchesKey(data, "backspace"))
      this.#filter = [...this.#filter].slice(0, -1).join("");
    else if (this.#isTyping && !/\p{Cc}/u.test(letters)) this.#filter += letters;
    else return false;
    return true;
  }

  /** The items that pass the filter, and the position of the selected one. */
  #shown(): [T[], number] {
    const words = this.#filter.toLowerCase().split(" ");
    const items = this.#spec
      .items()
      .filter((item) => words.every((word) => this.#spec.words(item).toLowerCase().includes(word)));
    const at = Math.max(
      0,
      items.findIndex((item) => this.#spec.name(item) === this.#selected),
    );
    if (items[at] !== undefined) this.#selected = this.#spec.name(items[at]);
    return [items, at];
  }
}

export class Pager implements View {
  readonly #paint: Paint;
  readonly #title: string;
  readonly #lines: () => string[];
  readonly #bindings: Binding[];
  #top = 0;
  #height = 1;

  constructor(paint: Paint, title: string, lines: () => string[], bindings: Binding[] = []) {
    this.#paint = paint;
    this.#title = title;
    this.#lines = lines;
    this.#bindings = bindings;
  }

  title(): string {
    return this.#title;
  }

  render(width: number, height: number): string[] {
    const lines = wrap(this.#paint, this.#lines(), width);
    if (lines.length <= height) return lines;
    this.#height = height - 1;
    this.#top = clamp(this.#top, lines.length - this.#height);
    const end = this.#top + this.#height;
    return [
      ...lines.slice(this.#top, end),
      this.#paint.theme.fg("dim", `↑↓ lines ${this.#top + 1}–${end} of ${lines.length}`),
    ];
  }

  bindings(): Binding[] {
    return this.#bindings;
  }

  handle(data: string): boolean {
    const moved = step(this.#paint, data, this.#height);
    this.#top = clamp(this.#top + (moved ?? 0), Number.MAX_SAFE_INTEGER);
    return moved !== undefined;
  }
}
