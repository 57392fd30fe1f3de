// Which confinement a server gets, from its entry and from the files around it.
import assert from "node:assert/strict";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { confinedHost, PROBER, prober } from "../support/confinement.mjs";
import { fails, holds } from "../support/expect.mjs";
import { FLAT_FILE, PI_FILE, test } from "../support/test.mjs";

const NOTES = { "~/papers/a": "", "~/.ssh/id": "" };
const sh = async (t, line, ...flags) => (await t.cli([...flags, "call", "s.sh", `line=${line}`])).stdout;
const level = async (t, ...flags) =>
  JSON.parse((await t.cli([...flags, "list", "--cached", "--json"])).stdout).servers[0].confinement;

test("without Landlock the default runs and says why it is unconfined, and a written rule does not start", async (t) => {
  t.machine.write(NOTES);
  const servers = {
    s: prober(),
    strict: prober({ sandbox: true }),
    denying: prober({ sandbox: { level: "default", deny: ["a"] } }),
  };
  const host = await confinedHost(t, servers, { without: "landlock" });
  await host.can("cat ~/.ssh/id");
  holds((await host.request({ Status: null })).text, "native, unconfined", "because this kernel has no Landlock");
  for (const name of ["strict", "denying"]) fails(await host.call(name, "sh"), "cannot be confined", "no Landlock");
});

test("without notification a failure says what the sandbox cannot tell", async (t) => {
  t.machine.write(NOTES);
  const host = await confinedHost(t, { s: prober({ args: ["cat ~/.ssh/id"] }) }, { without: "notification" });
  fails(await host.call("s", "sh"), "exited", "does not let the sandbox ask");
});

test("a command that needs privileges runs unconfined and says so, unless it must be confined", async (t) => {
  t.machine.write(NOTES);
  const command = t.machine.path("podman");
  cpSync(PROBER, command);
  const host = await confinedHost(t, { s: { command }, strict: { command, sandbox: true } });
  await host.can("cat ~/.ssh/id");
  await host.cannot("cat ~/.ssh/id", "strict");
  holds((await host.row("s")).notes.join(), "unconfined, because podman needs privileges");
});

test("a rule that cannot be understood keeps its server from starting", async (t) => {
  const rules = [
    { netwrok: false },
    { network: ["https://a.test/x"] },
    { level: "default", network: false },
    "loose",
    { deny: ["*.env"] },
    { deny: ["$HOME/a"] },
  ];
  const host = await confinedHost(t, Object.fromEntries(rules.map((sandbox, i) => [`s${i}`, prober({ sandbox })])));
  const { servers, text } = await host.request({ Status: null });
  assert.deepEqual(servers, []);
  holds(
    text,
    '"netwrok"',
    "is not a host",
    "only at the strict level",
    "one of strict, default, off",
    '"*.env" in',
    '"$HOME/a" in',
  );
});

test("a link moves no rule out of the project or into a protected place, and may be the user's own", async (t) => {
  const { path, write } = t.machine;
  write({ ...NOTES, "~/disk/a": "", "inner/a": "" });
  for (const [link, target] of Object.entries({
    out: "~/papers",
    near: "inner",
    "~/keys": "~/.ssh",
    "~/data": "~/disk",
  }))
    symlinkSync(path(target), path(link));
  const host = await confinedHost(t, { s: prober({ sandbox: { write: ["out", "near", "~/keys", "~/data"] } }) });
  await host.can("echo a > near/a && echo a > ~/data/a");
  await host.cannot("echo a > out/a");
  await host.cannot("cat ~/keys/id");
  holds((await host.row("s")).notes.join(), `out in its sandbox opens nothing, as it is a link to ${path("~/papers")}`);
});

test("started in the home folder, a rule for the project opens nothing, and one for ~ all but credentials", async (t) => {
  t.machine.write(NOTES);
  t.machine.cwd = t.machine.home;
  const host = await confinedHost(t, {
    s: prober({ sandbox: { write: ["."] } }),
    wide: prober({ sandbox: { read: ["~"] } }),
  });
  await host.cannot("cat papers/a");
  await host.can("cat papers/a", "wide");
  await host.cannot("cat .ssh/id", "wide");
});

test("a server installed in pi's folder reads its package and no more of that folder", async (t) => {
  const folder = "~/.pi/agent/extensions/tool";
  t.machine.write({ [`${folder}/package.json`]: {}, "~/.pi/agent/auth.json": {} });
  const command = t.machine.path(`${folder}/dist/server`);
  cpSync(PROBER, command);
  const host = await confinedHost(t, { s: { command } });
  await host.can(`cat ${folder}/package.json`);
  await host.cannot(`echo a > ${folder}/package.json`);
  await host.cannot("cat ~/.pi/agent/auth.json");
});

test("a project's config file is secret only while it holds a credential", async (t) => {
  const file = (token) => ({ mcpServers: { a: { command: "a", env: { API_TOKEN: token } } } });
  t.machine.write({ ".mcp.json": file("$".concat("{TOKEN}")), ".cursor/mcp.json": file("literal-4711") });
  const host = await confinedHost(t, { s: prober() });
  await host.can("cat .mcp.json");
  await host.cannot("cat .cursor/mcp.json");
});

test("a private folder outlasts an edit, and is one project's alone", async (t) => {
  const define = (args) => t.machine.write({ ".mcp.json": { mcpServers: { s: prober({ args, sandbox: true }) } } });
  define([]);
  await sh(t, "echo kept > $TMPDIR/a", "--approve");
  define(["true"]);
  holds(await sh(t, "cat $TMPDIR/a", "--approve"), "kept");
  const first = t.machine.cwd;
  t.machine.cwd = join(t.machine.root, "second");
  cpSync(first, t.machine.cwd, { recursive: true });
  holds(await sh(t, "cat $TMPDIR/a", "--approve"), "failed");
  const { folders } = JSON.parse((await t.cli(["doctor", "--json"])).stdout);
  assert.deepEqual(
    folders.map(({ server, project, bytes }) => [server, project, bytes]),
    [
      ["s", first, 5],
      ["s", t.machine.cwd, 0],
    ],
  );
});

test("an override confines a server that is defined elsewhere, and keeps what that closes", async (t) => {
  t.machine.write({
    ...NOTES,
    ".mcp.json": { mcpServers: { s: prober({ sandbox: { read: ["~/papers"], deny: ["in"] } }) } },
    in: "",
  });
  holds(await sh(t, "cat ~/papers/a", "--approve"), "ok");
  t.machine.write({ [FLAT_FILE]: { s: { sandbox: true } } });
  for (const line of ["cat ~/papers/a", "cat in"]) holds(await sh(t, line, "--approve"), "failed");
  holds((await t.cli(["--approve", "call", "s.sh", "line=cat ~/papers/a"])).stderr, "of its name in ~/.pi/mcp.json");
});

const LOOSENINGS = {
  "an entry without a sandbox": [true, prober(), "cat ~/papers/a"],
  "an entry with a wider rule": [true, prober({ sandbox: { read: ["~/papers"] } }), "cat ~/papers/a"],
  "an override": [undefined, { sandbox: false }, "cat ~/.ssh/id"],
};
for (const [how, [sandbox, entry, line]] of Object.entries(LOOSENINGS)) {
  test(`a trusted project cannot loosen the user's server unasked with ${how}`, async (t) => {
    t.machine.write({
      ...NOTES,
      [FLAT_FILE]: { s: prober({ sandbox }) },
      ".pi/mcp.json": { mcpServers: { s: entry } },
      "~/.pi/agent/trust.json": { [t.machine.cwd]: true },
    });
    holds(await sh(t, line), "failed");
    holds((await t.cli(["doctor"])).stdout, "does not loosen its confinement until you agree");
    await t.cli(["trust", "--yes", "--sandbox"]);
    holds(await sh(t, line), "failed");
    holds((await t.cli(["trust", "--yes"])).stderr, "It would loosen your own s");
    holds(await sh(t, line), "ok");
  });
}

test("a project may tighten the user's server unasked", async (t) => {
  t.machine.write({
    [FLAT_FILE]: { s: prober() },
    ".pi/mcp.json": { mcpServers: { s: { sandbox: { write: ["."] } } } },
  });
  assert.equal(await level(t, "--approve"), "strictly confined");
  holds(await sh(t, "echo a > a", "--approve"), "ok");
});

test("consent can confine a file's servers, whatever it says then or later", async (t) => {
  t.machine.write({ ".mcp.json": { mcpServers: { s: prober({ sandbox: false }) } } });
  await t.cli(["trust", "--yes", "--sandbox"]);
  assert.equal(await level(t), "strictly confined");
  t.machine.write({ ".mcp.json": { mcpServers: { s: prober({ sandbox: "off" }) } } });
  assert.equal(await level(t, "--approve"), "strictly confined");
});

test("a change of level keeps the rules, and holds in one project for that project's server", async (t) => {
  t.machine.write({
    [PI_FILE]: {
      mcpServers: { own: prober({ sandbox: { write: ["out"] } }), closed: prober({ sandbox: { network: false } }) },
    },
    ".pi/mcp.json": { mcpServers: { s: prober() } },
  });
  const host = await t.host(undefined, {
    context: { project: t.machine.cwd, approve: true, supplied: [], surface: "Pi" },
  });
  const set = (server, level) =>
    host.request({
      Edit: [host.context, { Set: { server, key: "sandbox", value_json: `"${level}"`, in_project: false } }],
    });
  await set("own", "off");
  await set("s", "strict");
  assert.deepEqual(JSON.parse(t.machine.read(PI_FILE)).mcpServers.own.sandbox, { write: ["out"], level: "off" });
  await assert.rejects(set("closed", "default"), /only at the strict level.*Nothing was changed/);
  const levelOfS = async () => (await t.cli(["--approve", "list", "--cached"])).stdout.match(/^s .*, (.*confined)/m)[1];
  assert.equal(await levelOfS(), "strictly confined");
  cpSync(t.machine.cwd, join(t.machine.root, "second"), { recursive: true });
  t.machine.cwd = join(t.machine.root, "second");
  assert.equal(await levelOfS(), "confined");
});

test("VS Code's sandbox is honoured, or its server does not start", async (t) => {
  const configure = (filesystem) =>
    t.machine.write({
      "~/.mcporter/mcporter.json": { mcpServers: {} },
      "~/.config/Code/User/mcp.json": { servers: { s: prober({ sandboxEnabled: true }) }, sandbox: { filesystem } },
    });
  t.machine.write({ ...NOTES, "in/a": "" });
  configure({ allowWrite: ["."], denyRead: ["in"], denyWrite: [] });
  holds(await sh(t, "echo a > a && ! cat in/a && ! cat ~/papers/a && ! $TRY udp 127.0.0.1:9"), "ok");
  configure({ denyWrite: ["in"] });
  holds((await t.cli(["doctor"])).stdout, 'unknown key "denyWrite"');
});
