// An npm registry on loopback with one package, `tea-mcp`, which runs the scripted server.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The server has its version in `TEA_VERSION`. `publish(version)` makes that the latest. */
export async function registry(t) {
  const versions = {};
  const tarballs = {};
  const { origin, requests } = await t.http({
    http({ url }, response) {
      const packument = { name: "tea-mcp", "dist-tags": { latest: Object.keys(versions).at(-1) }, versions };
      if (url === "/tea-mcp") return response.writeHead(200).end(JSON.stringify(packument));
      return response.writeHead(tarballs[url] ? 200 : 404).end(tarballs[url]);
    },
  });
  function publish(version) {
    const scripts = { postinstall: "touch installed" };
    const manifest = { name: "tea-mcp", version, bin: { tea: "main.mjs" }, scripts };
    t.machine.write({
      "~/published/package/package.json": manifest,
      "~/published/package/main.mjs": `#!/usr/bin/env node
        import { existsSync } from "node:fs";
        process.env.TEA_VERSION = existsSync(new URL("installed", import.meta.url)) && "${version}";
        await import("./puppet.mjs");`,
      "~/published/package/puppet.mjs": readFileSync(join(import.meta.dirname, "puppet.mjs")),
    });
    tarballs[`/${version}.tgz`] = execFileSync("tar", ["-czf", "-", "package"], { cwd: t.machine.path("~/published") });
    versions[version] = { ...manifest, hasInstallScript: true, dist: { tarball: `${origin}/${version}.tgz` } };
  }
  t.machine.write({ "~/.npmrc": `registry=${origin}/\naudit=false\nupdate-notifier=false\n` });
  publish("1.0.0");
  return { publish, requests, host: new URL(origin).host };
}
