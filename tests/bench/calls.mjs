// What a call costs inside pi, by transport, size and route.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { certificate } from "../support/certificate.mjs";
import { says } from "../support/expect.mjs";
import { scratch } from "../support/machine.mjs";
import { node } from "../support/servers.mjs";
import { compare } from "./clients.mjs";
import { Table } from "./table.mjs";

const SERVER = join(import.meta.dirname, "server.mjs");

async function port(...args) {
  const { stdout } = spawn(process.execPath, [SERVER, "http", ...args]);
  return Number((await once(stdout, "data"))[0]);
}

async function measure(pi, { name: client, tool }) {
  async function repeat(name, options) {
    const result = await pi.call("repeat", { name, ...options });
    says(result);
    return Number(result.text);
  }
  /** The second of two calls, and the longest freeze of pi during it. */
  async function single(title, name, input) {
    await pi.call(name, input);
    const [, result, stall] = (await pi.prompt("go", [["stall"]], [[name, input]], [["stall", { stop: true }]]))
      .results;
    says(result);
    return { [`${title} (ms)`]: result.ms, [`${title}: pi frozen (ms)`]: Number(stall.text) };
  }
  await pi.tool(tool("pipe", "echo"));
  await pi.tool(tool("web", "echo"));
  const figures = {
    "Small call, stdio (µs)": await repeat(tool("pipe", "echo"), { rounds: 600 }),
    "Small call, stdio, 32 at once (µs each)": await repeat(tool("pipe", "echo"), { rounds: 30, width: 32 }),
    "1 MB argument (µs)": await repeat(tool("pipe", "echo"), { rounds: 9, bytes: 1 << 20 }),
  };
  // Last, since an image stays in each later request to the model.
  const withImage = async (all) => ({ ...all, ...(await single("3 MB image", tool("pipe", "image"))) });
  if (client === "relayed") return withImage(figures);
  Object.assign(
    figures,
    { "Small call, HTTP (µs)": await repeat(tool("web", "echo"), { rounds: 400 }) },
    await single("8 MB of text, stdio", tool("pipe", "large")),
    await single("8 MB of text, HTTP", tool("web", "large")),
  );
  if (client === "bare") return withImage(figures);
  const code = "return (await tools.mcp__pipe__large({})).content[0].text.length";
  const proxied = {
    ours: ["mcporter", { action: "call", selector: "pipe.echo", args: { text: "x" } }],
    adapter: ["mcp", { tool: tool("pipe", "echo"), args: { text: "x" } }],
  }[client];
  return withImage({
    ...figures,
    "Small call, event stream (µs)": await repeat(tool("events", "echo"), { rounds: 300 }),
    "Small call, TLS (µs)": await repeat(tool("secure", "echo"), { rounds: 300 }),
    ...(proxied && {
      "Small call through the proxy tool (µs)": await repeat(proxied[0], { input: proxied[1], rounds: 300 }),
    }),
    ...(await single("8 MB of text, event stream", tool("events", "large"))),
    ...(await single("8 MB of text, TLS", tool("secure", "large"))),
    ...(await single("7 MB of structured content", tool("pipe", "dense"))),
    ...(client !== "adapter" && (await single("8 MB of text for a script", "codemode", { code }))),
  });
}

export default async function (runs) {
  const [table, machine] = [new Table(), scratch()];
  const { tls, caFile } = certificate(machine);
  const plain = `http://127.0.0.1:${await port()}`;
  const servers = {
    pipe: node(SERVER),
    web: { url: `${plain}/mcp` },
    events: { url: `${plain}/events` },
    secure: { url: `https://127.0.0.1:${await port(JSON.stringify(tls))}/mcp` },
  };
  // Only this client reads MCPorter's file, which has it declare its proxy tool.
  machine.write({ "proxied.json": { mcpServers: { unused: servers.web }, imports: [] } });
  const options = {
    args: [
      "--no-session",
      "--tools",
      "repeat,noop,stall,codemode,mcporter,mcp,mcp__*",
      "-e",
      join(import.meta.dirname, "probe.mjs"),
    ],
    env: { NODE_EXTRA_CA_CERTS: caFile, MCPORTER_CONFIG: machine.path("proxied.json") },
  };
  const clients = ["bare", "relayed", "builtin", "adapter", "ours"];
  await compare(table, runs, clients, { servers: () => servers, native: true, options, measure });
  table.print(clients, ["builtin", "adapter"]);
  machine.remove();
}
