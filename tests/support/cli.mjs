// Runs the `pi-mcp` command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { locate } from "../../dist/pi/locate.js";

export const { program: HOST } = locate();

/** Resolves to `{ status, stdout, stderr }`, and has the running process as `child`. */
export function runCli(machine, args, { env, input = "", command = [HOST] } = {}) {
  const child = spawn(command[0], [...command.slice(1), ...args], {
    cwd: machine.cwd,
    env: { ...machine.env, ...env },
  });
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const ended = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
  return Object.assign(
    ended.then(([[status], stdout, stderr]) => ({ status, stdout, stderr })),
    { child },
  );
}
