// Brings new servers into a session, from what the user pastes or from another client, and sees them to their first use.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { logIn } from "./actions.ts";
import { askForInputs } from "./inputs.ts";
import type { Addition } from "./protocol.ts";
import { messageOf } from "./services.ts";
import type { Session } from "./session.ts";

const PASTE = "Add an MCP server: paste its URL, its command line, or the block from its README";

export async function addServers(session: Session, ctx: ExtensionContext, given: string): Promise<string | undefined> {
  const text = given.trim() || !ctx.hasUI ? given : await ctx.ui.editor(PASTE);
  if (text === undefined) return undefined;
  const additions = await session.request("ReadPasted", [session.context, text]);
  for (const { name } of additions) session.newcomers.add(name);
  return add(session, ctx, additions).finally(() => {
    for (const { name } of additions) session.newcomers.delete(name);
  });
}

async function add(session: Session, ctx: ExtensionContext, additions: Addition[]): Promise<string | undefined> {
  const said: string[] = [];
  const added: string[] = [];
  for (const addition of additions) {
    try {
      said.push(await session.edit({ Add: addition }));
      added.push(addition.name);
    } catch (error) {
      session.notify(messageOf(error), "error");
    }
  }
  if (added.length === 0) return undefined;
  session.notify(said.join("\n"));
  await askForInputs(session, ({ server, state }) => added.includes(server) && state !== "Stored");
  return [...said, await introduce(session, ctx, added)].join("\n");
}

export async function importServers(
  session: Session,
  ctx: ExtensionContext,
  given: string,
): Promise<string | undefined> {
  const { importable } = await session.request("FollowUps", null);
  if (!given && importable.length === 0) return "No other client on this machine has servers that are not in use here.";
  const client = given || (await ctx.ui.select("Copy the servers of which client?", importable));
  if (client === undefined) return undefined;
  const done = await session.edit({ Adopt: client });
  await askForInputs(session, ({ state }) => state === "Unasked");
  return done;
}

/** Asks for what is missing, or if nothing is, for new values. */
export async function giveSecrets(session: Session, ctx: ExtensionContext, server: string): Promise<string> {
  const inputs = (await session.request("FollowUps", null)).inputs.filter((input) => input.server === server);
  if (inputs.length === 0)
    throw new Error(
      `No enabled server named ${server} takes a value. Write \${input:NAME} in its entry where one belongs.`,
    );
  if (!ctx.hasUI) throw new Error(`There is no way to ask here. In a shell, run: pi-mcp secret ${server}`);
  const isComplete = inputs.every(({ state }) => state === "Stored");
  const given = await askForInputs(
    session,
    (input) => input.server === server && (isComplete || input.state !== "Stored"),
  );
  return given.length > 0 ? introduce(session, ctx, given) : "Nothing was changed.";
}

/** Connects, offers the sign-in, and gives the tools and their cost. */
async function introduce(session: Session, ctx: ExtensionContext, servers: string[]): Promise<string> {
  ctx.ui.setStatus("mcp-add", `MCP: connecting to ${servers.join(", ")}…`);
  const introductions = await Promise.all(servers.map((server) => session.request("Introduce", server))).finally(() =>
    ctx.ui.setStatus("mcp-add", undefined),
  );
  for (const { name, needs_sign_in, can_sign_in } of (await session.request("Status", null)).servers) {
    if (!servers.includes(name) || !needs_sign_in || !can_sign_in) continue;
    const question = (signal: AbortSignal): Promise<boolean> =>
      ctx.ui.confirm(`Sign in to ${name} now?`, "This opens your browser.", { signal });
    if (!(await session.dialogs.inTurn({}, question))) continue;
    await logIn(session, name).catch((error) => session.notify(messageOf(error), "error"));
    introductions[servers.indexOf(name)] = await session.request("Introduce", name);
  }
  return introductions.join("\n");
}
