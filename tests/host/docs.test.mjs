// The config examples in the docs fit their schema, and load.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { ROOT } from "../../scripts/tools.mjs";
import { FLAT_FILE, test } from "../support/test.mjs";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const [fitsConfig, fitsPolicy] = ["mcp", "policy"].map((name) =>
  new Ajv({ allowUnionTypes: true }).compile(JSON.parse(read(`docs/${name}.schema.json`))),
);
const pages = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const examples = pages.flatMap((page) =>
  [...read(page).matchAll(/^```json\n(.*?)^```/gms)].map(([, text], i) => [`${page}, example ${i + 1}`, text]),
);

for (const [place, text] of examples) {
  test(`${place} loads`, async (t) => {
    const example = JSON.parse(text);
    const [fits, file] = example.version ? [fitsPolicy, "~/.pi/agent/mcporter.json"] : [fitsConfig, FLAT_FILE];
    assert(fits(example), JSON.stringify(fits.errors));
    t.machine.write({ [file]: text });
    const env = Object.fromEntries([...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, "value"]));
    const { status, stdout } = await t.cli(["list", "--cached", "--json"], { env });
    assert.deepEqual([status, JSON.parse(stdout).files], [0, [file]], stdout);
  });
}

test("the docs have examples, and the schemas refuse what the bridge refuses", () => {
  assert(examples.length > 3);
  assert(!fitsConfig({ s: { command: "x", exposure: "visible" } }));
  assert(!fitsConfig({ mcpServers: { s: { command: "x", sandbox: { netwrok: false } } } }));
  assert(!fitsPolicy({ version: 1, maxMatchedTools: 51 }));
});
