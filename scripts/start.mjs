// Opens pi with the bridge loaded, and with the reference server if the user has none.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { installPackages, PI, ROOT, run, TARGET } from "./tools.mjs";

installPackages();
await import("./build.mjs");
const { locate } = await import("../dist/pi/locate.js");

const cwd = process.env.INIT_CWD ?? process.cwd();
const { program, component } = locate();
const { servers, problems } = JSON.parse(
  spawnSync(program, ["--component", component, "list", "--cached", "--json"], { cwd, encoding: "utf8" }).stdout,
);
const extensions = [ROOT];
if (servers.length + problems.length === 0) {
  const entry = {
    command: process.execPath,
    args: [join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js")],
    exposure: "direct",
  };
  extensions.push(join(TARGET, "everything.mjs"));
  writeFileSync(
    extensions[1],
    `export default (pi) => pi.registerMcpServer("everything", ${JSON.stringify(entry)});\n`,
  );
}
// Ctrl-C is for pi.
process.on("SIGINT", () => {});
run(process.execPath, [PI, ...extensions.flatMap((path) => ["-e", path]), ...process.argv.slice(2)], { cwd });
