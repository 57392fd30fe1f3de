// The start of a result as one line of plain text.

/** Lines that only draw something: a fence, a rule, or the line under a table's head. */
const DRAWING = /^(```.*|~~~.*|[-=*_|: ]{3,})$/;
const LINE_MARK = /^(#{1,6}|[-*+>])\s+/;
/** `_` is left alone, since it is far likelier part of a name. */
const EMPHASIS = /(?<![\w*/])\*\*(?=\S)([^*\n]+?)\*\*(?![\w*/])|`([^`\n]+)`/g;
const LINK = /(?<![\w\]])!?\[([^[\]\n]+)\]\((?:https?:|[./#])[^()\s]*\)/g;

function plain(line: string): string {
  const cells = /^\|.*\|$/.test(line) ? line.slice(1, -1).replace(/\s*\|\s*/g, ", ") : line;
  return cells.trim().replace(LINE_MARK, "").replace(EMPHASIS, "$1$2").replace(LINK, "$1");
}

export function preview(text: string): string {
  const lines = text.split("\n").map((line) => line.trim());
  if (/^(\{|\[\s*["{[])/.test(text)) return lines.join(" ");
  const shown = lines.filter((line) => line && !DRAWING.test(line)).map(plain);
  return (shown.length > 0 ? shown : lines).join(" · ").replace(/\s+/g, " ");
}
