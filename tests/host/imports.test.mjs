// Imports run one way, in Rust and in the shim.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../../scripts/tools.mjs";

/** Each source file below a folder, less comments and tests, by its name. */
function sources(folder, ending) {
  const names = readdirSync(join(ROOT, folder), { recursive: true });
  const code = (name) => readFileSync(join(ROOT, folder, name), "utf8").split(/#\[cfg\(test\)\]\nmod tests \{/)[0];
  const own = names.filter((name) => name.endsWith(ending) && !name.includes("tests"));
  return new Map(own.map((name) => [name, code(name).replace(/^\s*\/\/.*/gm, "")]));
}

/** `a::{b, c::d}` becomes `a::b, a::c::d`. */
function flattened(code) {
  const spread = (_all, start, items) => items.split(",").map((item) => start + item.trim());
  const next = code.replace(/((?:\w+::)+)\{([^{}]*)\}/g, spread);
  return next === code ? code : flattened(next);
}

function rustImports(folder) {
  const pathOf = (name) =>
    name
      .replace(/\.rs$/, "")
      .split("/")
      .filter((part) => !["mod", "lib", "main"].includes(part));
  const files = sources(folder, ".rs");
  const modules = new Set([...files.keys()].map((name) => pathOf(name).join("::")));
  function target(own, written) {
    const path = written[0] === "crate" ? [] : [...own];
    for (const part of written.filter((part) => !["crate", "self"].includes(part))) {
      if (part === "super") path.pop();
      else if (modules.has([...path, part].join("::"))) path.push(part);
      else break;
    }
    return path.join("::");
  }
  const edges = ([name, code]) => {
    const paths = flattened(code).match(/(?<![\w:])\w+(::\w+)+/g) ?? [];
    return [pathOf(name).join("::"), paths.map((path) => target(pathOf(name), path.split("::")))];
  };
  return new Map([...files].map(edges));
}

const shimImports = (folder) =>
  new Map(
    [...sources(folder, ".ts")].map(([name, code]) => [
      name,
      [...code.matchAll(/"\.\/([\w-]+\.ts)"/g)].map(([, to]) => to),
    ]),
  );

function cycles(imports) {
  const found = [];
  const done = new Set();
  function visit(module, trail) {
    if (trail.includes(module)) return found.push([...trail.slice(trail.indexOf(module)), module].join(" → "));
    if (done.has(module)) return;
    for (const next of new Set(imports.get(module))) if (next !== module) visit(next, [...trail, module]);
    done.add(module);
  }
  for (const module of imports.keys()) visit(module, []);
  return found;
}

for (const [folder, read, from, to] of [
  ["guest/src", rustImports, "catalog::pins", "text"],
  ["host/src", rustImports, "roles::auth", "wasm"],
  ["host/confine/src", rustImports, "linux::broker::files", "linux::lookup"],
  ["host/cli", rustImports, "", "pipe"],
  ["host/pi", shimImports, "host.ts", "locate.ts"],
]) {
  test(`${folder} has no import cycle`, () => {
    const imports = read(folder);
    assert(imports.get(from).includes(to), "a known import was not seen");
    assert.deepEqual(cycles(imports), []);
  });
}

test("a cycle is found", () => {
  assert.deepEqual(cycles(new Map(Object.entries({ a: ["b"], b: ["c"], c: ["b"] }))), ["b → c → b"]);
});
