// The slash commands: /mcp and its actions, /mcp-reload, /mcp-cache-clear and /mcporter.
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { acceptChanges, logIn, logOut, reconnect } from "./actions.ts";
import { addServers, giveSecrets, importServers } from "./adding.ts";
import { askForInputs } from "./inputs.ts";
import type { ServerRow } from "./protocol.ts";
import { messageOf } from "./services.ts";
import type { Session } from "./session.ts";

/** Outside the terminal a command must return, though the sign-in may go on in the browser. */
const LOGIN_WAIT_MS = 5000;

interface Action {
  about: string;
  /** Which servers it can be done to, if it takes one. */
  fits?: (row: ServerRow) => boolean;
  run: (argument: string, ctx: ExtensionCommandContext) => Promise<string | undefined>;
}

function actions(session: Session): Record<string, Action> {
  const row = async (name: string): Promise<ServerRow> => {
    const found = (await session.request("Status", null)).servers.find((server) => server.name === name);
    if (!found) throw new Error(`No MCP server is named ${name}. /mcp lists them.`);
    return found;
  };
  return {
    add: {
      about: "Add a server by its URL, its command line or its README's block",
      run: (text, ctx) => addServers(session, ctx, text),
    },
    remove: {
      about: "Remove a server from the file that defines it",
      fits: () => true,
      run: (server) => session.edit({ Remove: server }),
    },
    secret: {
      about: "Give a server its secrets and other inputs",
      fits: (server) => server.enabled,
      run: (server, ctx) => giveSecrets(session, ctx, server),
    },
    exposure: {
      about: "Choose how the model reaches a server's tools",
      fits: (server) => server.exposures.length > 0,
      async run(argument, ctx) {
        const { servers } = await session.request("Status", null);
        const [, name = argument, given] = servers.some(({ name }) => name === argument)
          ? []
          : (/^(.+) (\S+)$/.exec(argument) ?? []);
        const server = await row(name);
        const levels = server.exposures.map(([level]) => level);
        if (levels.length === 0)
          throw new Error(`The exposure of ${name} is set by a policy in mcporter.json. Change it there.`);
        const level = given ?? (await ctx.ui.select(`Exposure of ${name}`, levels));
        if (level !== undefined && !levels.includes(level))
          throw new Error(`An exposure is one of: ${levels.join(", ")}.`);
        return level && session.set(server, "exposure", level);
      },
    },
    login: {
      about: "Sign in to a server",
      fits: (server) => server.can_sign_in,
      async run(server, ctx) {
        const signedIn = report(session, () => logIn(session, server));
        const patience = new Promise((resolve) => ctx.mode === "rpc" && setTimeout(resolve, LOGIN_WAIT_MS).unref());
        await Promise.race([signedIn, patience]);
        return undefined;
      },
    },
    logout: {
      about: "Delete a server's sign-in",
      fits: (server) => server.can_sign_in,
      run: (server) => logOut(session, server),
    },
    reconnect: {
      about: "Start a server afresh",
      fits: (server) => server.enabled,
      run: (server) => reconnect(session, server),
    },
    enable: {
      about: "Enable a server",
      fits: (server) => !server.enabled,
      run: async (name) => session.set(await row(name), "enabled", true),
    },
    disable: {
      about: "Disable a server",
      fits: (server) => server.enabled,
      run: async (name) => session.set(await row(name), "enabled", false),
    },
    changes: {
      about: "Show how a server's tools have changed",
      fits: (server) => server.changes !== null,
      async run(name) {
        const { changes } = await row(name);
        return changes ? `${changes}\n\nTo accept them: /mcp accept ${name}` : `No tool of ${name} has changed.`;
      },
    },
    accept: {
      about: "Accept a server's changed tools",
      fits: (server) => server.changes !== null,
      run: (name) => acceptChanges(session, name),
    },
    access: {
      about: "Show what you have allowed confined servers",
      async run(server) {
        const answers = await session.request("Answers", server || null);
        const lines = answers.map(({ server, text }) => `${server}: ${text}`);
        return lines.length > 0 ? `${lines.join("\n")}\n\nTo take one back: /mcp revoke` : "No answer is kept.";
      },
    },
    revoke: {
      about: "Take back what you have allowed a server",
      async run(argument, ctx) {
        const [server, ...target] = argument.split(" ");
        if (server) return session.request("Revoke", [server, target.join(" ") || null]);
        const answers = await session.request("Answers", null);
        if (answers.length === 0) return "No answer is kept.";
        const lines = answers.map(({ server, text }) => `${server}: ${text}`);
        const chosen = answers[lines.indexOf((await ctx.ui.select("Take back which answer?", lines)) ?? "")];
        return chosen && session.request("Revoke", [chosen.server, chosen.target]);
      },
    },
    trust: {
      about: "Review this project's MCP files",
      async run() {
        const consents = await session.configure();
        await session.dialogs.consent(consents, true);
        await askForInputs(session, ({ state }) => state === "Unasked");
        return consents.length > 0 ? undefined : "No file of this project waits for your consent.";
      },
    },
    import: { about: "Copy another client's servers", run: (client, ctx) => importServers(session, ctx, client) },
    setup: { about: "Stop pi's warning that its built-in MCP is replaced", run: () => session.edit("DisableBuiltin") },
    status: { about: "List the servers as text", run: async () => (await session.request("Status", null)).text },
  };
}

async function report(session: Session, work: () => Promise<string | undefined>): Promise<void> {
  try {
    const done = await work();
    if (done) session.notify(done);
  } catch (error) {
    session.notify(messageOf(error), "error");
  }
}

/** The server for an action that was given none: the only one that it can mean, or the user's choice. */
async function pick(
  session: Session,
  ctx: ExtensionCommandContext,
  word: string,
  fits: (row: ServerRow) => boolean,
): Promise<string | undefined> {
  const candidates = (await session.request("Status", null)).servers.filter(fits);
  if (candidates.length === 0) throw new Error(`There is no MCP server for /mcp ${word}.`);
  // Nothing is removed that the user has not named.
  if (word === "remove")
    return ctx.ui.select(
      "Remove which server?",
      candidates.map(({ name }) => name),
    );
  const urgent = candidates.filter(({ health }) => health === "Attention");
  const names = (urgent.length === 1 ? urgent : candidates).map(({ name }) => name);
  return names.length === 1 ? names[0] : ctx.ui.select(`/mcp ${word}: which server?`, names);
}

export function registerCommands(session: Session): void {
  const { pi } = session;
  const all = actions(session);
  const completeServer = async (
    before: string,
    start: string,
    fits: (row: ServerRow) => boolean,
  ): Promise<AutocompleteItem[]> => {
    const servers = (await session.request("Status", null).catch(() => undefined))?.servers ?? [];
    return servers
      .filter((row) => fits(row) && row.name.startsWith(start) && row.name !== start)
      .map(({ name, state }) => ({ value: before + name, label: name, description: state }));
  };
  const split = (line: string): [string, string] => {
    const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(line.trim()) ?? [];
    return [word, rest];
  };

  pi.registerCommand("mcp", {
    description: "Show and manage MCP servers",
    getArgumentCompletions(line) {
      const [word, start] = split(line);
      const fits = all[word]?.fits;
      if (line.trimStart().includes(" ")) return fits ? completeServer(`${word} `, start, fits) : null;
      // With nothing left to complete, Enter must run the command.
      const matching = Object.entries(all).filter(([name]) => name.startsWith(word) && name !== word);
      return matching.map(([name, { about, fits }]) => ({
        value: fits ? `${name} ` : name,
        label: name,
        description: about,
      }));
    },
    handler: (line, ctx) =>
      report(session, async () => {
        const [word, argument] = split(line);
        if (!word && ctx.mode === "tui") return (await import("./panel.ts")).showPanel(session, ctx);
        const action = Object.hasOwn(all, word || "status") ? all[word || "status"] : undefined;
        if (!action) throw new Error(`/mcp takes one of: ${Object.keys(all).join(", ")}.`);
        const chosen = argument || (action.fits ? await pick(session, ctx, word, action.fits) : "");
        return chosen === undefined ? undefined : action.run(chosen, ctx);
      }),
  });
  pi.registerCommand("mcp-reload", {
    description: "Read the MCP config again, and restart one server or all",
    getArgumentCompletions: (start) => completeServer("", start, (row) => row.enabled),
    handler: (server) => report(session, () => reconnect(session, server.trim() || null)),
  });
  pi.registerCommand("mcp-cache-clear", {
    description: "Forget the cached tool lists of MCP servers",
    handler: () =>
      report(session, async () => {
        await session.request("Forget", "All");
        return "The MCP tool cache is cleared. Each server is asked again when it is next needed.";
      }),
  });
  pi.registerCommand("mcporter", {
    description: "Show the exposure policy of the mcporter tool: /mcporter status",
    handler: () =>
      report(session, async () => {
        await session.request("Policy", session.context);
        return session.request("PolicyStatus", null);
      }),
  });
}
