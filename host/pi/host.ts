// The host process, and requests to it.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { readLine, splitter, writeLine } from "./lines.ts";
import { locate } from "./locate.ts";
import type { Answer, FromHost, HostEvent, Requests, ToHost } from "./protocol.ts";

/** The host gives each server three seconds to end. Past this it finishes without being waited for. */
const CLOSE_WAIT_MS = 4000;
/** A host that has not answered a ping for this long is taken for stalled. At its start it may be compiling. */
const STALL_MS = 4000;
const STALL_AT_START_MS = 60_000;
const PING_INTERVAL_MS = 1000;
const STDERR_TAIL_CHARS = 2000;

export interface RequestOptions {
  signal?: AbortSignal;
  onProgress?: (text: string) => void;
  /** Those of a tool call, which may be long. */
  argumentsJson?: string;
  /** Fail if the host stops answering, for a request that pi waits for and the user cannot abort. */
  unlessStalled?: boolean;
}

interface Pending extends RequestOptions {
  resolve: (value: never) => void;
  reject: (error: Error) => void;
}

/** One run of the host. It does not keep pi from exiting, and ends by itself when pi does. */
export class Host {
  /** Why it ended, once it has. */
  ended: Error | undefined;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #onEvent: (event: HostEvent) => void;
  readonly #pending = new Map<number, Pending>();
  readonly #watched = new WeakSet<AbortSignal>();
  readonly #groups = new Set<number>();
  #lastId = 0;
  #unsent = "";
  /** The number of reads from the host so far. */
  #reads = 0;

  constructor(excluded: string[], onEvent: (event: HostEvent) => void) {
    const { program, component } = locate();
    this.#onEvent = onEvent;
    // Detached, so that a signal to pi's process group leaves it alive to end the servers.
    const args = ["--component", component, "pipe", ...excluded.map((pattern) => `--exclude=${pattern}`)];
    const child = spawn(program, args, { detached: true, windowsHide: true });
    this.#child = child;
    let stderr = "";
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-STDERR_TAIL_CHARS);
    });
    const split = splitter((line) => this.#read(line));
    child.stdout.on("data", (chunk: Buffer) => {
      this.#reads++;
      split(chunk);
    });
    this.#exited = new Promise((resolve) => {
      const end = (cause: string): void => resolve(this.#end(`${cause}${stderr && `: ${stderr.trim()}`}`));
      child
        .on("error", (error) => end(error.message))
        .on("close", (status, signal) => end(signal ?? `status ${status}`));
    });
    for (const handle of [child, child.stdin, child.stderr]) (handle as unknown as Socket).unref?.();
    // Open requests must hear of the end before pi's event loop runs empty.
    child.stdout.on("close", () => child.ref());
    this.#hold(false);
  }

  request<K extends keyof Requests>(kind: K, input: Requests[K][0], options?: RequestOptions): Promise<Requests[K][1]> {
    const signal = options?.signal;
    if (this.ended || signal?.aborted)
      return Promise.reject(this.ended ?? new Error("The call was cancelled before it was sent."));
    if (signal && !this.#watched.has(signal)) this.#watch(signal);
    const id = ++this.#lastId;
    if (this.#pending.size === 0) this.#hold(true);
    this.#send({ Request: [id, { [kind]: input }] }, options?.argumentsJson);
    const reply = new Promise<Requests[K][1]>((resolve, reject) => {
      this.#pending.set(id, { resolve, reject, signal, onProgress: options?.onProgress });
    });
    if (options?.unlessStalled) this.#watchForStall(id, reply);
    return reply;
  }

  /** Counts intervals and not time, so that a pause of pi itself is not held against the host. */
  #watchForStall(id: number, reply: Promise<unknown>): void {
    let reads = this.#reads;
    let silentMs = 0;
    const timer = setInterval(() => {
      silentMs = this.#reads === reads ? silentMs + PING_INTERVAL_MS : 0;
      reads = this.#reads;
      if (silentMs < (reads > 0 ? STALL_MS : STALL_AT_START_MS)) this.request("Ping", null).catch(() => {});
      else this.#take(id)?.reject(new Error("The MCP host does not answer, so pi goes on without waiting for it."));
    }, PING_INTERVAL_MS);
    const stop = (): void => clearInterval(timer);
    reply.then(stop, stop);
  }

  answer(id: number, answer: Answer): void {
    this.#send({ Answer: [id, answer] });
  }

  /** Resolves once the servers have ended. */
  async close(): Promise<void> {
    this.#child.stdin.end();
    let timer: NodeJS.Timeout | undefined;
    const patience = new Promise((resolve) => {
      timer = setTimeout(resolve, CLOSE_WAIT_MS);
    });
    await Promise.race([this.#exited, patience]);
    clearTimeout(timer);
  }

  /** One listener serves all the calls of a turn, which share their signal. */
  #watch(signal: AbortSignal): void {
    this.#watched.add(signal);
    const cancel = (): void => {
      for (const [id, pending] of this.#pending) {
        if (pending.signal !== signal) continue;
        this.#send({ Cancel: id });
        this.#take(id)?.reject(new Error("The call was cancelled. It may have taken effect."));
      }
    };
    signal.addEventListener("abort", cancel, { once: true });
  }

  /** Whether pi's event loop stays alive for the host. */
  #hold(held: boolean): void {
    (this.#child.stdout as unknown as Socket)[held ? "ref" : "unref"]?.();
  }

  /** A message goes out at once if the host is idle. Otherwise those of one tick go out in one write. */
  #send(message: ToHost, argumentsJson?: string): void {
    const isFirst = !this.#unsent;
    this.#unsent += writeLine(message, argumentsJson);
    if (this.#pending.size === 0) this.#flush();
    else if (isFirst) process.nextTick(this.#flush);
  }

  readonly #flush = (): void => {
    if (this.#unsent) this.#child.stdin.write(this.#unsent);
    this.#unsent = "";
  };

  #read(line: string): void {
    try {
      this.#receive(readLine(line));
    } catch (error) {
      // Thrown from a stream's handler, it would end pi.
      this.#onEvent({ Notice: { Warning: `MCP: a message from the host could not be read (${error}).` } });
    }
  }

  #receive(message: FromHost): void {
    if ("Done" in message) this.#take(message.Done[0])?.resolve(message.Done[1] as never);
    else if ("Failed" in message) this.#take(message.Failed[0])?.reject(new Error(message.Failed[1]));
    else if ("Progress" in message) this.#pending.get(message.Progress[0])?.onProgress?.(message.Progress[1]);
    else if ("Process" in message.Event)
      this.#groups[message.Event.Process.running ? "add" : "delete"](message.Event.Process.group);
    else this.#onEvent(message.Event);
  }

  #take(id: number): Pending | undefined {
    const pending = this.#pending.get(id);
    if (this.#pending.delete(id) && this.#pending.size === 0) this.#hold(false);
    return pending;
  }

  #end(cause: string): void {
    this.ended ??= new Error(
      `The MCP host ended (${cause}). The outcome of an open call is unknown. The next call starts it again.`,
    );
    for (const [id] of this.#pending) this.#take(id)?.reject(this.ended);
    // A host that was killed could not end its servers. On Windows their job object does.
    for (const group of process.platform === "win32" ? [] : this.#groups) {
      try {
        process.kill(-group, "SIGKILL");
      } catch {
        // It has already gone.
      }
    }
    this.#groups.clear();
  }
}
