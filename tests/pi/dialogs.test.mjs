// A server asks the user something, or offers a prompt.
import assert from "node:assert/strict";
import { says } from "../support/expect.mjs";
import { object, say } from "../support/mcp.mjs";
import { test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const question = { message: "Which city?", requestedSchema: object({ city: { type: "string" } }, ["city"]) };
const tools = {
  ask: { run: async (_args, peer) => say(JSON.stringify((await peer.ask("elicitation/create", question)).result)) },
};
/** Types "Oslo" and takes the first choice of every list. */
const obliging = ({ method, options }) =>
  method === "confirm" ? { confirmed: true } : { value: options?.[0] ?? "Oslo" };

test("the user's answer reaches the server", async (t) => {
  const pi = await t.ready(await t.stdio({ tools }), { answer: obliging });
  says(await pi.call("mcp__s__ask"), '"accept"', '"city":"Oslo"');
  assert.match(pi.shown(), /Which city/);
});

test("a dismissed question is cancelled", async (t) => {
  const result = await (await t.ready(await t.stdio({ tools }))).call("mcp__s__ask");
  assert.match(result.text, /"action":"(cancel|decline)"/);
});

test("a prompt is a slash command", async (t) => {
  const on = {
    "prompts/list": () => ({ prompts: [{ name: "review", arguments: [{ name: "file", required: true }] }] }),
    "prompts/get": ({ arguments: { file } }) => ({
      messages: [{ role: "user", content: { type: "text", text: `Review ${file} closely` } }],
    }),
  };
  const pi = await t.ready(await t.stdio({ capabilities: { tools: {}, prompts: {} }, on }));
  const offered = async () =>
    (await pi.rpc({ type: "get_commands" })).data.commands.find(({ name }) => name.endsWith("mcp__s__review"));
  await pi.command(`/${(await until(offered, "the command is offered")).name} main.rs`);
  await until(
    () =>
      pi.events.some(
        (event) => event.message?.role === "user" && JSON.stringify(event).includes("Review main.rs closely"),
      ),
    "the prompt is sent",
  );
});
