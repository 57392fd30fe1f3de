#!/usr/bin/env node
// The `pi-mcp` command: becomes the host.
import { spawnSync } from "node:child_process";
import { locate } from "./locate.ts";

const { program, args } = locate();
const own = process.argv.slice(2);
const words = own.some((word) => word.startsWith("--component")) ? own : [...args, ...own];
if (process.platform !== "win32") process.execve?.(program, ["pi-mcp", ...words], process.env);
// Ctrl-C reaches the host too, which must get to end its servers.
process.on("SIGINT", () => {});
process.exit(spawnSync(program, words, { stdio: "inherit" }).status ?? 1);
