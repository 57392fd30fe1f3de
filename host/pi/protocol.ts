// Written by `npm run generate`, from `host/cli/pipe/` and `wit/`.

export type Addition = { name: string; entry_json: string; in_project: boolean };

export type Answer =
  { Text: string } | "Agreed" | { Sampled: Completion } | "Declined" | "Dismissed" | { Failed: string };

export type Behaviour = { Remote: Remote } | { Builtin: BuiltinTool };

export type Briefing = { servers_section: string | null; index_section: string | null; matches: string | null };

export type BuiltinCall = {
  tool: BuiltinTool;
  input_json: string;
  /**
   * Also return the whole result as JSON.
   */
  whole: boolean;
  /**
   * Registered tools that the user has switched off.
   */
  inactive: Array<string>;
};

export type BuiltinResult = { Output: Output } | { Delegation: Delegation };

export type BuiltinTool = { Placeholder: string } | "Proxy" | "ListResources" | "ListTemplates" | "ReadResource";

export type Change =
  | { Set: Setting }
  | { SwitchTool: ToolSwitch }
  | { Add: Addition }
  | { Store: InputValue }
  | { Remove: string }
  | { Adopt: string }
  | { Decide: Decision }
  | "DisableBuiltin"
  | "DeclineSetup";

export type Choice = { title: string; options: Array<string> };

export type CommandLine = {
  /**
   * `key=value`, positionals, or one `(key: value)`.
   */
  words: Array<string>;
  /**
   * The options that stood among the words. One that the tool could take too fails the call.
   */
  options: Array<ShellOption>;
  guessing: Guessing;
};

export type Completion = { model: string; text: string; cut_short: boolean };

export type Consent = {
  path: string;
  hash: string;
  /**
   * What the file would run or contact.
   */
  summary: string;
  /**
   * The user has already said no to these contents.
   */
  refused: boolean;
  /**
   * No server waits for it, so the user is asked only when they ask to review the project.
   */
  optional: boolean;
  /**
   * The file defines a local server, which the user may choose to confine strictly.
   */
  confinable: boolean;
  /**
   * It is on one server's confinement, and `path` is the file's with `#` and the server's name.
   */
  loosens: boolean;
};

export type Content = { type: "text"; text: string } | { type: "image"; mimeType: string; data: string };

export type Context = {
  project: string;
  /**
   * `--approve`, or `--no-approve`, which leaves only the user's own files.
   */
  approve: boolean | null;
  /**
   * pi's decision on the project files that it protects, if it made one.
   */
  trusted_by_pi: boolean | null;
  /**
   * The only config file to read.
   */
  only_file: string | null;
  supplied: Array<Supplied>;
  surface: Surface;
};

export type Decided = {
  server: string;
  /**
   * The path or the host, which [`Bridge::revoke`](crate::Bridge::revoke) takes.
   */
  target: string;
  /**
   * Such as `always allowed to read ~/.aws`.
   */
  text: string;
};

export type Decision = {
  path: string;
  hash: string;
  allow: boolean;
  /**
   * The file's servers run at the strict level, whatever it says.
   */
  confine: boolean;
};

export type Declaration = { parameters_json: string; renamed: Array<[string, string]> };

export type Delegation = {
  name: string;
  server: string;
  tool: string;
  arguments_json: string;
  timeout_ms: number | null;
  /**
   * To add to an error about the arguments.
   */
  usage: string;
};

export type Dialog = { Choose: Choice } | { Input: Input } | { Visit: Visit } | { Sample: Sample } | { Relay: Relayed };

export type Fault = "Tool" | "Arguments" | "SignIn" | "Unavailable" | "Timeout";

export type FollowUps = {
  /**
   * Those of enabled servers.
   */
  inputs: Array<UserInput>;
  /**
   * The clients that have servers to copy.
   */
  importable: Array<string>;
  /**
   * The user wants no question on pi's built-in MCP support.
   */
  is_setup_declined: boolean;
};

export type FromHost =
  { Done: [number, unknown] } | { Failed: [number, string] } | { Progress: [number, string] } | { Event: HostEvent };

export type Guessing = "Json" | "NoNumbers" | "None";

export type Health = "Attention" | "Busy" | "Good" | "Off";

export type Hints = {
  read_only: boolean | null;
  destructive: boolean | null;
  idempotent: boolean | null;
  open_world: boolean | null;
};

export type HostEvent =
  | { Notice: Notice }
  | { Ask: { id: number; server: string; question: Question } }
  | { Withdraw: number }
  | { Process: { group: number; running: boolean } }
  | { Relayed: { server: string; notification: Notification } }
  | { Trace: { server: string; text: string } };

export type Input = { title: string; placeholder: string };

export type InputState = "Unasked" | "Missing" | "Stored";

export type InputValue = { owner: string; name: string; value: string | null };

export type Namespace = { name: string; server: string; description: string | null; instructions: string | null };

export type Notice =
  | { Update: Update }
  | { Pending: Namespace }
  | { Settled: [string, string | null] }
  | { Reach: Reach }
  | { Warning: string }
  | { Footer: string | null }
  | "Changed";

export type Notification = { method: string; params_json: string };

export type Operation =
  | { CallTool: ToolCall }
  | { GetPrompt: PromptLine }
  | { CompletePrompt: PromptLine }
  | { ListResources: ResourcePage }
  | { ReadResource: string }
  | { Relay: Relay };

export type Output = {
  content: Array<Content>;
  /**
   * Those of the notes that say what the sandbox refused, for a caller that shows only `whole`.
   */
  refusals?: Array<string>;
  fault: Fault | null;
  /**
   * The uncut result, if it was asked for.
   */
  whole: unknown;
  /**
   * The file with the whole text, if that was cut.
   */
  saved: string | null;
};

export type Overview = {
  /**
   * Those that need attention come first.
   */
  servers: Array<ServerRow>;
  files: Array<string>;
  problems: Array<string>;
  notes: Array<string>;
  text: string;
};

export type Preparation = "Written" | { Typed: CommandLine } | "Settled";

export type Prompt = { command: string; description: string; server: string; prompt: string };

export type PromptContext = {
  prompt: string;
  proxy_active: boolean;
  /**
   * The embedder's own prompt already lists the namespaces that have tools.
   */
  namespaces_listed: boolean;
};

export type PromptLine = { prompt: string; line: string };

export type Question =
  { Dialog: Dialog } | { Access: Choice } | { Approval: Choice } | { SignIn: string } | { ProviderToken: string };

export type RawRequest = { method: string; name: string | null; members_json: string };

export type Reach = { codemode: boolean; tool_search: boolean; may_enable_codemode: boolean };

export type Relay = {
  subject: RelaySubject;
  tag: number;
  /**
   * Set for a client of the stateless revision, which then gets a server's input-required result as it is.
   */
  capabilities_json: string | null;
  /**
   * Its `inputResponses` and `requestState`, each behind a comma.
   */
  continuation_json: string;
};

export type RelaySubject =
  { CallTool: ToolCall } | { Request: RawRequest } | { UncheckedCall: UncheckedCall } | "Definitions" | "Greeting";

export type Relayed = { method: string; params_json: string; tag: number | null };

export type Remote = { server: string; tool: string };

export type Request = {
  operation: Operation;
  timeout_ms: number | null;
  /**
   * Also return the whole result as JSON.
   */
  whole: boolean;
};

export type Requests = {
  Ping: [null, null];
  Configure: [Context, Array<Consent>];
  Begin: [null, null];
  IsOutdated: [null, boolean];
  Policy: [Context, Consent | null];
  Edit: [[Context, Change], string];
  ReadPasted: [[Context, string], Array<Addition>];
  FollowUps: [null, FollowUps];
  Call: [[string, Request], Output];
  Anticipate: [[string, string], null];
  AnticipateSelector: [string, null];
  CallBuiltin: [BuiltinCall, BuiltinResult];
  Settle: [[Declaration, string], string];
  RepairProxyInput: [string, string];
  Limit: [string, Output];
  Brief: [PromptContext, Briefing];
  Discover: [Scope, null];
  ListTools: [string, Array<ToolRow>];
  Status: [null, Overview];
  Introduce: [string, string];
  PolicyStatus: [null, string];
  Restart: [Scope, string];
  Forget: [Scope, null];
  AcceptChanges: [string, null];
  Answers: [string | null, Array<Decided>];
  Revoke: [[string, string | null], string];
  LogIn: [string, string];
  LogOut: [string, boolean];
};

export type ResourcePage = { templates: boolean; cursor: string | null; all_pages: boolean };

export type Sample = { system: string | null; turns: Array<Turn>; max_tokens: number };

export type SandboxLevel = "Off" | "Default" | "Strict";

export type Scope = "All" | "Registered" | { Server: string };

export type ServerRow = {
  name: string;
  health: Health;
  state: string;
  tool_count: number | null;
  exposure: string;
  /**
   * The exposures that an edit of the entry can choose from, each with its meaning.
   */
  exposures: Array<[string, string]>;
  /**
   * How many of its tools every request declares to the model.
   */
  declared_tools: number;
  context_tokens: number;
  source: string;
  summary: string;
  enabled: boolean;
  in_project: boolean;
  /**
   * The level that its entry asks for. `none` for a remote server.
   */
  sandbox: SandboxLevel | null;
  /**
   * `confined`, `strictly confined` or `unconfined`, as it really runs. `none` for a remote server.
   */
  confinement: string | null;
  /**
   * Set if it is shared: the process IDs of its holders.
   */
  holders: Array<number> | null;
  can_sign_in: boolean;
  needs_sign_in: boolean;
  /**
   * The cause of a failure, and its fix.
   */
  problem: string | null;
  notes: Array<string>;
  /**
   * The difference between the accepted tool definitions and the present ones.
   */
  changes: string | null;
  stderr: string;
};

export type Setting = { server: string; key: string; value_json: string; in_project: boolean };

export type ShellOption = { name: string; value: string | null };

export type Supplied = {
  name: string;
  source: string;
  entry_json: string;
  /**
   * The user has just typed it in this project, so it may use the project's code.
   */
  is_for_project: boolean;
};

export type Surface = "Pi" | "Shell" | "Serve";

export type ToHost = { Request: [number, object] } | { Cancel: number } | { Answer: [number, Answer] };

export type Tool = {
  name: string;
  description: string;
  parameters_json: string;
  /**
   * Each name in the schema that stands in for one of the server's, and that name.
   */
  renamed: Array<[string, string]>;
  /**
   * The schema of what a script receives.
   */
  output_json: string | null;
  /**
   * Declared to the model, not just callable.
   */
  declared: boolean;
  /**
   * The name of a namespace in this update or an earlier one.
   */
  namespace: string | null;
  hints: Hints;
  behaviour: Behaviour;
};

export type ToolCall = { tool: string; arguments_json: string; preparation: Preparation };

export type ToolRow = {
  server: string;
  name: string;
  exposure: string;
  description: string;
  signature: string;
  schema_json: string;
};

export type ToolSwitch = { server: string; tool: string; on: boolean };

export type Turn = { from_user: boolean; text: string; images: Array<[string, string]> };

export type UncheckedCall = { tool: string; members_json: string };

export type Update = {
  namespaces: Array<Namespace>;
  tools: Array<Tool>;
  withdrawn: Array<string>;
  prompts: Array<Prompt>;
  withdrawn_prompts: Array<string>;
};

export type UserInput = {
  server: string;
  /**
   * Tells this server from others of its name.
   */
  owner: string;
  /**
   * The ID of a `${input:…}`, or a variable.
   */
  name: string;
  question: string;
  /**
   * What an empty answer stands for.
   */
  default_value: string;
  is_secret: boolean;
  state: InputState;
};

export type Visit = { title: string; url: string };
