// An MCP server that costs as little as Node allows. Run as a program it speaks stdio; with `http` it prints a port.
import { createServer as createHttp } from "node:http";
import { createServer as createHttps } from "node:https";
import { text } from "node:stream/consumers";
import { PNG } from "../support/expect.mjs";
import { onLines } from "../support/waiting.mjs";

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
const results = {
  initialize: () =>
    JSON.stringify({
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "bench", version: "1" },
    }),
  "tools/list": () =>
    JSON.stringify({
      tools: ["echo", ...Object.keys(fixed)].map((name) => ({ name, description: name, inputSchema })),
    }),
  "tools/call": call,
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

const [transport, tls] = process.argv.slice(2);
if (transport === "http") {
  const server = (tls ? createHttps(JSON.parse(tls), attend) : createHttp(attend)).listen(0, "127.0.0.1", () =>
    console.log(server.address().port),
  );
  process.stdin.resume().on("end", () => process.exit());
} else onLines(process.stdin, (line) => process.stdout.write(answer(line)));
