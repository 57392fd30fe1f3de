// Wires a session to pi's events.
import type { BeforeAgentStartEvent, BeforeAgentStartEventResult, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { offerSetup, warnOfToolCount } from "./advice.ts";
import { registerCommands } from "./commands.ts";
import { renderers } from "./draw.ts";
import { askForInputs } from "./inputs.ts";
import type { Kit } from "./kit.ts";
import type { Consent } from "./protocol.ts";
import { messageOf } from "./services.ts";
import { Session } from "./session.ts";

/** A client that never answers dialogs must not hold up a prompt. */
const CONSENT_WAIT_MS = 1000;
/** How long a prompt waits for declared tools that are still being registered. */
const REGISTRATION_WAIT_MS = 5000;
const OWN_TOOLS = /^(mcp__.+__.|mcporter$|list_mcp_resources$|list_mcp_resource_templates$|read_mcp_resource$)/;

export async function install(pi: ExtensionAPI, kit: Kit): Promise<void> {
  const flags = kit.agent.parseArgs(process.argv.slice(2));
  if (flags.noMcp) return;
  const session = new Session(pi, kit, flags);
  const { registry } = session;
  const complain = (error: unknown): void => session.notify(`MCP: ${messageOf(error)}`, "error");
  let asking: Promise<unknown> | undefined;
  const ask = (consents: Consent[]): void => {
    if (!session.ctx?.hasUI) return;
    const inputs = (): Promise<unknown> => askForInputs(session, ({ state }) => state === "Unasked");
    asking = Promise.race([
      session.dialogs.consent(consents).then(inputs).catch(complain),
      new Promise<void>((resolve) => setTimeout(resolve, CONSENT_WAIT_MS).unref()),
    ]);
  };

  // Registering is cheap while pi loads, and later rebuilds its registry for each tool. So the cached tools
  // of the user's own servers are registered now. A failure shows at the session's start, which tries again.
  const configured = (async () => session.configure())().catch(() => {});

  registerCommands(session);
  // By name, so that the calls of a resumed session are drawn even if their tool is gone.
  pi.registerToolRenderer((name, next) => {
    if (!OWN_TOOLS.test(name)) return next();
    const label = registry.tools.get(name)?.label ?? name.replace(/^mcp__(.+?)__/, "$1.");
    const others = next();
    return others?.renderCall || others?.renderResult ? others : renderers(kit, label);
  });

  pi.on("session_start", async (event, ctx) => {
    await session.start(ctx).then(ask, complain);
    if (event.reason === "startup" && ctx.mode === "tui") offerSetup(session, ctx).catch(complain);
  });
  const stopWatching = kit.registerSessionResourceCleanup(() => {
    if (!session.isDisposed) return;
    stopWatching();
    void session.close();
  });
  pi.on("session_shutdown", (event) => {
    // After a reload this extension is never disposed of.
    if (event.reason === "reload") stopWatching();
    return session.close();
  });
  pi.on("input", (event, ctx) => registry.prompts.expand(event, ctx));
  pi.on("mcp_servers_change", async () => {
    if (session.ctx) await session.configure().catch(complain);
  });
  pi.on("before_agent_start", async (event) => {
    await asking;
    return brief(session, event, ask).catch((error) => void complain(error));
  });
  pi.on("message_update", (event) => registry.calls.numbers.follow(event));
  pi.on("message_update", (event) => registry.anticipation.follow(event));
  pi.on("tool_result", (event) => registry.anticipation.followSearch(event));
  pi.on("tool_execution_start", (event, ctx) => registry.calls.begin(event, ctx.signal));
  pi.on("tool_result", (event) => registry.calls.withRefusals(event));
  pi.on("tool_execution_end", ({ toolCallId }) => registry.calls.end(toolCallId));
  // A tool that looks through all others, as tool_search does, waits for those still on their way.
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    if (!registry.hasPending) return;
    const reach = pi
      .getAllTools()
      .find(({ name }) => name === toolName)
      ?.reachesTools?.(input as Record<string, unknown>);
    if (!reach?.length) return;
    await session.request("Discover", "Registered", { signal: ctx.signal }).catch(() => {});
    await registry.backlog.done("all", ctx.signal);
  });

  await configured;
}

async function brief(
  session: Session,
  event: BeforeAgentStartEvent,
  ask: (consents: Consent[]) => void,
): Promise<BeforeAgentStartEventResult | undefined> {
  if (await session.request("IsOutdated", null, { unlessStalled: true })) ask(await session.configure());
  const { pi } = session;
  const { sections } = event.systemPromptOptions;
  const active = pi.getActiveTools();
  // pi's codemode lists the namespaces in a section of its own, though perhaps only after this handler.
  const namespaces_listed =
    sections.codemode !== undefined ||
    (active.includes("codemode") &&
      pi.getAllTools().some((tool) => tool.name === "codemode" && tool.sourceInfo.source === "builtin"));
  const consent = await session.request("Policy", session.context, { unlessStalled: true });
  if (consent) ask([consent]);
  const briefing = await session.request(
    "Brief",
    {
      prompt: "prompt" in event ? event.prompt : "",
      proxy_active: active.includes("mcporter"),
      namespaces_listed,
    },
    { unlessStalled: true },
  );
  await session.registry.backlog.done("urgent", AbortSignal.timeout(REGISTRATION_WAIT_MS));
  await warnOfToolCount(session);
  for (const [name, text] of [
    ["mcp_servers", briefing.servers_section],
    ["mcporter", briefing.index_section],
  ] as const) {
    if (text) sections[name] = text;
    else delete sections[name];
  }
  return briefing.matches
    ? { message: { customType: "mcporter-match", content: briefing.matches, display: false } }
    : undefined;
}
