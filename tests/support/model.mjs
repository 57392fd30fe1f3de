// A scripted model behind an OpenAI-style endpoint on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Records each request, and answers with the next batch of `script`: a list of tool calls `[name, arguments]`. */
export async function scriptedModel(machine) {
  const model = { requests: [], script: [] };
  let calls = 0;
  const http = createServer(async (request, response) => {
    const at = performance.now();
    model.requests.push({ at, ...(await json(request)) });
    const tool_calls = model.script.shift()?.map(([name, input], index) => ({
      index,
      id: `call_${++calls}`,
      type: "function",
      function: { name, arguments: JSON.stringify(input ?? {}) },
    }));
    const chunk = (delta, finish_reason) =>
      `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
    const said = chunk(tool_calls ? { tool_calls } : { content: "done" }, null);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`${said}${chunk({}, tool_calls ? "tool_calls" : "stop")}data: [DONE]\n\n`);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const local = {
    baseUrl: `http://127.0.0.1:${http.address().port}/v1`,
    api: "openai-completions",
    apiKey: "model-key-1",
    models: [{ id: "scripted", input: ["text", "image"], contextWindow: 100_000_000 }],
  };
  machine.write({ "~/.pi/agent/models.json": { providers: { local } } });
  return Object.assign(model, {
    flags: ["--provider", "local", "--model", "scripted"],
    close: () => http.close().closeAllConnections(),
  });
}
