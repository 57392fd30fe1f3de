// Drives a real pi over RPC.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { PI, ROOT } from "../../scripts/tools.mjs";
import { scriptedModel } from "./model.mjs";
import { onLines, until } from "./waiting.mjs";

const DIALOGS = ["select", "confirm", "input", "editor"];

function visibleText(event) {
  if (event.type === "extension_ui_request")
    return [event.title, event.message, event.statusText, ...(event.options ?? [])];
  return event.type === "message_end" && event.message.display ? [JSON.stringify(event.message.content)] : [];
}

function toolResult({ result, isError, durationMs }) {
  const text = result.content.flatMap((block) => block.text ?? []).join("\n");
  return { content: result.content, text, isError, ms: durationMs };
}

/**
 * `load` is the flags that choose the MCP client. `answer(dialog)` gives the fields of the reply to a dialog,
 * or a promise of them; without it every dialog is dismissed.
 */
export async function startPi(machine, { load = ["-e", ROOT], args = ["--no-session"], env, answer } = {}) {
  const model = await scriptedModel(machine);
  const startedAt = performance.now();
  const child = spawn(process.execPath, [PI, "--mode", "rpc", ...model.flags, ...load, ...args], {
    cwd: machine.cwd,
    env: { ...machine.env, ...env },
  });
  const [exited, bus, events] = [once(child, "exit"), new EventEmitter(), []];
  let [stderr, lastId] = ["", 0];
  const send = (record) => child.stdin.write(`${JSON.stringify(record)}\n`);
  child.stdin.on("error", () => {});
  child.stderr.on("data", (data) => {
    stderr += data;
  });
  onLines(child.stdout, async (line) => {
    const event = JSON.parse(line);
    events.push(event);
    bus.emit(event.type === "response" ? event.id : event.type, event);
    if (event.type !== "extension_ui_request" || !DIALOGS.includes(event.method)) return;
    send({ type: "extension_ui_response", id: event.id, ...((await answer?.(event)) ?? { cancelled: true }) });
  });
  const death = exited.then(() => Promise.reject(new Error(`pi exited: ${stderr.slice(-600)}`)));
  death.catch(() => {});
  const next = (name) => Promise.race([once(bus, name).then(([event]) => event), death]);

  function rpc(command) {
    const id = `r${++lastId}`;
    send({ id, ...command });
    return next(id);
  }

  /** One prompt. Each batch is the tool calls of one reply of the model. */
  async function prompt(message, ...batches) {
    const [from, firstRequest] = [events.length, model.requests.length];
    model.script = batches;
    const accept = async () => {
      const { success, error } = await rpc({ type: "prompt", message });
      if (!success) throw new Error(error);
    };
    await Promise.all([next("agent_settled"), accept()]);
    const order = (event) => Number(event.toolCallId.replace("call_", ""));
    const ended = events.slice(from).filter((event) => event.type === "tool_execution_end" && !event.parentToolCallId);
    const requests = model.requests.slice(firstRequest);
    return {
      results: ended.sort((a, b) => order(a) - order(b)).map(toolResult),
      requests,
      tools: (requests[0]?.tools ?? []).map((tool) => tool.function),
      context: JSON.stringify(requests[0]?.messages),
    };
  }

  /** What the user was shown since event number `from`. */
  const shown = (from = 0) => events.slice(from).flatMap(visibleText).filter(Boolean).join("\n");

  return {
    pid: child.pid,
    startedAt,
    events,
    model,
    rpc,
    prompt,
    shown,
    /** The names of the MCP tools that are declared to the model. */
    declared: async () =>
      (await prompt("hello")).tools
        .map(({ name }) => name)
        .filter((name) => name.startsWith("mcp__"))
        .sort(),
    /** The declaration of the tool that `wanted` (a name or a predicate) picks, once the model is offered it. */
    tool(wanted, ms) {
      const picks = wanted.call ? wanted : ({ name }) => name === wanted;
      return until(async () => (await prompt("hello")).tools.find(picks), `the model is offered ${wanted}`, ms);
    },
    call: async (name, input) => (await prompt("go", [[name, input]])).results[0],
    /** Runs a slash command, and gives what it showed. */
    async command(message) {
      const from = events.length;
      await rpc({ type: "prompt", message });
      return shown(from);
    },
    kill: (signal) => child.kill(signal),
    async stop() {
      child.stdin.end();
      const timer = setTimeout(() => child.kill("SIGKILL"), 8000);
      await exited;
      clearTimeout(timer);
      model.close();
    },
  };
}
