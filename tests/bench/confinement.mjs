// What confinement adds to a server's start and to its work, beside Anthropic's sandbox-runtime. That needs
// bubblewrap, socat and ripgrep.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { run, TARGET } from "../../scripts/tools.mjs";
import { startHost } from "../support/host.mjs";
import { scratch } from "../support/machine.mjs";
import { reference } from "../support/servers.mjs";
import { Table } from "./table.mjs";

const VENV = join(TARGET, "bench-venv");
const SRT = join(import.meta.dirname, "node_modules/.bin/srt");
/** For each run. */
const COMMITS = 20;
const PROJECT_FILES = 1000;

const LEVELS = {
  off: (entry) => ({ ...entry, sandbox: false }),
  default: (entry) => entry,
  strict: (entry) => ({ ...entry, sandbox: { write: ["."] } }),
  "sandbox-runtime": ({ command, args = [] }) => ({ command: SRT, args: ["--", command, ...args], sandbox: false }),
};

/** A home folder as full as a used one, and a repository. */
function furnished() {
  const machine = scratch();
  const many = (count, name) => Object.fromEntries(Array.from({ length: count }, (_, i) => [name(i), `file ${i}\n`]));
  machine.write({
    ...many(100, (i) => `~/.tool${i}/settings`),
    ...many(100, (i) => `~/.config/tool${i}/settings`),
    ...many(PROJECT_FILES, (i) => `src/part${i % 30}/file${i}.txt`),
    "~/.ssh/id": "key",
    "~/.gitconfig": "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n",
    "~/.srt-settings.json": {
      network: { allowedDomains: [], deniedDomains: [] },
      filesystem: { denyRead: ["~/.ssh"], allowWrite: ["."], denyWrite: [] },
    },
  });
  execFileSync("sh", ["-c", "git init -q && git add . && git commit -qm first"], machine);
  return machine;
}

async function timed(call) {
  const start = performance.now();
  const { isError, text } = await call();
  assert(!isError && !/^failed|\[The sandbox/.test(text), text);
  return performance.now() - start;
}

/** Takes turns between the levels, so that all meet the same noise. */
async function commits(table, machine, hosts) {
  const repo_path = machine.cwd;
  for (let i = 0; i < COMMITS; i++) {
    for (const [level, host] of hosts) {
      const change = () => machine.write({ "src/changed.txt": `${performance.now()}` });
      change();
      await host.call("git", "git_add", { repo_path, files: ["src/changed.txt"] });
      const ofServer = await timed(() => host.call("git", "git_commit", { repo_path, message: "next" }));
      change();
      const ofProgram = await timed(() => host.call("shell", "sh", { line: "git commit -qam next" }));
      table.add(level, { "A commit by mcp-server-git (ms)": ofServer, "`git commit -a` in a server (ms)": ofProgram });
    }
  }
}

export default async function (runs) {
  run("cargo", ["build", "--locked", "-q", "-p", "prober", "--release"]);
  if (!existsSync(join(VENV, "bin/mcp-server-git"))) {
    run("python3", ["-m", "venv", VENV]);
    run(join(VENV, "bin/pip"), ["install", "--quiet", "mcp-server-git==2026.10.19"]);
  }
  const table = new Table();
  const machine = furnished();
  const servers = {
    files: reference("filesystem", machine.cwd),
    git: { command: join(VENV, "bin/mcp-server-git") },
    shell: { command: join(TARGET, "release/prober") },
  };
  for (let round = 0; round < runs; round++) {
    const hosts = [];
    for (const [level, confine] of Object.entries(LEVELS)) {
      const entries = Object.entries(servers).map(([name, entry]) => [name, confine(entry)]);
      machine.write({ "~/.pi/mcp.json": Object.fromEntries(entries) });
      const host = await startHost(machine);
      hosts.push([level, host]);
      const sh = (line) => timed(() => host.call("shell", "sh", { line }));
      table.add(level, {
        "Start of a Node server, to its first result (ms)": await timed(() =>
          host.call("files", "list_allowed_directories"),
        ),
        "Start of a Python server (ms)": await timed(() => host.call("git", "git_status", { repo_path: machine.cwd })),
        "Start of a native server (ms)": await sh("true"),
        "Reading 1,000 files with `grep -r` (ms)": await sh("grep -r absent src; true"),
      });
    }
    await commits(table, machine, hosts);
    for (const [, host] of hosts) await host.stop();
  }
  machine.remove();
  table.print(Object.keys(LEVELS), ["off"], "default");
}
