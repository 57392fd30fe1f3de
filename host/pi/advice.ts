// What the user is offered unasked, each thing once.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Session } from "./session.ts";

/** OpenAI's limit, which other providers have taken over. */
const MAX_DECLARED_TOOLS = 128;
const SWITCH_OFF = "Yes, switch it off";
const LATER = "Not now";
const NEVER = "No, and do not ask again";

const warnedSessions = new WeakSet<Session>();

/** A package that is loaded for one run must not leave pi without MCP in the next. */
export async function offerSetup(session: Session, ctx: ExtensionContext): Promise<void> {
  const { pi } = session;
  const isInstalled = pi.getCommands().some(({ name, sourceInfo }) => name === "mcp" && sourceInfo.scope === "user");
  if (!isInstalled || pi.getSettings().extensions?.includes("-builtin:mcp")) return;
  if ((await session.request("FollowUps", null)).is_setup_declined) return;
  const title =
    "pi-mcp-wasm replaces pi's built-in MCP support, and pi warns of that at each start.\nSwitch the built-in support off in pi's settings?";
  const choice = await session.dialogs.inTurn({}, (signal) =>
    ctx.ui.select(title, [SWITCH_OFF, LATER, NEVER], { signal }),
  );
  if (choice === SWITCH_OFF || choice === NEVER)
    session.notify(
      await session.request("Edit", [session.context, choice === NEVER ? "DeclineSetup" : "DisableBuiltin"]),
    );
}

export async function warnOfToolCount(session: Session): Promise<void> {
  const count = session.pi.getActiveTools().length;
  if (count <= MAX_DECLARED_TOOLS || warnedSessions.has(session)) return;
  const { servers } = await session.request("Status", null, { unlessStalled: true });
  const remedies: string[] = [];
  let left = count;
  for (const { name, declared_tools } of servers.sort((a, b) => b.declared_tools - a.declared_tools)) {
    // The remedy declares tool_search.
    if (left < MAX_DECLARED_TOOLS || declared_tools === 0) break;
    remedies.push(`  /mcp exposure ${name} deferred  (${declared_tools} tools)`);
    left -= declared_tools;
  }
  if (remedies.length === 0 || warnedSessions.has(session)) return;
  warnedSessions.add(session);
  session.notify(
    `MCP: ${count} tools are declared to the model, and some providers refuse more than ${MAX_DECLARED_TOOLS}. Switch off single tools in /mcp, or have these loaded when they are needed:\n${remedies.join("\n")}`,
    "warning",
  );
}
