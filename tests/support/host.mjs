// Drives the host over its pipe, as the shim does, for tests that need no pi.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readLine } from "../../dist/pi/lines.js";
import { HOST } from "./cli.mjs";
import { onLines } from "./waiting.mjs";

/**
 * Resolves once the config is read. `wrapper` is a command line that runs the host, `user` the ID that it runs under,
 * and `answer(question)` is the person at the keyboard.
 */
export async function startHost(
  machine,
  {
    env,
    wrapper = [],
    program = HOST,
    user,
    answer = () => "Dismissed",
    context = { project: machine.cwd, supplied: [], surface: "Pi" },
  } = {},
) {
  const [command, ...args] = [...wrapper, program, "pipe"];
  const child = spawn(command, args, {
    uid: user,
    gid: user,
    cwd: machine.cwd,
    env: { ...machine.env, ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const [exited, open, events] = [once(child, "exit"), new Map(), []];
  let lastId = 0;
  child.stdin.on("error", () => {});
  exited.then(() => {
    for (const { reject } of open.values()) reject(new Error("the host exited"));
  });
  const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  onLines(child.stdout, async (line) => {
    const { Done, Failed, Event } = readLine(line);
    const [id, value] = Done ?? Failed ?? [];
    if (Event) events.push(Event);
    else if (Done) open.get(id).resolve(value);
    else if (Failed) open.get(id).reject(new Error(value));
    open.delete(id);
    if (Event?.Ask) send({ Answer: [Event.Ask.id, await answer(Event.Ask.question)] });
  });
  function request(order) {
    send({ Request: [++lastId, order] });
    return new Promise((resolve, reject) => open.set(lastId, { resolve, reject }));
  }
  async function perform(server, operation, whole = false) {
    const output = await request({ Call: [server, { operation, whole }] });
    return { ...output, text: output.content.map((block) => block.text).join("\n"), isError: output.fault !== null };
  }
  const host = {
    pid: child.pid,
    context,
    events,
    exited,
    request,
    warnings: () => events.flatMap((event) => event.Notice?.Warning ?? []).join("\n"),
    perform,
    call: (server, tool, input = {}, whole = false) =>
      perform(server, { CallTool: { tool, arguments_json: JSON.stringify(input), preparation: "Written" } }, whole),
    /** The server's row of `/mcp`. */
    row: async (name) => (await request({ Status: null })).servers.find((row) => row.name === name),
    /** Writes a line as it is. */
    write: (line) => child.stdin.write(`${line}\n`),
    kill: (signal) => child.kill(signal),
    async stop() {
      child.stdin.end();
      await exited;
    },
  };
  await request({ Configure: context });
  return host;
}
