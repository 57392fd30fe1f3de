// An MCP server that costs as little as Node allows. Run as a program it speaks stdio; with `http` it prints a port.
// With `tasks` each call is a task that is soon done, and with `crowded` it has 500 more tools.
import { createServer as createHttp } from "node:http";
import { createServer as createHttps } from "node:https";
import { text } from "node:stream/consumers";
import { PNG } from "../support/expect.mjs";
import { onLines } from "../support/waiting.mjs";

const [mode, tls] = process.argv.slice(2);

const rows = () =>
  Array.from({ length: 72_000 }, (_, id) => ({
    id,
    title: `Résumé of item ${id}`,
    state: "open",
    url: `https://example.com/items/${id}`,
  }));
const say = (text) => ({ content: [{ type: "text", text }] });
const fixed = {
  large: () =>
    say(
      rows()
        .map((row) => JSON.stringify(row))
        .join("\n"),
    ),
  prose: () => say(`A "line" of prose, with an é.\n`.repeat(35_000)),
  dense: () => ({ ...say("Rows"), structuredContent: { rows: rows() } }),
  image: () => ({
    content: [
      {
        type: "image",
        mimeType: "image/png",
        data: Buffer.concat([Buffer.from(PNG, "base64"), Buffer.alloc(3 << 20)]).toString("base64"),
      },
    ],
  }),
};
const made = {};
function call({ name, arguments: { text = "" } }) {
  if (name === "echo") return JSON.stringify(say(text.slice(0, 100)));
  made[name] ??= JSON.stringify(fixed[name]());
  return made[name];
}
const inputSchema = { type: "object", properties: { text: { type: "string" } } };
const crowd = Array.from({ length: mode === "crowded" ? 500 : 0 }, (_, n) => `get_item_${n}`);
const execution = mode === "tasks" ? { taskSupport: "optional" } : undefined;
let taskResult;
function startTask(params) {
  taskResult = call(params);
  return JSON.stringify({ task: { taskId: "last", status: "working", pollInterval: 1000 } });
}
const results = {
  initialize: () =>
    JSON.stringify({
      protocolVersion: "2025-11-25",
      capabilities: { tools: {}, tasks: execution && { requests: { tools: { call: {} } } } },
      serverInfo: { name: "bench", version: "1" },
    }),
  "tools/list": () =>
    JSON.stringify({
      tools: ["echo", ...Object.keys(fixed), ...crowd].map((name) => ({
        name,
        description: name,
        inputSchema,
        execution,
      })),
    }),
  "tools/call": execution ? startTask : call,
  "tasks/get": () => JSON.stringify({ taskId: "last", status: "completed" }),
  "tasks/result": () => taskResult,
};

function answer(json) {
  const { id, method, params } = JSON.parse(json);
  if (id === undefined) return "";
  const body = results[method]
    ? `"result":${results[method](params)}`
    : '"error":{"code":-32601,"message":"Method not found"}';
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${body}}\n`;
}

async function attend(request, response) {
  if (request.method !== "POST") return response.writeHead(405).end();
  const reply = answer(await text(request));
  if (!reply) return response.writeHead(202).end();
  if (request.url === "/events")
    return response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${reply}\n`);
  return response.writeHead(200, { "content-type": "application/json" }).end(reply);
}

if (mode === "http") {
  const server = (tls ? createHttps(JSON.parse(tls), attend) : createHttp(attend)).listen(0, "127.0.0.1", () =>
    console.log(server.address().port),
  );
  process.stdin.resume().on("end", () => process.exit());
} else onLines(process.stdin, (line) => process.stdout.write(answer(line)));
