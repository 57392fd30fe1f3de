// Usage: release host|main FOLDER. Packs what is built in dist/ for npm, into FOLDER.
//
// `host` packs this platform's host. `main` packs everything else, and depends on each platform's host
// optionally, so that npm installs only the one that fits.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { ROOT, run, stop } from "./tools.mjs";

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64", "win32-x64"];
const [kind, folder] = process.argv.slice(2);
if (!["host", "main"].includes(kind) || !folder) stop("usage: npm run release -- host|main FOLDER");

const {
  scripts: _scripts,
  devDependencies: _dev,
  ...manifest
} = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const { name, version, license } = manifest;
const { platform, arch } = process;
const stage = mkdtempSync(join(tmpdir(), "pi-mcp-release-"));
const copy = (from, to = from) => cpSync(join(ROOT, from), join(stage, to), { recursive: true });
const write = (fields) => writeFileSync(join(stage, "package.json"), `${JSON.stringify(fields, null, 2)}\n`);

copy("LICENSE");
if (kind === "host") {
  copy(`dist/${platform}-${arch}`, ".");
  const description = `The host of ${name} for ${platform} on ${arch}`;
  write({
    name: `${name}-${platform}-${arch}`,
    version,
    description,
    license,
    os: [platform],
    cpu: [arch],
  });
} else {
  for (const path of ["README.md", "dist/bridge.wasm", "dist/pi", ...manifest.files.filter((path) => path !== "dist")])
    copy(path);
  write({
    ...manifest,
    optionalDependencies: Object.fromEntries(PLATFORMS.map((target) => [`${name}-${target}`, version])),
  });
}
mkdirSync(folder, { recursive: true });
run("npm", ["pack", "--pack-destination", resolve(folder)], { cwd: stage });
rmSync(stage, { recursive: true });
