// Servers that are WASI components, called from pi. Each refusal stands beside the case that is allowed.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, statSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { HANDLER, NOTES, STDIO, shareCompiledCode } from "../support/components.mjs";
import { fails, holds, says } from "../support/expect.mjs";
import { test } from "../support/test.mjs";

const DENIED = "Permission denied";

/** pi with the component as `s`. `choose(title)` answers a question on access. */
async function start(t, entry, { choose = () => "Deny", servers, ...options } = {}) {
  shareCompiledCode(t);
  const asked = [];
  function answer({ title }) {
    asked.push(title);
    return { value: choose(title) };
  }
  const pi = await t.pi({ servers: { s: entry, ...servers }, answer, ...options });
  await pi.tool("mcp__s__do", 90_000);
  return { pi, asked, act: (...words) => pi.call("mcp__s__do", { words }) };
}

async function site(t) {
  const seen = [];
  const server = createServer(async (request, response) => {
    seen.push(request.url);
    if (request.url === "/moved") response.writeHead(302, { location: "/" });
    response.end(`${request.method} ${await text(request)}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { seen, host, url: `http://${host}/` };
}

for (const [kind, command] of Object.entries({ rmcp: STDIO, "wasi:http": HANDLER })) {
  test(`an ${kind} component reads the project and its rules' folders, and writes only where they say`, async (t) => {
    const { path } = t.machine;
    const files = { "src/a.txt": "mine", "lib/b.txt": "ours", "~/docs/c.txt": "listed", "~/other/d.txt": "private" };
    const sandbox = { read: ["~/docs"], write: ["out/deep"] };
    const { act, asked } = await start(t, { command, sandbox }, { files });
    says(await act("read", path("src/a.txt")), "mine");
    says(await act("read", "lib/b.txt"), "ours");
    says(await act("list", "."), "src", "lib");
    says(await act("read", path("~/docs/c.txt")), "listed");
    says(await act("mkdir", "out/deep/er"));
    says(await act("write", "out/deep/er/e.txt", "new"));
    says(await act("rename", "out/deep/er", "out/deep/est"));
    says(await act("touch", "out/deep/est/e.txt"));
    assert.equal(t.machine.read("out/deep/est/e.txt"), "new");
    says(await act("remove-all", "out/deep/est"));
    const { TMPDIR } = JSON.parse((await act("env")).text);
    says(await act("write", `${TMPDIR}/own.txt`, "kept"));
    fails(await act("read", path("~/other/missing.txt")), "No such file");
    assert.deepEqual(asked, []);

    fails(await act("read", path("~/other/d.txt")), DENIED, '"read":["~/other"]');
    holds(asked[0], "Allow MCP server s to read ~/other?");
    fails(await act("list", path("~/other")), DENIED);
    fails(await act("read", "../home/other/d.txt"), DENIED);
    fails(await act("write", path("~/docs/c.txt"), "x"), DENIED);
    for (const words of [["write", "x"], ["remove"], ["rename", "out/deep/a"], ["link", "out/deep/a"], ["touch"]]) {
      fails(await act(words[0], "src/a.txt", ...words.slice(1)));
    }
    fails(await act("mkdir", "src/new"), DENIED);
    assert.equal(t.machine.read("src/a.txt"), "mine");
    assert(statSync(path("src/a.txt")).mtimeMs > 0);
  });

  test(`an ${kind} component is kept from protected places inside what it may use`, async (t) => {
    const { path } = t.machine;
    const files = { "~/.ssh/id": "key", "~/notes/a": "open", "~/notes/closed/b": "denied", "~/.aws/config": "region" };
    t.machine.write(files);
    symlinkSync(path("~/.ssh/id"), path("key"));
    symlinkSync(path("~/notes/a"), path("note"));
    const sandbox = { read: ["/proc"], write: ["~"], deny: ["~/notes/closed"] };
    const choose = (title) => (title.includes("~/.aws") ? "Allow for this session" : "Deny");
    const { act, asked } = await start(t, { command, sandbox }, { choose });
    says(await act("read", "note"), "open");
    fails(await act("read", "key"), DENIED);
    holds(asked[0], "~/.ssh (SSH keys)");
    says(await act("read", path("~/.aws/config")), "region");
    fails(await act("read", path("~/notes/closed/b")), DENIED, '"deny" in its entry');
    fails(await act("rename", path("~/notes"), path("~/moved")), DENIED);
    says(await act("rename", path("~/notes/a"), path("~/moved")));
    fails(await act("write", path("~/.bashrc"), "x"), DENIED);
    fails(await act("read", "/proc/self/environ"), DENIED);
    assert(!existsSync(path("~/.bashrc")));
  });

  test(`an ${kind} component gets its arguments, and only the variables that its entry names`, async (t) => {
    const entry = { command, args: ["a b", "é"], env: { MODE: "calm" }, inheritEnv: ["TEA_*"], sandbox: false };
    const { act } = await start(t, entry, { env: { TEA_KIND: "sencha", EDITOR: "vi" } });
    says(await act("args"), '["a b","é"]');
    const env = JSON.parse((await act("env")).text);
    assert.deepEqual(
      Object.keys(env).filter((name) => !name.startsWith("XDG_")),
      ["MODE", "PWD", "TEA_KIND", "TMPDIR"],
    );
    assert.deepEqual([env.MODE, env.TEA_KIND, env.PWD], ["calm", "sencha", t.machine.cwd]);
    fails(await act("write", "a.txt", "x"), DENIED);
  });

  test(`an ${kind} component reaches its hosts through wasi:http, and asks for others`, async (t) => {
    const [listed, agreed, refused] = [await site(t), await site(t), await site(t)];
    const choose = (title) => (title.includes(agreed.host) ? "Allow for this session" : "Deny");
    const { act, asked } = await start(t, { command, sandbox: { network: [listed.host] } }, { choose });
    says(await act("fetch", listed.url), "200 GET");
    says(await act("fetch", listed.url, "tea"), "200 POST tea");
    says(await act("fetch", `${listed.url}moved`), "302");
    fails(await act("connect", listed.host));
    assert.deepEqual(asked, []);
    says(await act("fetch", agreed.url), "200 GET");
    fails(await act("fetch", refused.url), "HttpRequestDenied", `"network":["${refused.host}"]`);
    assert.deepEqual([asked.length, refused.seen], [2, []]);
  });

  test(`an ${kind} component that spins, grows or panics fails alone, and works again`, async (t) => {
    const { act, pi } = await start(t, { command }, { servers: { busy: { command, timeout: 3, startupTimeout: 60 } } });
    await pi.tool("mcp__busy__do", 90_000);
    const calls = [
      ["mcp__busy__do", { words: ["spin"] }],
      ["mcp__s__do", { words: ["echo", "meanwhile"] }],
    ];
    const [spun, echoed] = (await pi.prompt("go", calls)).results;
    fails(spun, "3 s");
    says(echoed, "meanwhile");
    says(await act("hold", "200"));
    fails(await act("hold", "600"), "more than 512 MiB");
    fails(await act("panic", "the pot broke"), "the pot broke");
    says(await act("echo", "x".repeat(3_000_000)), "xxx");
  });
}

test("the example keeps its notes from one session to the next", async (t) => {
  shareCompiledCode(t);
  const first = await t.pi({ servers: { notes: { command: NOTES } } });
  await first.tool("mcp__notes__remember", 90_000);
  says(await first.call("mcp__notes__remember", { title: "../Tea: é", text: "Sencha at 70 degrees" }));
  says(await first.call("mcp__notes__remember", { title: "Coffee", text: "None" }));
  await first.stop();
  const second = await t.pi();
  assert.equal(
    (await second.call("mcp__notes__recall", { words: "SENCHA" })).text,
    "# ../Tea: é\nSencha at 70 degrees",
  );
  says(await second.call("mcp__notes__forget", { title: "../Tea: é" }));
  assert.equal((await second.call("mcp__notes__recall", {})).text, "# Coffee\nNone");
});
