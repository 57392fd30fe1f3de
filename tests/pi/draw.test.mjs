// How calls and results are drawn.
import assert from "node:assert/strict";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import * as tui from "@earendil-works/pi-tui";
import { renderers } from "../../host/pi/draw.ts";

const theme = { fg: (_colour, text) => text, bold: String };
const { renderCall, renderResult } = renderers({ tui }, "mcporter");
const lines = (component) => component.render(80).map((line) => stripVTControlCharacters(line).trimEnd());
const result = (text, expanded) =>
  lines(renderResult({ content: [{ type: "text", text }] }, { expanded }, theme, { keyHint: () => "expand" }));

test("a call shows its tool and arguments, without secrets", () => {
  const input = { action: "call", selector: "s.t", argsJson: '{"apiKey":"k","url":"db://u:pw@h","n":1}' };
  assert.deepEqual(lines(renderCall(input, theme, {})), [
    'mcporter call s.t {"apiKey":"***","url":"db://u:***@h","n":1}',
  ]);
  assert.deepEqual(lines(renderCall(input, theme, { expanded: true })).slice(1, 3), ["{", '  "apiKey": "***",']);
});

test("a result is one line when collapsed and whole when expanded", () => {
  assert.deepEqual(result("a\nb\u0007", false), ["a · b (2 lines, expand)"]);
  assert.deepEqual(result("a\nb\u0007", true), ["a", "b"]);
  const enormous = "x".repeat(50_000);
  assert.match(result(enormous, false).join("\n"), /^x+… \(50000 characters, expand\)$/);
  assert.equal(result(enormous, true).join(""), enormous);
});

test("a collapsed result is text without Markdown's marks, and other text stays as it is", () => {
  const markdown = "# Report\n\n- **Topic**: `tides`\n---\n| a | b |\n|---|---|\n[More](https://example.com)";
  assert.deepEqual(result(markdown, false), ["Report · Topic: tides · a, b · More (7 lines, expand)"]);
  for (const text of ["2**3**4 in __init__.py", "src/**/a/**/b", "calls[0](x)", '{"a":"**b**"}', "-1", "---"])
    assert.deepEqual(result(text, false), [text]);
});
