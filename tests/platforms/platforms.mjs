// The hosts that `npm run test:platforms` builds and runs, all with the one dist/bridge.wasm.
import { join } from "node:path";
import { TARGET } from "../../scripts/tools.mjs";

const built = (target, file) => join(TARGET, target, "release", file);
const WINDOWS = "x86_64-pc-windows-gnu";
/** Wine hands its own stderr to every descendant, so a holder would keep a pipe there open. */
const WINE = [
  "sh",
  "-c",
  'log=$(mktemp); wine "$@" 2>"$log"; status=$?; cat "$log" >&2; rm "$log"; exit $status',
  "sh",
];
const isWindows = process.platform === "win32";
const nativeServer = built("", `examples/native${isWindows ? ".exe" : ""}`);

/**
 * `command` starts the host, `server` is a local server that it can run, and `path` spells one of our paths for it.
 * `needs` are programs, each with its Debian package.
 */
export const PLATFORMS = {
  windows: {
    target: WINDOWS,
    serverTarget: WINDOWS,
    needs: { wine: "wine wine64", "x86_64-w64-mingw32-gcc": "gcc-mingw-w64-x86-64" },
    command: [...WINE, built(WINDOWS, "pi-mcp.exe")],
    server: built(WINDOWS, "examples/native.exe"),
    env: { WINEPREFIX: process.env.WINEPREFIX, WINEDEBUG: "-all", LANG: "C.UTF-8", PATHEXT: ".COM;.EXE;.BAT;.CMD" },
    path: (path) => `Z:${path.replaceAll("/", "\\")}`,
    isWindows: true,
  },
  arm64: {
    target: "aarch64-unknown-linux-musl",
    needs: { "qemu-aarch64": "qemu-user", "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu", unshare: "util-linux" },
    buildEnv: {
      CC_aarch64_unknown_linux_musl: "aarch64-linux-gnu-gcc",
      CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_LINKER: "aarch64-linux-gnu-gcc",
    },
    command: [built("aarch64-unknown-linux-musl", "pi-mcp")],
    server: nativeServer,
    isStatic: true,
  },
  musl: {
    target: "x86_64-unknown-linux-musl",
    needs: { "musl-gcc": "musl-tools" },
    command: [built("x86_64-unknown-linux-musl", "pi-mcp")],
    server: nativeServer,
    isStatic: true,
  },
  /** The host in dist/. */
  native: { server: nativeServer, isWindows },
};
