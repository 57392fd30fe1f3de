// A made-up catalog of nine tools a server, with the size and the skewed vocabulary of real ones.
import { object } from "../support/mcp.mjs";
import { httpServer } from "../support/servers.mjs";

let seed = 1;
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}
const pick = (list) => list[Math.floor(list.length ** random()) - 1];
const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const SYLLABLES = [..."bcdfglmnprstv"].flatMap((consonant) => [..."aeiou"].map((vowel) => consonant + vowel));
const WORDS = times(5000, (i) => times(2 + (i % 3), () => SYLLABLES[Math.floor(random() * SYLLABLES.length)]).join(""));
const VERBS = ["get", "list", "create", "search", "update", "delete", "run", "send"];
const words = (n) => times(n, () => pick(WORDS)).join(" ");

function tool(i) {
  const properties = Object.fromEntries(
    times(1 + (i % 5), () => [pick(WORDS), { type: pick(["string", "number", "boolean"]), description: words(10) }]),
  );
  const name = `${pick(VERBS)}_${words(2).replace(" ", "_")}${i}`;
  return {
    name,
    description: `${pick(VERBS)} ${words(8)}. ${words(25)}.`,
    inputSchema: object(properties, Object.keys(properties).slice(0, 1)),
  };
}

export const query = () => `${pick(VERBS)} ${words(4)}`;

/** Serves that many servers over HTTP until this process ends, and gives their entries. */
export async function catalogServers(count) {
  const lists = times(count, () => times(9, tool));
  const on = { "tools/list": (_params, { response }) => ({ tools: lists[response.req.url.split("=")[1]] }) };
  const { entry } = await httpServer({ on });
  return Object.fromEntries(lists.map((_, i) => [`server${i}`, { url: `${entry.url}?n=${i}` }]));
}
