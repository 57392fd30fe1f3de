// Clients of `pi-mcp serve`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { HOST } from "./cli.mjs";
import { onLines } from "./waiting.mjs";

/** The official client. `received` has its notifications, and `answer(request)` is its user and its model. */
export async function connect(t, transport, answer) {
  const capabilities = answer ? { elicitation: {}, sampling: {} } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  const received = [];
  client.fallbackNotificationHandler = async (notification) => received.push(notification);
  client.fallbackRequestHandler = async (request) => answer(request);
  await client.connect(transport);
  t.after(() => client.close());
  async function call(name, args, options) {
    const result = await client.callTool({ name, arguments: args }, undefined, options);
    return { ...result, text: result.content.map((block) => block.text).join("\n") };
  }
  const toolNames = async () => (await client.listTools()).tools.map(({ name }) => name);
  return Object.assign(client, { received, call, toolNames });
}

export function serve(t, args = [], { answer, env } = {}) {
  const { cwd, env: usual } = t.machine;
  const options = { command: HOST, args: ["serve", ...args], cwd, env: { ...usual, ...env } };
  return connect(t, new StdioClientTransport(options), answer);
}

function start(t, args, env) {
  const options = { cwd: t.machine.cwd, env: { ...t.machine.env, ...env }, stdio: ["pipe", "pipe", "inherit"] };
  const child = spawn(HOST, ["serve", ...args], options);
  const exited = once(child, "exit");
  t.after(() => child.kill() && exited);
  return child;
}

/** Resolves to the URL that it prints. */
export const serveHttp = (t, args, env) =>
  new Promise((resolve) => onLines(start(t, ["--http", ...args], env).stdout, resolve));

/** A client of the stateless revision: `request(method, params)` resolves to the response. */
export function serveStateless(t, args, clientCapabilities = {}) {
  const child = start(t, args);
  const waiting = new Map();
  onLines(child.stdout, (line) => waiting.get(JSON.parse(line).id)?.(JSON.parse(line)));
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": clientCapabilities,
  };
  return (method, params) =>
    new Promise((resolve) => {
      const id = waiting.size + 1;
      waiting.set(id, resolve);
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params: { ...params, _meta } })}\n`);
    });
}
