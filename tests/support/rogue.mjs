// The real host around the rogue component of `tests/rogue`.
import { join } from "node:path";
import { TARGET } from "../../scripts/tools.mjs";

const env = { PI_MCP_COMPONENT: join(TARGET, "wasm32-wasip2/component/rogue.wasm"), HOST_SECRET: "of-the-host" };
const policy = {
  files: [],
  default_exposure: "Index",
  call_timeout_ms: 1,
  discovery_timeout_ms: 1,
  max_matched_tools: 1,
  rules: [],
};

export const programGrant = ({ command, args }) => ({
  Program: { command, args, late_arguments: [], cwd: "/", env: [], withheld: [] },
});
export const originGrant = (url, more) => ({ Origin: { url, headers: [], credential: "None", ...more } });
export const get = (target, headers = []) => ({ method: "Get", target, headers, body: [], is_handshake: false });

function context(t, targets, trick) {
  const settings = {
    transport: "Stdio",
    era: "Handshake",
    timeout_ms: 1,
    startup_timeout_ms: 1,
    is_pinned: false,
    withheld: [],
    related: [],
    surface: "Pi",
    prefers_tasks: true,
    relays: false,
    is_held: false,
    is_component: false,
  };
  const servers = Object.entries(targets).map(([name, target]) => ({
    settings: { ...settings, name },
    grant: { target, secrets: [] },
  }));
  const inventory = { profiles: [], files: [], problems: [], notes: [], auto_enable_codemode: true };
  const follow_ups = { inputs: [], importable: [], is_setup_declined: false };
  const config_files = { secret: [], readable: [] };
  const supplied = [{ servers, inventory, consents: [], config_files, watched: [], follow_ups }, policy].map(
    (part) => ({
      name: "",
      source: "",
      is_for_project: false,
      entry_json: JSON.stringify(part),
    }),
  );
  return { project: t.machine.cwd, surface: "Pi", supplied, only_file: trick && JSON.stringify(trick) };
}

/** `targets` are the grants by server. The first server is the one whose instances play tricks. */
export async function rogueHost(t, targets) {
  const host = await t.host(undefined, { env, context: context(t, targets), answer: () => ({ Text: "pasted" }) });
  const [[first, target]] = Object.entries(targets);
  async function inAuth(order, trick) {
    const client = {
      name: JSON.stringify(trick),
      registration: "Auto",
      client_credentials: false,
      scope_is_fixed: false,
      resource_indicator: "Discovered",
      authorization_params: [],
    };
    const signedIn = originGrant(target.Origin.url, { credential: { Oauth: { key: "own-key", client } } });
    await host.request({ Configure: context(t, { ...targets, auth: signedIn }) });
    return host.request({ [order]: "auth" });
  }
  const roles = {
    load: async (trick) => (await host.request({ Configure: context(t, targets, trick) }))[0].summary,
    edit: (trick) => host.request({ Edit: [context(t, targets, trick), "DisableBuiltin"] }),
    catalog: (trick) => host.request({ Restart: { Server: JSON.stringify(trick) } }),
    connection: async (trick, server = first) => (await host.call(server, "trick", trick)).text,
    arguments: (trick) => host.request({ Settle: [{ parameters_json: "", renamed: [] }, JSON.stringify(trick)] }),
    unattended: (trick) => inAuth("LogOut", trick),
    signIn: (trick) => inAuth("LogIn", trick),
  };
  /** What came of the trick, or why the instance was stopped. */
  const play = (role, ...rest) => roles[role](...rest).catch((error) => error.message);
  return { ...host, play, roles: Object.keys(roles) };
}
