// The server of `examples/notes`, in Node with the official SDK.
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const folder = process.env.XDG_DATA_HOME;
mkdirSync(folder, { recursive: true });
const path = (title) => join(folder, `${Buffer.from(title).toString("hex")}.json`);
const server = new McpServer({ name: "notes", version: "1" });
const tool = (name, inputSchema, run) =>
  server.registerTool(name, { inputSchema }, (input) => ({ content: [{ type: "text", text: run(input) }] }));

tool("remember", { title: z.string(), text: z.string() }, ({ title, text }) => {
  const draft = join(folder, `${randomUUID()}.draft`);
  writeFileSync(draft, JSON.stringify([title, text]));
  renameSync(draft, path(title));
  return `Remembered ${title}.`;
});
tool("recall", { words: z.string().default("") }, ({ words }) => {
  const files = readdirSync(folder).filter((name) => name.endsWith(".json"));
  const notes = files.map((name) => `# ${JSON.parse(readFileSync(join(folder, name), "utf8")).join("\n")}`);
  const wanted = words.toLowerCase().split(/\s+/);
  const found = notes.filter((note) => wanted.every((word) => note.toLowerCase().includes(word)));
  return found.sort().join("\n\n") || "No note was found.";
});
tool("forget", { title: z.string() }, ({ title }) => {
  rmSync(path(title));
  return `Forgot ${title}.`;
});
await server.connect(new StdioServerTransport());
