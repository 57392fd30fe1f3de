// A server's prompt as a slash command.
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { textOf } from "./calls.ts";
import type { Prompt } from "./protocol.ts";
import { messageOf, type Session } from "./session.ts";

/** The user is typing, so a slow completion is no completion. */
const COMPLETION_TIMEOUT_MS = 3000;

export function registerPrompt(session: Session, { command, description }: Prompt): void {
  const { pi, registry } = session;
  pi.registerCommand(command, {
    description,
    async getArgumentCompletions(line) {
      const offered = registry.prompts.get(command);
      if (!offered) return null;
      const request = { operation: { CompletePrompt: { prompt: offered.prompt, line } }, whole: true };
      const output = await session
        .request("Call", [offered.server, request], { signal: AbortSignal.timeout(COMPLETION_TIMEOUT_MS) })
        .catch(() => undefined);
      return Array.isArray(output?.whole) && output.whole.length > 0 ? (output.whole as AutocompleteItem[]) : null;
    },
    async handler(line, ctx) {
      // pi cannot unregister a command.
      const offered = registry.prompts.get(command);
      if (!offered) return session.notify(`/${command} is no longer offered by its server.`, "error");
      try {
        const { content, fault } = await session.request("Call", [
          offered.server,
          { operation: { GetPrompt: { prompt: offered.prompt, line } }, whole: false },
        ]);
        if (fault) session.notify(textOf(content), "error");
        else pi.sendUserMessage(content, ctx.isIdle() ? undefined : { deliverAs: "followUp" });
      } catch (error) {
        session.notify(messageOf(error), "error");
      }
    },
  });
}
