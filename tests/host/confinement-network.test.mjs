// A list of hosts. All of it stays on loopback, and names go to the resolver of `tests/prober`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { confinedHost, PROBER, prober, RESOLVER } from "../support/confinement.mjs";
import { fails, holds } from "../support/expect.mjs";
import { test } from "../support/test.mjs";

async function listen(t, address) {
  const server = createServer((peer) => peer.destroy()).listen(0, address);
  t.after(() => server.close());
  await once(server, "listening");
  return server.address().port;
}

/** The resolver is the host's alone, so the server must use DNS. */
async function hostWith(t, network, { entry, ...options } = {}) {
  t.machine.write({ "names.log": "" });
  const env = { LD_PRELOAD: RESOLVER, RESOLVER_LOG: t.machine.path("names.log") };
  const servers = {
    s: prober({ sandbox: { network }, ...entry, env: { LD_PRELOAD: "", ...entry?.env } }),
    open: prober({ sandbox: true, env: { LD_PRELOAD: "" } }),
  };
  return confinedHost(t, servers, { ...options, env });
}

for (const isOrdinary of [false, true]) {
  test(`only the listed names and ports are reached${isOrdinary ? ", by an ordinary user" : ""}`, async (t) => {
    const [near, nearOther, far] = await Promise.all([2, 2, 3].map((last) => listen(t, `127.0.0.${last}`)));
    const [local, localOther] = [await listen(t, "127.0.0.1"), await listen(t, "127.0.0.1")];
    const host = await hostWith(t, [`api.test:${near}`, "*.far.test", `localhost:${local}`], { isOrdinary });
    await host.cannot(`$TRY tcp 127.0.0.3:${far}`);
    for (const target of [`api.test:${near}`, `far.far.test:${far}`, `localhost:${local}`, `127.0.0.1:${local}`])
      await host.can(`$TRY tcp ${target}`);
    holds(await host.cannot(`$TRY tcp api.test:${nearOther}`), `{"network":["api.test:${nearOther}"]}`);
    holds(await host.cannot(`$TRY tcp far.test:${far}`), "connect to far.test.");
    await host.can("$TRY serve-tcp 127.0.0.1:0");
    const waysOut = [`tcp 127.0.0.1:${localOther}`, `udp 127.0.0.1:${local}`, `fast-open ${localOther}`];
    for (const way of [...waysOut, `race-tcp ${local} ${localOther}`, "serve-tcp 0.0.0.0:0"]) {
      await host.can(`$TRY ${way}`, "open");
      await host.cannot(`$TRY ${way}`);
    }
  });
}

test("a name that is not allowed is looked up nowhere", async (t) => {
  const host = await hostWith(t, ["api.test"]);
  await host.can("getent hosts api.test");
  await host.cannot("getent hosts secret.leak.test");
  assert.deepEqual(new Set(t.machine.read("names.log").trim().split("\n")), new Set(["api.test"]));
});

test("another host is asked about once, and the answer can last", async (t) => {
  const port = await listen(t, "127.0.0.2");
  const first = await hostWith(t, false, { choice: "Always allow" });
  await first.can(`$TRY tcp other.test:${port} && $TRY tcp other.test:${port}`);
  assert.deepEqual(first.asked, ["Allow MCP server s to connect to other.test?"]);
  const second = await hostWith(t, false);
  await second.can(`$TRY tcp other.test:${port}`);
  await second.cannot(`$TRY tcp another.test:${port}`);
});

for (const without of [undefined, "pidfd_getfd"]) {
  test(`a launcher reaches its registry and its token, and its server neither${without ? `, without ${without}` : ""}`, async (t) => {
    const port = await listen(t, "127.0.0.1");
    const fetch = `exec 3<>/dev/tcp/127.0.0.1/${port} && mapfile lines < ~/.npmrc`;
    t.machine.write({
      "~/.npmrc": `registry=http://127.0.0.1:${port}/\n//127.0.0.1/:_authToken=secret\n`,
      "~/launchers/npx": `#!/bin/bash\n${fetch} && [[ \${lines[1]} = *secret* ]] && exec 3>&- && ${PROBER}; exit`,
    });
    chmodSync(t.machine.path("~/launchers/npx"), 0o700);
    const entry = { command: t.machine.path("~/launchers/npx"), sandbox: { network: false, read: [dirname(PROBER)] } };
    const host = await hostWith(t, false, { without, entry });
    await host.cannot(`$TRY tcp 127.0.0.1:${port}`);
    const read = await host.can("cat ~/.npmrc");
    holds(read, "registry=", "did not let s read the tokens in ~/.npmrc");
    assert.doesNotMatch(read, /secret/);
  });
}

for (const without of ["pidfd_getfd", "notification"]) {
  test(`without ${without} a list keeps the server from starting, and false still closes the network`, async (t) => {
    const port = await listen(t, "127.0.0.1");
    fails(await (await hostWith(t, ["api.test"], { without })).call("s", "sh"), "a list of hosts cannot be enforced");
    const host = await hostWith(t, false, { without });
    await host.can(`$TRY tcp 127.0.0.1:${port}`, "open");
    await host.cannot(`$TRY tcp 127.0.0.1:${port}`);
  });
}
