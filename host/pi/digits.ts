// Numbers that JavaScript cannot hold. pi and its hooks get the nearest double, and the server gets the digits.

/** A JSON value in which each number that a double would round is kept as it was written. */
export type Exact = { tree: unknown };

/** A double holds any 15 digits. */
const LONG_NUMBER = /\d[\d.]{15}/;

/** Undefined if parsing `json` as usual loses nothing, or fails. */
export function readExact(json: string): Exact | undefined {
  if (!LONG_NUMBER.test(json)) return undefined;
  let isRounded = false;
  try {
    const tree = JSON.parse(json, (_key, value, { source }) => {
      if (typeof value !== "number" || !source || String(value) === source) return value;
      isRounded = true;
      return JSON.rawJSON(source);
    });
    return isRounded ? { tree } : undefined;
  } catch {
    return undefined;
  }
}

/** `value` as JSON, with the written digits of each number that is still what `exact` has in its place. */
export function stringifyExact(value: unknown, exact: Exact | undefined): string {
  return JSON.stringify(exact ? withDigits(value, exact.tree) : value);
}

function withDigits(value: unknown, written: unknown): unknown {
  if (JSON.isRawJSON(written)) return Number(written.rawJSON) === value ? written : value;
  if (typeof value !== "object" || value === null || typeof written !== "object" || written === null) return value;
  const at = (key: string | number): unknown => (written as Record<string, unknown>)[key];
  if (Array.isArray(value)) return value.map((item, i) => withDigits(item, at(i)));
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withDigits(member, at(key))]));
}
