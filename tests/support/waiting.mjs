// Waiting for things that other processes do.
import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** Polls until `probe` gives something truthy, and returns it. */
export async function until(probe, what, ms = 20_000) {
  const deadline = Date.now() + ms;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`not within ${ms} ms: ${what}`);
    await sleep(25);
  }
}

/** Lines end at LF alone. `readline` also ends them at characters that JSON allows inside a string. */
export function onLines(stream, handle) {
  let unread = "";
  stream.setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = unread + lines[0];
    unread = lines.pop();
    for (const line of lines) if (line.trim()) handle(line);
  });
}
