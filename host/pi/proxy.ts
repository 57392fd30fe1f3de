// The `mcporter` tool. The catalog resolves the selector; the arguments stay here, and go to the real tool
// through pi, so that permission extensions see that tool.
import { type Details, type Execute, parentOf, toResult } from "./calls.ts";
import { messageOf, type Session } from "./session.ts";

interface Input {
  action: keyof typeof ACTIONS;
  selector?: string;
  query?: string;
  limit?: number;
  args?: object;
  argsJson?: string;
  timeoutMs?: number;
}

const ACTIONS = { search: "Search", describe: "Describe", call: "Call" } as const;
const SYNONYMS: Record<string, string> = {
  find: "search",
  list: "search",
  schema: "describe",
  invoke: "call",
  run: "call",
  execute: "call",
};
const MAX_U32 = 2 ** 32 - 1;
const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const positive = (n: number | undefined): number | undefined =>
  n !== undefined && n >= 1 ? Math.min(Math.round(n), MAX_U32) : undefined;

/** Puts what models write under other keys, or in the other form, where the schema has it. */
export function proxyArguments(written: unknown): object {
  const given = Object.entries(isObject(written) ? written : {}).filter(([, value]) => value !== null && value !== "");
  const {
    action,
    selector,
    server,
    tool,
    query,
    limit,
    timeoutMs,
    args,
    argsJson,
    arguments: spelt,
    params,
    input,
    ...strays
  } = Object.fromEntries(given);
  const forms = [args, spelt, params, input, argsJson];
  const joined = [server, selector ?? tool]
    .filter((part) => typeof part === "string" && !(part === server && `${selector ?? tool}`.startsWith(`${server}.`)))
    .join(".");
  const text = forms.find((form) => typeof form === "string" && form.trim() !== "{}");
  const object = forms.find((form) => isObject(form) && Object.keys(form).length > 0) ?? forms.find(Array.isArray);
  const named =
    typeof action === "string"
      ? action.trim().toLowerCase()
      : (text ?? object)
        ? "call"
        : joined
          ? "describe"
          : "search";
  const meant = SYNONYMS[named] ?? named;
  const isCall = meant === "call";
  // In a call with no `args`, the other members can only be meant for the tool.
  const loose =
    isCall && !text && !object
      ? { ...strays, ...(query !== undefined && { query }), ...(limit !== undefined && { limit }) }
      : undefined;
  const prepared = {
    action: meant,
    selector: joined || undefined,
    ...(!isCall && { query, limit }),
    timeoutMs,
    args: object ?? loose,
    argsJson: text,
  };
  return Object.fromEntries(Object.entries(prepared).filter(([, value]) => value !== undefined));
}

function argumentsOf({ args, argsJson }: Input): object {
  if (argsJson === undefined) return args ?? {};
  const parsed: unknown = JSON.parse(argsJson);
  if (!isObject(parsed)) throw new Error("it is not an object");
  if (args && JSON.stringify(args) !== JSON.stringify(parsed)) throw new Error("args is given too, and differs");
  return parsed;
}

export async function runProxy(
  session: Session,
  ...[id, written, signal, onUpdate, ctx]: Parameters<Execute>
): ReturnType<Execute> {
  const input = written as Input;
  const isScripted = parentOf(id) !== undefined;
  const say = async (text: string, isError: boolean): ReturnType<Execute> => {
    const output = await session.request("Limit", text);
    return toResult({
      ...output,
      fault: isError ? "Arguments" : null,
      whole: isScripted && !isError ? { content: [{ type: "text", text }] } : null,
    });
  };
  const { action, selector, query } = input;
  const inactive = action === "call" ? session.registry.inactive() : [];
  const reply = await session.query(
    "Proxy",
    { action: ACTIONS[action], selector, query, limit: positive(input.limit), inactive },
    signal,
  );
  if ("Findings" in reply) return say(reply.Findings.text, false);

  const { name, signature } = reply.Route;
  const usage = `\nThe tool takes (untrusted server metadata): ${signature}`;
  let args: object;
  try {
    args = argumentsOf(input);
  } catch (error) {
    return say(`argsJson must be a JSON object: ${messageOf(error)}.${usage}`, true);
  }
  const { delegations } = session.registry.calls;
  delegations.set(id, { timeoutMs: positive(input.timeoutMs), whole: isScripted, written: input.argsJson });
  const { result, isError, durationMs } = await ctx
    .executeTool(name, args, { signal, onUpdate })
    .finally(() => delegations.delete(id));
  if (!isError) return result;
  const text = result.content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  // A call that never ran was refused by pi's validation, or blocked by an extension.
  const isAboutArguments =
    (result.details as Details | undefined)?.fault === "Arguments" ||
    (durationMs === undefined && text.startsWith("Validation failed"));
  return isAboutArguments ? say(text + usage, true) : { ...result, isError };
}
