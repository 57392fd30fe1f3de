// Things around a confined server that must keep working: its daemons, the browser and the temporary folder.
import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { confinedHost, prober } from "../support/confinement.mjs";
import { test } from "../support/test.mjs";
import { until } from "../support/waiting.mjs";

const NEW_PROGRAM = 'cp /bin/true "$TMPDIR/run" && "$TMPDIR/run" && $TRY serve-unix "$TMPDIR/socket"';

function writeScripts(t, scripts) {
  for (const [name, body] of Object.entries(scripts)) {
    t.machine.write({ [name]: `#!/bin/sh\n${body}\n` });
    chmodSync(t.machine.path(name), 0o700);
  }
}

test("a daemon that outlives the host still works, and is still confined", async (t) => {
  t.machine.write({ "~/.ssh/id": "secret", "out/in": "plain" });
  const work = "cat out/in ~/.ssh/id > out/read; chmod 666 ~/.ssh/id || echo refused >> out/read; mv out/read out/done";
  writeScripts(t, { daemon: `touch out/ready; until [ -e out/go ]; do sleep 0.05; done; ${work}` });
  const host = await confinedHost(t, { s: prober() });
  await host.can("setsid ./daemon >/dev/null 2>&1 & until [ -e out/ready ]; do sleep 0.01; done");
  await host.stop();
  t.machine.write({ "out/go": "" });
  await until(() => existsSync(t.machine.path("out/done")), "the daemon has done its work");
  assert.equal(t.machine.read("out/done"), "plainrefused\n");
  assert.deepEqual(readdirSync(t.machine.path("~/.pi/mcp-spare")), []);
});

test("a web page is opened outside the sandbox, unless the network is limited", async (t) => {
  t.machine.write({ "~/.mozilla/profile": "profile" });
  writeScripts(t, { browser: 'echo "$1 $(cat ~/.mozilla/profile)" > a; mv a opened', "own/xdg-open": "exit 1" });
  const servers = { s: prober(), limited: prober({ sandbox: { network: false } }) };
  const host = await confinedHost(t, servers, { env: { BROWSER: t.machine.path("browser") } });
  await host.cannot("./own/xdg-open http://127.0.0.1:1/limited", "limited");
  await host.cannot("./own/xdg-open file:///etc/passwd");
  await host.can("./own/xdg-open http://127.0.0.1:1/sign-in");
  await until(() => existsSync(t.machine.path("opened")), "the browser has run");
  assert.equal(t.machine.read("opened"), "http://127.0.0.1:1/sign-in profile\n");
});

for (const without of [undefined, "pidfd_getfd", "notification"]) {
  test(`a credential in the temporary folder leaves that usable${without ? `, without ${without}` : ""}`, async (t) => {
    t.machine.write({ "../tmp/kubeconfig": "secret" });
    const env = { KUBECONFIG: join(t.machine.tmp, "kubeconfig") };
    const host = await confinedHost(t, { s: prober() }, { without, env });
    await host.can(NEW_PROGRAM);
    await host.cannot("cat $KUBECONFIG");
  });
}

test("an SSH agent in the temporary folder is asked about, and leaves that as it is", async (t) => {
  const env = { SSH_AUTH_SOCK: join(t.machine.tmp, "agent") };
  const agent = createServer((peer) => peer.destroy()).listen(env.SSH_AUTH_SOCK);
  t.after(() => agent.close());
  await once(agent, "listening");
  const choices = [undefined, "Allow for this session"];
  const host = await confinedHost(t, { s: prober() }, { env, choice: () => choices.shift() });
  await host.can(`[ "$TMPDIR" = ${t.machine.tmp} ] && ${NEW_PROGRAM}`);
  await host.cannot("$TRY unix $SSH_AUTH_SOCK");
  await host.can("$TRY unix $SSH_AUTH_SOCK");
  assert.equal(host.asked[0], `Allow MCP server s to connect to ${env.SSH_AUTH_SOCK} (SSH keys)?`);
});

test("at the strict level a shim or a link in PATH finds its program, wherever that is installed", async (t) => {
  const manager = join(t.machine.root, "manager");
  writeScripts(t, { "../manager/shims/tool": `exec ${manager}/versions/1/tool`, "../manager/versions/1/tool": "true" });
  writeScripts(t, { "~/apps/app/bin/app": "cat ~/apps/app/lib/part", "~/apps/app/lib/part": "", "~/apps/other": "" });
  mkdirSync(t.machine.path("~/bin"));
  symlinkSync("../apps/app/bin/app", t.machine.path("~/bin/app"));
  const host = await confinedHost(
    t,
    { s: prober({ sandbox: true }) },
    { env: { PATH: `${manager}/shims:${t.machine.path("~/bin")}:/usr/bin:/bin` } },
  );
  await host.can("tool && app");
  await host.cannot("cat ~/apps/other");
});
