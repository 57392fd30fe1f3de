// The least that a pi extension can do to call the benchmark's servers: no handshake, timeout, check or saved output.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { onLines } from "../support/waiting.mjs";

export default function (pi) {
  const { pipe, web } = JSON.parse(readFileSync("bare.json"));
  const [child, waiting] = [spawn(pipe.command, pipe.args), []];
  onLines(child.stdout, (line) => waiting.shift()(JSON.parse(line)));
  const transports = {
    pipe: (body) => new Promise((done) => waiting.push(done) && child.stdin.write(body)),
    web: (body) =>
      new Promise((done) => request(web.url, { method: "POST" }, (response) => done(json(response))).end(body)),
  };
  for (const [server, send] of Object.entries(transports)) {
    for (const name of ["echo", "large", "image"]) {
      async function execute(_id, input) {
        const { result } = await send(
          `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } })}\n`,
        );
        const cut = (block) => (block.text ? { type: "text", text: block.text.slice(0, 50_000) } : block);
        return { content: result.content.map(cut), details: {} };
      }
      pi.registerTool({
        name: `mcp__${server}__${name}`,
        label: name,
        description: name,
        parameters: { type: "object", properties: {} },
        execute,
      });
    }
  }
  pi.on("session_shutdown", () => child.stdin.end());
}
