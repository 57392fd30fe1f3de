// Assertions that many tests share.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

export function holds(text, ...parts) {
  for (const part of parts)
    assert(text.includes(part), `${JSON.stringify(part)} is missing from:\n${text.slice(0, 1500)}`);
}

/** The call succeeded, and its text holds each of `parts`. */
export function says({ isError, text }, ...parts) {
  assert(!isError, `the call failed: ${text.slice(0, 1500)}`);
  holds(text, ...parts);
}

/** The call failed, and its text holds each of `parts`. */
export function fails({ isError, text }, ...parts) {
  assert(isError, `the call succeeded: ${text.slice(0, 1500)}`);
  holds(text, ...parts);
}

export const echoes = async (pi, server = "s") =>
  says(await pi.call(`mcp__${server}__echo`, { text: "héllo" }), "echo: héllo");

export function bounded({ text }) {
  assert(Buffer.byteLength(text) <= 50_000, `${Buffer.byteLength(text)} bytes reached the model`);
  assert(text.split("\n").length <= 2000, `${text.split("\n").length} lines reached the model`);
}

/** What the strictest model providers demand of a declared tool. One offender fails every request. */
export function providerSafe(tools) {
  for (const { name, parameters } of tools) {
    assert.match(name, /^[\w-]{1,64}$/);
    assert(parameters.type === "object" && parameters.properties, `${name}: the root is not an object with properties`);
    for (const key of ["anyOf", "oneOf", "allOf"]) assert(!(key in parameters), `${name}: ${key} at the root`);
    for (const key of Object.keys(parameters.properties)) assert.match(key, /^[\w.-]{1,64}$/);
  }
  assert.equal(new Set(tools.map(({ name }) => name)).size, tools.length, "two tools share a name");
}

export const filesHolding = (folder, text) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(text));
