// What Linux says of running processes.
import { readdirSync, readFileSync } from "node:fs";

/** Empty once the process is gone. */
function read(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** The state and the parent, which follow the program's name. */
const stat = (pid) => read(pid, "stat").split(") ").at(-1).split(" ");

export const alive = (pid) => !["", "Z"].includes(stat(pid)[0]);

/** A process and all below it. */
export function tree(root) {
  const parents = readdirSync("/proc")
    .filter(Number)
    .map((pid) => [Number(pid), Number(stat(pid)[1])]);
  const found = [root];
  for (const pid of found) found.push(...parents.filter(([, parent]) => parent === pid).map(([child]) => child));
  return found;
}

export const hostOf = (pid) => tree(pid).find((child) => read(child, "comm") === "pi-mcp\n" && alive(child));

/** By default the memory that the kernel cannot drop: anonymous pages, with a shared one counted once. */
export function megabytes(pids, field = "Pss_Anon") {
  const kilobytes = (pid) => Number(read(pid, "smaps_rollup").match(`\n${field}:\\s+(\\d+)`)?.[1] ?? 0);
  return pids.reduce((sum, pid) => sum + kilobytes(pid), 0) / 1024;
}

export const descriptors = (pid) => readdirSync(`/proc/${pid}/fd`).length;
