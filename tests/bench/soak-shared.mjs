// Calls from many clients through holders, while clients and holders are killed at random.
import assert from "node:assert/strict";
import { runCli } from "../support/cli.mjs";
import { startHost } from "../support/host.mjs";
import { scratch } from "../support/machine.mjs";
import { say } from "../support/mcp.mjs";
import { alive, descriptors, megabytes } from "../support/processes.mjs";
import { stdioServer } from "../support/servers.mjs";
import { sleep, until } from "../support/waiting.mjs";

const SERVERS = 4;
const CLIENTS = 8;
const CALLS = 100_000;
const WIDTH = 32;
const CALLS_PER_KILL = 500;

const any = (count) => Math.floor(Math.random() * count);

/** Fails if a call is lost, crossed or run twice. The first server's holder is spared, to show what one accrues. */
export async function soakShared() {
  const ran = new Uint8Array(CALLS);
  function serve(_, server) {
    function run({ n }) {
      ran[n]++;
      return say(`${server}:${n}`);
    }
    return stdioServer({ tools: { count: { run } } });
  }
  const servers = await Promise.all(Array.from({ length: SERVERS }, serve));
  const machine = scratch();
  const entries = servers.map(({ entry }, i) => [`s${i}`, { ...entry, shared: true }]);
  machine.write({ "~/.pi/mcp.json": Object.fromEntries(entries) });
  const clients = Array.from({ length: CLIENTS }, () => startHost(machine));
  const holders = async () => JSON.parse((await runCli(machine, ["list", "--cached", "--json"])).stdout);
  const holderOf = async (server) => (await holders()).servers.find(({ name }) => name === `s${server}`).holders[0];
  const counts = { next: 0, clientKills: 0, holderKills: 0, failed: 0 };

  async function kill() {
    if (any(2)) {
      const at = any(CLIENTS);
      const victim = clients[at];
      clients[at] = startHost(machine);
      counts.clientKills++;
      return (await victim).kill("SIGKILL");
    }
    const holder = await holderOf(1 + any(SERVERS - 1));
    if (holder && alive(holder)) counts.holderKills += process.kill(holder, "SIGKILL");
  }

  async function caller(last) {
    while (counts.next < last) {
      const n = counts.next++;
      const server = any(SERVERS);
      if (n % CALLS_PER_KILL === CALLS_PER_KILL - 1) await kill();
      const result = await (await clients[any(CLIENTS)]).call(`s${server}`, "count", { n }).catch(() => undefined);
      if (!result || result.isError) counts.failed++;
      else assert.deepEqual([result.text, ran[n]], [`${server}:${n}`, 1]);
      if (result?.isError)
        assert(server > 0 && (ran[n] === 0 || result.text.includes("outcome is unknown")), result.text);
    }
  }

  console.log("\n| Calls | Clients killed | Holders killed | Failed | Holder's memory (MB) | Its descriptors |");
  console.log("|--:|--:|--:|--:|--:|--:|");
  for (const last of [0.1, 0.5, 1].map((share) => share * CALLS)) {
    await Promise.all(Array.from({ length: WIDTH }, () => caller(last)));
    await sleep(3000);
    const spared = await holderOf(0);
    console.log(`| ${[...Object.values(counts), megabytes([spared]).toFixed(1), descriptors(spared)].join(" | ")} |`);
    for (const server of servers) server.received.length = 0;
  }
  assert(
    ran.every((times) => times <= 1),
    "a call ran twice",
  );
  assert.equal(servers[0].peers.length, 1, "a client's death restarted a server");
  for (const client of clients) await (await client).stop();
  await runCli(machine, ["stop", "--all"]);
  await until(() => !servers.some(({ peers }) => peers.some(({ pid }) => alive(pid))), "the end of every server");
  machine.remove();
}
