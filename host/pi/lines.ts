// A message on the pipe is one line of JSON. Its long texts follow it in that line, each behind a tab: a call's
// arguments, and a result's images. The host's side is `cli/pipe/lines.rs`.
import type { FromHost, Output, ToHost } from "./protocol.ts";

const wellFormed = (_key: string, value: unknown): unknown =>
  typeof value === "string" ? value.toWellFormed() : value;

export function writeLine(message: ToHost, argumentsJson?: string): string {
  const json = JSON.stringify(message);
  // Half a surrogate pair is not text that Rust can read.
  const readable = json.includes("\\ud") ? JSON.stringify(message, wellFormed) : json;
  return argumentsJson === undefined ? `${readable}\n` : `${readable}\t${argumentsJson}\n`;
}

export function readLine(line: string): FromHost {
  const [json = "", ...images] = line.split("\t");
  const message: FromHost = JSON.parse(json);
  if (images.length > 0 && "Done" in message) {
    for (const block of (message.Done[1] as Output).content)
      if (block.type === "image") block.data ||= images.shift() ?? "";
  }
  return message;
}

/** Gives a function that takes a stream's chunks. A long line waits outside JavaScript's heap, and is decoded once. */
export function splitter(onLine: (line: string) => void): (chunk: Buffer) => void {
  let unread: Buffer[] = [];
  return (chunk) => {
    const end = chunk.lastIndexOf(0x0a);
    if (end < 0) return void unread.push(chunk);
    const whole = unread.length > 0 ? Buffer.concat([...unread, chunk.subarray(0, end)]).toString() : undefined;
    unread = end + 1 < chunk.length ? [chunk.subarray(end + 1)] : [];
    for (const line of (whole ?? chunk.toString("utf8", 0, end)).split("\n")) onLine(line);
  };
}
