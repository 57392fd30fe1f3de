// Asks for the secrets and other values that entries take from the user.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { UserInput } from "./protocol.ts";
import type { Session } from "./session.ts";

const MAX_DOTS = 40;

/** The questions that are on the screen, or wait for their turn. */
const open = new Set<string>();

/** Gives the servers that got a value. To dismiss a question ends the questions for that server. */
export async function askForInputs(session: Session, isWanted: (input: UserInput) => boolean): Promise<string[]> {
  const { ctx } = session;
  if (!ctx?.hasUI) return [];
  const given = new Set<string>();
  const dismissed = new Set<string>();
  for (const input of (await session.request("FollowUps", null)).inputs.filter(isWanted)) {
    const { server, owner, name, state } = input;
    const key = JSON.stringify([owner, name]);
    if (open.has(key)) continue;
    open.add(key);
    const asking = dismissed.has(server)
      ? undefined
      : session.dialogs.inTurn(input, (signal) => ask(session, ctx, input, signal));
    const typed = await Promise.resolve(asking).finally(() => open.delete(key));
    if (session.ctx !== ctx) break;
    if (typed === undefined) dismissed.add(server);
    const value = typed === undefined ? null : typed.trim() || (state === "Stored" ? null : input.default_value);
    if (value === null && state !== "Unasked") continue;
    await session.edit({ Store: { owner, name, value } });
    if (value !== null) given.add(server);
  }
  return [...given];
}

function ask(
  session: Session,
  ctx: ExtensionContext,
  input: UserInput,
  signal: AbortSignal,
): Promise<string | undefined> {
  const ifEmpty = input.state === "Stored" ? "the present value" : input.default_value;
  const title = [
    `MCP server ${input.server} needs ${input.question}`,
    "It is kept in a file that only you can read, and not in the config.",
    ...(ifEmpty ? [`Leave it empty for ${ifEmpty}.`] : []),
  ].join("\n");
  return input.is_secret && ctx.mode === "tui"
    ? askMasked(session, ctx, title, signal)
    : ctx.ui.input(title, "", { signal });
}

/** pi's own input dialog shows what is typed. */
function askMasked(
  { kit }: Session,
  ctx: ExtensionContext,
  title: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { tui } = kit;
  return ctx.ui.custom<string | undefined>((screen, theme, _keys, done) => {
    const field = new tui.Input();
    field.onSubmit = done;
    field.onEscape = () => done(undefined);
    signal.addEventListener("abort", field.onEscape, { once: true });
    return {
      render(width) {
        const rule = theme.fg("border", "─".repeat(width));
        const { length } = field.getValue();
        const dots = "•".repeat(Math.min(length, MAX_DOTS)) + (length > MAX_DOTS ? ` (${length})` : "");
        const lines = [theme.fg("accent", title), "", `> ${dots}▏`, "", theme.fg("muted", "enter save  esc not now")];
        return [rule, ...new tui.Text(lines.join("\n"), 1, 1).render(width), rule];
      },
      handleInput(data) {
        field.handleInput(data);
        screen.requestRender();
      },
      invalidate() {},
    };
  });
}
