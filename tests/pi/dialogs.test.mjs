// A server asks the user something, or offers a prompt.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { PI, ROOT } from "../../scripts/tools.mjs";
import { holds, says } from "../support/expect.mjs";
import { mirror, object, say } from "../support/mcp.mjs";
import { scriptedModel } from "../support/model.mjs";
import { direct, PI_FILE, test } from "../support/test.mjs";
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

/** pi with a server whose tool `ask` makes this request, and gives the reply. */
async function asking(t, method, params, options) {
  const run = async (_args, peer) => mirror(await peer.ask(method, params));
  return t.ready(await t.stdio({ tools: { ask: { run } } }), options);
}

test("a form names its server, fills in defaults and asks again after an invalid value", async (t) => {
  const requestedSchema = object({ age: { type: "integer", minimum: 18 }, city: { type: "string", default: "Oslo" } }, [
    "age",
  ]);
  const typed = ["7", "30", ""];
  const answer = ({ options }) => ({ value: options?.[0] ?? typed.shift() });
  const pi = await asking(t, "elicitation/create", { message: "Who are you?", requestedSchema }, { answer });
  says(await pi.call("mcp__s__ask"), '{"age":30,"city":"Oslo"}');
  holds(pi.shown(), "MCP server s asks", "At least 18");
});

test("a page is shown to the user before it is opened", async (t) => {
  const pi = await asking(
    t,
    "elicitation/create",
    { mode: "url", message: "Pay", url: "http://127.0.0.1:1/pay" },
    { answer: obliging },
  );
  says(await pi.call("mcp__s__ask"), '"accept"');
  holds(pi.shown(), "http://127.0.0.1:1/pay");
});

for (const confirmed of [true, false]) {
  test(`sampling reaches the model, without the conversation, if the user agrees: ${confirmed}`, async (t) => {
    const params = { maxTokens: 9, messages: [{ role: "user", content: { type: "text", text: "Name a colour" } }] };
    const pi = await asking(t, "sampling/createMessage", params, { answer: () => ({ confirmed }) });
    const { results, requests } = await pi.prompt("private words", [["mcp__s__ask"]]);
    says(results[0], confirmed ? '"text":"done"' : "did not allow");
    const sampled = requests.filter(({ messages }) => !JSON.stringify(messages).includes("private words"));
    assert.deepEqual(
      sampled.map(({ messages }) => messages.length),
      confirmed ? [1] : [],
    );
  });
}

test("without a UI a question is declined", async (t) => {
  const server = await t.stdio({ tools });
  t.machine.write({ [PI_FILE]: direct({ s: server.entry }) });
  const model = await scriptedModel(t.machine);
  t.after(model.close);
  model.script = [[["mcp__s__ask"]]];
  const printing = spawn(process.execPath, [PI, "-e", ROOT, ...model.flags, "-p", "go"], {
    cwd: t.machine.cwd,
    env: t.machine.env,
    stdio: "ignore",
  });
  assert.deepEqual(await once(printing, "exit"), [0, null]);
  holds(model.requests[1].messages.at(-1).content, '"decline"');
});

test("a prompt's arguments are completed by its server", async (t) => {
  const on = {
    "prompts/list": () => ({ prompts: [{ name: "review", arguments: [{ name: "file" }, { name: "style" }] }] }),
    "completion/complete": ({ argument, context }) => ({
      completion: { values: [`${argument.value}se for ${context.arguments.file}`] },
    }),
  };
  const host = await t.host({ s: (await t.stdio({ capabilities: { prompts: {}, completions: {} }, on })).entry });
  const { whole } = await host.perform("s", { CompletePrompt: { prompt: "review", line: "a.rs ter" } }, true);
  assert.deepEqual(whole, [{ value: "a.rs 'terse for a.rs'", label: "terse for a.rs" }]);
});

test("a project's servers start once the user has seen their commands and agreed, which is remembered", async (t) => {
  const server = await t.stdio();
  const first = await t.pi({ files: { ".mcp.json": direct({ p: server.entry }) }, answer: obliging });
  await first.tool("mcp__p__echo");
  holds(first.shown(), server.entry.args.join(" "));
  const second = await t.pi();
  await second.tool("mcp__p__echo");
  assert.equal(second.shown(), "");
});

test("prompts whose names look alike each get a command", async (t) => {
  const on = { "prompts/list": () => ({ prompts: ["翻译", "总结", "a.b", "a b", "a_b"].map((name) => ({ name })) }) };
  const pi = await t.ready(await t.stdio({ capabilities: { tools: {}, prompts: {} }, on }));
  const names = (await pi.rpc({ type: "get_commands" })).data.commands
    .map(({ name }) => name)
    .filter((name) => name.startsWith("mcp__s__"));
  assert(names.length === 5 && names.includes("mcp__s__翻译") && names.includes("mcp__s__a_b"), names.join());
});
