// Draws calls and results: one line each when collapsed, everything when expanded.
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import type { Kit } from "./kit.ts";
import { preview } from "./preview.ts";

type Renderers = Pick<ToolDefinition, "renderCall" | "renderResult">;

/** A collapsed line never reads more of a text than this, however long it is. */
const PREVIEW_CHARS = 400;
/** pi's wrapping is slow on one enormous line, so such a line is broken first. */
const CHUNK_CHARS = 2000;
/** It is meant for the model, and would fill the line. */
const CAUTION = / \(untrusted server metadata[^)]*\)/;
const SECRET_KEY =
  /token(?!s)|secret|passw|passphrase|api.?key|access.?key|private.?key|authorization|cookie|credential/i;
const SECRET_VALUE =
  /\b(Bearer )[\w.~+/=-]{8,}|(:\/\/[^\s:/@"]{0,100}:)[^\s/@"]+(?=@)|([?&][\w-]{0,30}(?:token|key|secret|password)=)[^\s&"]+/gi;

/** The model's arguments, and results in a session from elsewhere, have not been through the bridge's cleaning. */
export const printable = (text: string): string => text.replace(/\t/g, "  ").replace(/[^\P{Cc}\n]/gu, "");

/** JSON with secrets masked. A preview leaves out what would not fit on a line anyway. */
export function showArguments(value: unknown, expanded: boolean): string {
  const replace = (key: string, member: unknown): unknown => {
    if (SECRET_KEY.test(key) && typeof member !== "boolean") return "***";
    if (Array.isArray(member) && !expanded) return member.slice(0, 20);
    if (typeof member !== "string") return member;
    return (expanded ? member : member.slice(0, PREVIEW_CHARS)).replace(SECRET_VALUE, "$1$2$3***");
  };
  const json = JSON.stringify(value, replace, expanded ? 2 : undefined) ?? "";
  return json === "{}" ? "" : printable(expanded ? json : json.slice(0, PREVIEW_CHARS));
}

/** The title and the arguments of a call, looking through the proxy to the tool behind it. */
function subject(label: string, input: Record<string, unknown>): [string, unknown] {
  if (label !== "mcporter") return [label, input];
  const { action, selector, query, args, argsJson, ...rest } = input;
  const title = [label, action, selector, query].filter((part) => typeof part === "string").join(" ");
  const given = args ?? argsJson ?? (action === "call" ? rest : {});
  try {
    return [title, typeof given === "string" ? JSON.parse(given) : given];
  } catch {
    // Its secrets cannot be told from the rest.
    return [title, { argsJson: "(not valid JSON)" }];
  }
}

export function renderers({ tui }: Kit, label: string): Renderers {
  const line = (text: string, ending = ""): Component => ({
    render: (width) => [
      tui.truncateToWidth(
        tui.truncateToWidth(text, Math.max(width / 2, width - tui.visibleWidth(ending)), "…") + ending,
        width,
        "…",
      ),
    ],
    invalidate() {},
  });
  const block = (text: string, paint: (text: string) => string, heading: string[] = []): Component => {
    const lines = text.split("\n").flatMap((long) => long.match(new RegExp(`.{1,${CHUNK_CHARS}}`, "gsu")) ?? [""]);
    return new tui.Text([...heading, ...lines.map(paint)].join("\n"), 0, 0);
  };
  return {
    renderCall(input, theme, { expanded }) {
      const [name, args] = subject(label, (input ?? {}) as Record<string, unknown>);
      const title = theme.fg("toolTitle", theme.bold(printable(name.slice(0, PREVIEW_CHARS)).replaceAll("\n", " ")));
      const [shown, muted] = [showArguments(args, expanded), (text: string): string => theme.fg("muted", text)];
      return expanded && shown ? block(shown, muted, [title]) : line(`${title} ${muted(shown)}`);
    },
    renderResult({ content }, { expanded }, theme, { isError, keyHint }) {
      const text = content
        .map((part) => (part.type === "text" ? part.text : `[${part.mimeType}]`))
        .join("\n")
        .trim();
      const paint = (part: string): string => theme.fg(isError ? "error" : "toolOutput", part);
      if (expanded) return block(printable(text), paint);
      const lines = text.split("\n").length;
      const more = lines > 1 ? `${lines} lines` : text.length > 60 ? `${text.length} characters` : "";
      const ending =
        more &&
        ` ${theme.fg("muted", `(${more},`)} ${keyHint("app.tools.expand", "to expand")}${theme.fg("muted", ")")}`;
      return line(paint(preview(printable(text.slice(0, PREVIEW_CHARS)).replace(CAUTION, ""))), ending);
    },
  };
}
