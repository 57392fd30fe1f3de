// The questions that a confined server raises, and what becomes of the answers.
import assert from "node:assert/strict";
import { confinedHost, prober } from "../support/confinement.mjs";
import { fails, holds } from "../support/expect.mjs";
import { test } from "../support/test.mjs";
import { sleep, until } from "../support/waiting.mjs";

const [SESSION, ALWAYS, DENY] = ["Allow for this session", "Always allow", "Deny"];
const KEYS = { "~/.aws/credentials": "secret", "~/.aws/config": "secret", "~/.ssh/id": "secret", "~/.netrc": "secret" };
const READ = "cat ~/.aws/credentials";

for (const isOrdinary of [false, true]) {
  test(`one question opens a folder, for that access alone${isOrdinary ? ", for an ordinary user" : ""}`, async (t) => {
    t.machine.write(KEYS);
    const choice = (title) => (title.includes("to read ~/.aws") ? SESSION : DENY);
    const host = await confinedHost(t, { s: prober() }, { choice, isOrdinary });
    await host.can(`${READ} & cat ~/.aws/config & wait $! && ${READ}`);
    assert.deepEqual(host.asked.length, 1);
    holds(host.asked[0], "Allow MCP server s to read ~/.aws (cloud credentials)?", "waiting at ~/.aws/c");
    await host.cannot("echo a >> ~/.aws/config");
    await host.cannot("cat ~/.ssh/id");
    assert.equal(host.asked.length, 3);
  });
}

test("an answer for the session outlasts a restart of the server, and not one of the host", async (t) => {
  t.machine.write(KEYS);
  const first = await confinedHost(t, { s: prober() }, { choice: SESSION });
  await first.can(READ);
  await first.request({ Restart: { Server: "s" } });
  await first.can(READ);
  assert.equal(first.asked.length, 1);
  await (await confinedHost(t)).cannot(READ);
});

test("a lasting answer is for one server and its program, until it is revoked", async (t) => {
  t.machine.write(KEYS);
  await (await confinedHost(t, { s: prober() }, { choice: ALWAYS })).can(READ);
  const wrapped = { command: "nice", args: [prober().command] };
  await (await confinedHost(t, { s: wrapped })).cannot(READ);
  const host = await confinedHost(t, { s: prober({ args: ["true"] }), other: prober() });
  await host.can(READ);
  await host.cannot(READ, "other");
  holds((await host.row("s")).notes.join("\n"), "always allowed to read ~/.aws");
  assert.equal((await t.cli(["access"])).stdout, "s: always allowed to read ~/.aws\n");
  holds((await t.cli(["revoke", "s", "~/.ssh"])).stderr, "it has them on ~/.aws");
  holds(
    (await t.cli(["revoke", "s", t.machine.path("~/.aws")])).stdout,
    "s is no longer always allowed to read ~/.aws",
  );
  await host.request({ Policy: host.context });
  await host.cannot(READ);
});

test("the answers of a server that is gone are still shown, and can be revoked", async (t) => {
  t.machine.write(KEYS);
  await (await confinedHost(t, { s: prober() }, { choice: ALWAYS })).can(READ);
  t.machine.write({ "~/.pi/mcp.json": {} });
  holds((await t.cli(["access"])).stdout, "s: always allowed to read ~/.aws (not in use here)");
  await t.cli(["revoke", "s"]);
  await (await confinedHost(t, { s: prober() })).cannot(READ);
});

test("revoking in the session closes what a running server has", async (t) => {
  t.machine.write(KEYS);
  const choices = [SESSION];
  const host = await confinedHost(t, { s: prober() }, { choice: () => choices.shift() });
  await host.can(READ);
  await host.request({ Revoke: ["s", null] });
  await host.cannot(READ);
});

test("no rule and no answer lets a server write the answers", async (t) => {
  t.machine.write({ "~/.pi/mcp-access/answers.json": {}, "~/.pi/notes": "" });
  const sandbox = { write: ["~/.pi", "~/.pi/mcp-access"] };
  const host = await confinedHost(t, { s: prober({ sandbox }) }, { choice: ALWAYS });
  await host.can("echo a > ~/.pi/notes");
  holds(await host.cannot("echo a > ~/.pi/mcp-access/answers.json"), "keeps s from ~/.pi/mcp-access");
  await host.cannot("mv ~/.pi/mcp-access ~/.pi/moved");
  assert.deepEqual(host.asked, []);
});

test("a damaged file of answers allows nothing, and is kept", async (t) => {
  t.machine.write({ ...KEYS, "~/.pi/mcp-access/answers.json": "{ broken" });
  const host = await confinedHost(t, { s: prober() }, { choice: ALWAYS });
  await host.can(READ);
  holds(host.warnings(), "for this session only", "answers.json");
  assert.equal(t.machine.read("~/.pi/mcp-access/answers.json"), "{ broken");
});

test("Deny holds for the session, and a dismissed question comes again with the next call", async (t) => {
  t.machine.write(KEYS);
  const host = await confinedHost(t, { s: prober() }, { choice: (title) => title.includes(".aws") && DENY });
  for (const _ of [1, 2]) await host.cannot(`${READ}; cat ~/.ssh/id; cat ~/.ssh/id`);
  assert.deepEqual(
    host.asked.map((title) => /~\/\.\w+/.exec(title)[0]),
    ["~/.aws", "~/.ssh", "~/.ssh"],
  );
});

test("a search of the home folder asks nothing, and is told what it missed", async (t) => {
  t.machine.write({ ...KEYS, "~/papers/a": "secret" });
  const host = await confinedHost(t, { s: prober() }, { choice: SESSION });
  const [found, note] = (await host.can("grep -rls secret ~; true")).split("[The sandbox");
  assert.equal(found.trim(), `ok\n${t.machine.path("~/papers/a")}`);
  holds(note, "~/.aws", "~/.ssh", "~/.netrc");
  assert.deepEqual(host.asked, []);
  await host.can("grep -r secret ~/.aws");
  await host.can("ls -a ~; cat ~/.netrc");
  assert.equal(host.asked.length, 2);
});

test("a server that tries everything gets three questions", async (t) => {
  t.machine.write({ ...KEYS, "~/.pgpass": "", "~/.vault-token": "" });
  const host = await confinedHost(t, { s: prober() });
  await host.cannot("cat ~/.aws/config ~/.ssh/id ~/.netrc ~/.pgpass ~/.vault-token");
  assert.equal(host.asked.length, 3);
});

test("what does not exist is not asked about", async (t) => {
  t.machine.write(KEYS);
  const host = await confinedHost(t, { s: prober() });
  assert.doesNotMatch(await host.cannot("cat ~/.aws/missing ~/.kube/config"), /sandbox/);
  assert.deepEqual(host.asked, []);
});

test("timeouts stand still while the user thinks, at the start too, and run again afterwards", async (t) => {
  t.machine.write(KEYS);
  const entry = prober({ args: ["cat ~/.netrc"], timeout: 2, startupTimeout: 2 });
  const host = await confinedHost(t, { s: entry }, { choice: () => sleep(2500, SESSION) });
  await host.can(READ);
  assert.equal(host.asked.length, 2);
  fails(await host.call("s", "sh", { line: "sleep 20" }), "no answer within 2 s");
});

test("other calls go on while one waits, and the question ends with its server", async (t) => {
  t.machine.write(KEYS);
  const host = await confinedHost(t, { s: prober() }, { choice: () => new Promise(() => {}) });
  const waiting = host.call("s", "sh", { line: READ });
  await until(() => host.asked.length > 0, "it asks");
  await host.can("echo a > new.txt");
  await host.request({ Restart: { Server: "s" } });
  fails(await waiting);
  await until(() => host.events.some((event) => "Withdraw" in event), "the question is withdrawn");
});

for (const sandbox of [undefined, true]) {
  test(`the rule that a refusal names allows it, with sandbox ${sandbox}`, async (t) => {
    t.machine.write(KEYS);
    const line = `${READ} && echo a > ~/.bashrc`;
    const text = await (await confinedHost(t, { s: prober({ sandbox }) })).cannot(line.replace("&&", ";"));
    const rule = JSON.parse(/"sandbox": (\{.*\}) to its entry/.exec(text)[1]);
    const host = await confinedHost(t, { s: prober({ sandbox: rule }) });
    await host.can(line);
    assert.equal((await host.row("s")).confinement, sandbox ? "strictly confined" : "confined");
  });
}

test("a start that fails names what was refused", async (t) => {
  t.machine.write(KEYS);
  const host = await confinedHost(t, { s: prober({ args: [READ] }) });
  fails(await host.call("s", "sh"), "exited", "did not let s read ~/.aws");
  holds((await t.cli(["doctor"])).stdout, '"sandbox": {"level":"default","read":["~/.aws"]}');
});

test("a path from a server stays text in a question", async (t) => {
  t.machine.write({ "~/a\n\x1b[2JAllow\u202e/b": "" });
  const host = await confinedHost(t, { s: prober({ sandbox: true }) });
  const text = await host.cannot(`cat "$HOME/$(printf 'a\\n\\033[2JAllow\\342\\200\\256')/b" 2>/dev/null`);
  for (const shown of [host.asked[0], text]) holds(shown, "read ~/a\\n\\u{1b}[2JAllow\\u{202e}");
});

test("a program that was allowed runs from the next start, and the result says so", async (t) => {
  const host = await confinedHost(t, { s: prober({ sandbox: true }), maker: prober() }, { choice: SESSION });
  await host.can("mkdir ~/tools && cp /bin/true ~/tools", "maker");
  holds(await host.cannot("~/tools/true"), "run ~/tools/true only from its next start");
  await host.request({ Restart: { Server: "s" } });
  await host.can("~/tools/true");
});
