// An MCP server whose one tool tries what it is told to, and says whether the system let it.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";

const attempts = {
  read: readFileSync,
  write: (path) => writeFileSync(path, "x"),
  temporary: () => writeFileSync(`${tmpdir()}/file`, "x"),
  tcp: (port) => once(connect(port, "127.0.0.1"), "connect"),
  unix: (path) => once(connect(path), "connect"),
  udp: () => once(createSocket("udp4").bind(0, "127.0.0.1"), "listening"),
};
const results = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {} } }),
  "tools/list": () => ({ tools: [{ name: "attempt" }] }),
  async "tools/call"({ arguments: { what, target } }) {
    const outcome = (async () => attempts[what](target))().then(
      () => "allowed",
      ({ code }) => code,
    );
    return { content: [{ type: "text", text: await outcome }] };
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (results[method]) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: await results[method](params) }));
}
process.exit();
