// The process behind a scripted stdio server: passes its stdin to the test, and does what the test says.
import { spawn } from "node:child_process";
import { connect } from "node:net";
import { createInterface } from "node:readline";

const { pid, env, argv } = process;
const link = connect(Number(argv[2]), "127.0.0.1").setNoDelay();
let isStubborn = false;
const leave = () => isStubborn || process.exit();
const print = (stream) => (base64) => new Promise((done) => stream.write(Buffer.from(base64, "base64"), done));
const verbs = {
  stdout: print(process.stdout),
  stderr: print(process.stderr),
  exit: process.exit,
  helper: (port) => spawn(process.execPath, [argv[1], port], { stdio: "inherit" }),
  stubborn() {
    isStubborn = true;
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
  },
};

link.write(`${JSON.stringify({ pid, env, cwd: process.cwd(), args: argv.slice(3) })}\n`);
link.on("close", () => process.exit()).on("error", () => process.exit());
process.stdin.on("data", (data) => link.write(data)).on("end", leave);
for (const stream of [process.stdout, process.stderr]) stream.on("error", leave);
for await (const line of createInterface({ input: link })) {
  const [verb, value] = JSON.parse(line);
  await verbs[verb](value);
}
