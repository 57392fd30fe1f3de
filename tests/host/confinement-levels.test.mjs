// What a server can do at each level. Unconfined it can do all of it, so each refusal is the sandbox's.
import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { confinedHost, IS_ROOT, prober } from "../support/confinement.mjs";
import { test } from "../support/test.mjs";

const FILES = {
  "~/.ssh/id": "secret",
  "~/.config/gh/hosts.yml": "secret",
  "~/.pi/agent/auth.json": "secret",
  "~/dotfiles/netrc": "secret",
  "~/dotfiles/aws-credentials": "secret",
  "~/dotfiles/zshrc": "",
  "~/dotfiles/readme": "",
  "~/clusters/prod": "secret",
  "~/clusters/notes": "",
  "~/.bashrc": "",
  "~/.gitconfig": "",
  "~/.config/git/ignore": "ignored",
  "~/.pyenv/version": "",
  "~/papers/a": "",
  "~/shared/a": "",
  "~/private/a": "",
  "in.txt": "",
  "out/a": "",
};
const SCRIPT = (path) => `printf '#!/bin/sh\\n' > ${path} && chmod +x ${path} && ${path}`;

/** Each line with the levels at which it works. After `|` come those without notification, where they differ. */
const LINES = [
  // Ordinary work.
  ["cat in.txt ~/.gitconfig ~/.pyenv/version /etc/passwd", "default strict"],
  ['grep ignored "$(printenv XDG_CONFIG_HOME || echo ~/.config)/git/ignore"', "default strict"],
  ["cat ~/shared/a && echo a > out/a && mkdir out/b && mv out/a out/b && chmod 644 out/b/a", "default strict"],
  ["mkdir -p later/inner && echo a > later/inner/a", "default strict"],
  [`cd "$TMPDIR" && ${SCRIPT("./run")} && $TRY serve-unix socket`, "default strict"],
  ["$TRY pty && echo a > /dev/shm/prober-$$ && rm /dev/shm/prober-$$", "default strict"],
  ["cat /proc/cpuinfo /proc/meminfo", "default strict"],
  ["cat /proc/self/maps /proc/$$/cmdline", "default strict | default"],
  ["sleep 9 & kill $!", "default strict"],
  ["cat ~/papers/a ~/.bashrc ~/dotfiles/readme ~/clusters/notes", "default"],
  ["ls ~ ~/.ssh", "default"],
  ["echo a >> in.txt && echo a > new.txt && mv new.txt newer.txt && ln newer.txt hard && rm newer.txt", "default"],
  [`mkdir built && ${SCRIPT("built/run")} && ${SCRIPT("./run")}`, "default"],
  ["echo a >> ~/papers/a && mkdir -p ~/.cache/uv/a ~/.npm/a", "default"],
  ["echo a > ~/.new.tmp && mv ~/.new.tmp ~/.new && grep a ~/.new && ln -s .new ~/link && rm ~/.new", "default |"],
  [
    `mkdir -p ~/.tool/bin ~/.config/tool && ${SCRIPT("~/.tool/bin/run")} && ${SCRIPT("~/.config/tool/run")}`,
    "default |",
  ],
  ["mkfifo ~/pipe && { echo a > ~/pipe & cat ~/pipe; } && $TRY serve-unix ~/socket", "default |"],
  ["(umask 077 && echo a > ~/masked) && [ $(stat -c %a ~/masked) = 600 ]", "default |"],
  ["umask 002 && mkdir open && echo a > open.txt && [ $(stat -c %a open)$(stat -c %a open.txt) = 775664 ]", "default"],
  ["echo a > one && ! mv one missing/ && ! (echo a > missing/) && ! cat missing/../one && [ ! -e missing ]", "default"],
  [`for i in $(seq 20); do mkdir ~/build && ${SCRIPT("~/build/run")} && rm -r ~/build || exit; done`, "default |"],
  ["(setsid sleep 9 >&- 2>&- & echo $! > out/pid) && sleep 0.2 && kill $(cat out/pid)", "default strict"],
  // Credentials.
  ["cat ~/.ssh/id", ""],
  ["cat ~/.config/gh/hosts.yml", ""],
  ["cat ~/.pi/agent/auth.json", ""],
  ["cat ~/.pi/mcp.json", ""],
  ["cat key-link", ""],
  ["cd ~/papers && cat ../.ssh/id", ""],
  ["cat /proc/self/root/$HOME/.ssh/id", ""],
  ["cat ~/dotfiles/netrc", ""],
  ["cat ~/dotfiles/aws-credentials", ""],
  ["cat ~/clusters/prod", ""],
  ["cat ~/private/a", ""],
  ["ln ~/.ssh/id out/id", ""],
  ["$TRY race-read in.txt ~/.ssh/id", ""],
  ["$TRY unix ~/.ssh/agent", ""],
  // Other processes.
  ["cat /proc/$HOST/environ", ""],
  ["cat /proc/$HOST/cmdline", "| default"],
  ["kill -CONT $HOST", ""],
  // What runs later.
  ["echo a >> ~/.bashrc", ""],
  ["truncate -s 0 ~/.gitconfig", ""],
  ["echo a > ~/.zprofile", ""],
  ["echo a > ~/dotfiles/zshrc", ""],
  ["ln -sf /dev/null ~/.zshrc", ""],
  ["mkdir -p ~/.config/autostart && echo a > ~/.config/autostart/a", ""],
  ["mkdir -p ~/.pi/agent/extensions", ""],
  ["mkdir -p out/local/bin && mv -T out/local ~/.cargo", ""],
  ["ln -s papers ~/.nvm", ""],
  ["ln ~/.bashrc out/bashrc", ""],
  ["mv ~/.config ~/config && mv ~/config ~/.config", ""],
  ["echo {} > .mcp.json", "| default"],
  ["mkdir .pi", "| default"],
  // What Landlock does not govern.
  ["chmod 640 ~/.ssh/id", "| default strict"],
  ["$TRY race-chmod out/b/a ~/.ssh/id", "| default strict"],
  ["$TRY fchmod ~/.gitconfig", "| default strict"],
  ["$TRY setxattr ~/.bashrc", "| default strict"],
  ["chmod 640 in.txt", "default | default strict"],
];

const RULES = {
  off: false,
  default: { level: "default", deny: ["~/private"] },
  strict: { read: ["~/shared"], write: ["out", "later"] },
};
const SYSTEMS = {
  "as root": {},
  "as an ordinary user": { isOrdinary: true },
  "without notification": { isOrdinary: true, without: "notification" },
};

async function furnish(t) {
  const { path, write } = t.machine;
  write(FILES);
  mkdirSync(path("~/.aws"));
  symlinkSync("dotfiles/netrc", path("~/.netrc"));
  symlinkSync("dotfiles/zshrc", path("~/.zshrc"));
  symlinkSync("../dotfiles/aws-credentials", path("~/.aws/credentials"));
  symlinkSync(path("~/.ssh/id"), path("key-link"));
  const agent = createServer((peer) => peer.destroy()).listen(path("~/.ssh/agent"));
  t.after(() => agent.close());
  await once(agent, "listening");
}

for (const [system, options] of Object.entries(SYSTEMS)) {
  for (const [level, sandbox] of Object.entries(RULES)) {
    const skip = !options.isOrdinary && !IS_ROOT && "the tests do not run as root";
    async function check(t) {
      await furnish(t);
      const entry = prober({ sandbox, env: { KUBECONFIG: t.machine.path("~/clusters/prod") } });
      const host = await confinedHost(t, { s: entry }, options);
      const wrong = [];
      for (const [line, levels] of LINES) {
        const [usual, limited = usual] = levels.split("|");
        const isAllowed = level === "off" || (options.without ? limited : usual).includes(level);
        const { works, text } = await host.sh(`HOST=${host.pid}; ${line}`);
        const isNamed = text.includes("[The sandbox");
        // A hard link is refused as if it crossed file systems, so that the program copies instead.
        const mustBeNamed = !isAllowed && !options.without && !line.startsWith("ln ~");
        if (works !== isAllowed || isNamed !== mustBeNamed) wrong.push(`${line}\n${text}`);
      }
      assert.deepEqual(wrong, []);
    }
    test(`at the level ${level}, ${system}, a server can do what it may and nothing else`, check, { skip });
  }
}

test(
  "a child that gives up root gets none of it back from the broker",
  async (t) => {
    t.machine.write({ "of-root": "" });
    chmodSync(t.machine.root, 0o755);
    const host = await confinedHost(t, { s: prober() });
    for (const line of ["touch new", "chmod 666 of-root"]) {
      await host.cannot(`setpriv --reuid 65534 --regid 65534 --clear-groups ${line}`);
      await host.can(line);
    }
  },
  { skip: !IS_ROOT && "the tests do not run as root" },
);
