// 100,000 calls over 50 servers that are killed at random. Fails if a call is lost, crossed or run twice.
import assert from "node:assert/strict";
import { startHost } from "../support/host.mjs";
import { scratch } from "../support/machine.mjs";
import { say } from "../support/mcp.mjs";
import { alive, descriptors, megabytes, tree } from "../support/processes.mjs";
import { httpServer, stdioServer } from "../support/servers.mjs";
import { sleep } from "../support/waiting.mjs";
import { soakShared } from "./soak-shared.mjs";

const [SERVERS, CALLS, WIDTH, CALLS_PER_KILL, MAX_MS] = [50, 100_000, 32, 500, 15 * 60_000];

export default async function () {
  setTimeout(() => assert.fail("the soak did not end in time"), MAX_MS).unref();
  const ran = new Uint8Array(CALLS);
  function serve(_, server) {
    function run({ n }) {
      ran[n]++;
      return say(`${server}:${n}`);
    }
    return (server % 2 ? httpServer : stdioServer)({ tools: { count: { run } } });
  }
  const servers = await Promise.all(Array.from({ length: SERVERS }, serve));
  const machine = scratch();
  machine.write({ "~/.pi/mcp.json": Object.fromEntries(servers.map(({ entry }, i) => [`s${i}`, entry])) });
  const host = await startHost(machine);
  const anyServer = () => Math.floor(Math.random() * SERVERS);
  let [next, failed, kills] = [0, 0, 0];

  function kill({ peers, sockets, sessions }) {
    kills++;
    if (!sessions) return peers.length && alive(peers.at(-1).pid) && process.kill(peers.at(-1).pid, "SIGKILL");
    sessions.clear();
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  }

  async function caller(last) {
    while (next < last) {
      const [n, server] = [next++, anyServer()];
      if (n % CALLS_PER_KILL === CALLS_PER_KILL - 1) kill(servers[anyServer()]);
      const { text, isError } = await host.call(`s${server}`, "count", { n });
      if (isError) failed++;
      if (isError) assert(ran[n] === 0 || text.includes("outcome is unknown"), text);
      else assert.deepEqual([text, ran[n]], [`${server}:${n}`, 1]);
    }
  }

  console.log(
    "\n| Calls | Kills | Failed with an error | Host memory (MB) | Descriptors | Processes |\n|--:|--:|--:|--:|--:|--:|",
  );
  for (const last of [0.1, 0.25, 0.5, 0.75, 1].map((share) => share * CALLS)) {
    await Promise.all(Array.from({ length: WIDTH }, () => caller(last)));
    await sleep(3000);
    console.log(
      `| ${[last, kills, failed, megabytes([host.pid]).toFixed(1), descriptors(host.pid), tree(host.pid).length].join(" | ")} |`,
    );
    for (const server of servers) server.received.length = 0;
  }
  assert(
    ran.every((times) => times <= 1),
    "a call ran twice",
  );
  const processes = tree(host.pid);
  await host.stop();
  assert(!processes.some(alive), "a process is left");
  machine.remove();
  await soakShared();
}
