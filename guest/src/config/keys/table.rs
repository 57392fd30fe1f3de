//! Every key of a server's entry. Parsing, "did you mean", failing closed and `docs/mcp.schema.json` come from here.

use super::shape::Restricts::{Always, Never, Unless};
use super::shape::Shape::{Any, Closed, Flag, ListOf, MapOf, Number, Object, OneOf, Port, Text, TextList, TextMap};
use super::shape::{Key, Shape};

/// Defines each key as a constant, and `$list` as all of them.
macro_rules! keys {
    ($list:ident: $($key:ident = $names:expr, $shape:expr, $restricts:expr, $about:literal;)*) => {
        $(pub const $key: &Key = &Key { names: &$names, shape: $shape, restricts: $restricts, #[cfg(test)] about: $about };)*
        pub const $list: &[&Key] = &[$($key),*];
    };
}

const EXPOSURES: Shape =
    OneOf(&["native", "direct", "codemode", "codemode-deferred", "deferred", "match", "index", "on-demand", "hidden"]);
const LEVELS: Shape = OneOf(&["strict", "default", "off"]);
const LIFECYCLES: Shape = OneOf(&["lazy", "eager", "keep-alive", "lazy-keep-alive", "ephemeral"]);

keys! { SERVER:
    TYPE = ["type"], OneOf(&["stdio", "local", "http", "streamable-http", "remote", "sse"]), Never,
        "Needed only to force the legacy SSE transport.";
    TRANSPORT = ["transport"], Text, Never, "Another name for type.";
    DESCRIPTION = ["description"], Text, Never, "What the server offers, for the model.";
    ENABLED = ["enabled"], Flag, Unless(true), "False keeps the entry and starts nothing.";
    DISABLED = ["disabled"], Flag, Unless(false), "True keeps the entry and starts nothing.";
    PROTOCOL = ["protocol", "protocolVersion"], Text, Never, "auto, or 2026-07-28 to skip the handshake of earlier revisions.";
    TASKS = ["tasks"], Flag, Never, "False runs a call as a task only where its tool requires that.";
    INPUTS = ["inputs"], ListOf(&Object(INPUT_KEYS)), Never, "How to ask for each ${input:ID}, as in VS Code.";
    ROOTS = ["roots"], Any(&[TextList, Flag]), Always, "The folders that the server is told to work in, or false for none.";
    PIN = ["pin"], Flag, Unless(false), "Withholds changed instructions and changed or new tools until you accept them.";

    EXPOSURE = ["exposure"], EXPOSURES, Always, "How the model reaches the tools.";
    TOOL_EXPOSURE = ["toolExposure"], MapOf(&EXPOSURES), Always, "Exposure by tool name or pattern.";
    DIRECT_TOOLS = ["directTools"], Any(&[Flag, TextList, Text]), Never, "pi-mcp-adapter's: all tools, or these, are native.";
    ALLOWED_TOOLS = ["allowedTools", "includeTools", "enabledTools"], TextList, Always, "Patterns. Any other tool is hidden.";
    BLOCKED_TOOLS = ["blockedTools", "excludeTools", "disabledTools"], TextList, Always, "Patterns of tools to hide.";
    TOOLS = ["tools"], Any(&[TextList, MapOf(&Object(CODEX_TOOL))]), Always,
        "As a list, the same as allowedTools. As an object, Codex's settings by tool.";
    APPROVE_TOOLS = ["approveTools"], Any(&[Flag, TextList]), Unless(false),
        "Tools that you must agree to each call of: all, or those that fit these patterns.";
    EXPOSE_RESOURCES = ["exposeResources"], Flag, Unless(true), "False hides the server's resources.";
    DEFAULT_APPROVAL_MODE = ["defaultToolsApprovalMode"], Text, Always, "Codex's: with a mode that asks, every tool needs approval.";

    TIMEOUT = ["timeout"], Any(&[Number, Object(OPENCODE_TIMEOUT)]), Never, "Seconds that a request may go without progress.";
    TIMEOUT_MS = ["requestTimeoutMs", "timeoutMs"], Number, Never, "The same in milliseconds.";
    TOOL_TIMEOUT = ["toolTimeoutSec"], Number, Never, "Codex's: the same in seconds, for calls alone.";
    STARTUP_TIMEOUT = ["startupTimeout", "startupTimeoutSec"], Number, Never,
        "Seconds that the handshake and each list may take.";
    STARTUP_TIMEOUT_MS = ["startupTimeoutMs"], Number, Never, "The same in milliseconds.";
    LIFECYCLE = ["lifecycle"], Any(&[LIFECYCLES, Object(LIFECYCLE_KEYS)]), Never, "When the server starts and stops.";
    IDLE_TIMEOUT = ["idleTimeout"], Number, Never, "Minutes without a call after which the server stops.";

    COMMAND = ["command", "executable"], Any(&[Text, TextList]), Never,
        "The program of a local server, or its whole command line.";
    ARGS = ["args"], Any(&[TextList, Text]), Never, "The program's arguments.";
    CWD = ["cwd"], Text, Never, "The folder to run the program in.";
    ENV = ["env", "environment"], TextMap, Never, "Variables for the program.";
    ENV_FILE = ["envFile"], Text, Never, "A file of NAME=value lines.";
    INHERIT_ENV = ["inheritEnv"], Any(&[Flag, TextList]), Unless(true),
        "Credentials to pass on from pi's environment, or true for all. False passes only the basics.";
    ENV_VARS = ["envVars"], ListOf(&Any(&[Text, Object(CODEX_VARIABLE)])), Never, "Codex's: variables to pass on.";
    SANDBOX = ["sandbox"], Any(&[Flag, LEVELS, Closed(SANDBOX_KEYS)]), Unless(false),
        "How the program is confined. True is the strict level, and false is off.";
    SANDBOX_ENABLED = ["sandboxEnabled"], Flag, Unless(false), "VS Code's: the strict level, with no host.";
    SHARED = ["shared"], Flag, Never, "One process serves all your pis and commands.";
    EXECUTOR = ["environmentId", "experimentalEnvironment"], Text, Always,
        "Codex's. The server starts only if this is local.";

    URL = ["baseUrl", "url", "serverUrl", "httpUrl"], Text, Never, "The address of a remote server.";
    HEADERS = ["headers", "httpHeaders"], TextMap, Never, "Sent to the URL's origin and nowhere else.";
    ENV_HEADERS = ["envHttpHeaders"], TextMap, Never, "Codex's: headers, each with the variable that holds its value.";
    HEADERS_HELPER = ["headersHelper", "httpHeadersHelper"], Text, Never,
        "A shell command that prints more headers as a JSON object.";
    BEARER_TOKEN = ["bearerToken"], Text, Never, "A token for the Authorization header.";
    BEARER_TOKEN_ENV = ["bearerTokenEnv", "bearerTokenEnvVar"], Text, Never, "The variable that holds such a token.";
    CA_FILE = ["caFile"], Text, Never, "More certificate authorities, or the server's own certificate, in PEM.";
    OAUTH = ["oauth"], Any(&[Flag, Object(OAUTH_KEYS)]), Never, "How to sign in. False switches sign-in off.";
    AUTH = ["auth"], Any(&[Text, Flag, Object(AUTH_KEYS)]), Never, "A model provider's credential, or Cursor's OAuth client.";

    FLAT_CLIENT_ID = ["oauthClientId"], Text, Never, "The same as oauth.clientId.";
    FLAT_CLIENT_SECRET = ["oauthClientSecret"], Text, Never, "The same as oauth.clientSecret.";
    FLAT_CLIENT_SECRET_ENV = ["oauthClientSecretEnv"], Text, Never, "The same as oauth.clientSecretEnv.";
    FLAT_CLIENT_NAME = ["clientName"], Text, Never, "The same as oauth.clientName.";
    FLAT_SCOPE = ["oauthScope", "scopes"], Any(&[Text, TextList]), Never, "The same as oauth.scope.";
    FLAT_CALLBACK_URL = ["oauthRedirectUrl"], Text, Never, "The same as oauth.callbackUrl.";
    FLAT_TOKEN_AUTH_METHOD = ["oauthTokenEndpointAuthMethod"], Text, Never, "The same as oauth.tokenEndpointAuthMethod.";
    FLAT_RESOURCE = ["oauthResource"], Text, Never, "The same as oauth.resource.";
    OAUTH_COMMAND = ["oauthCommand"], Object(&[ARGS]), Never, "MCPorter's: arguments with which the program signs in.";
    TOKEN_CACHE_DIR = ["tokenCacheDir"], Text, Never, "MCPorter's: the folder of its tokens for this server.";
    REFRESH = ["refresh"], Object(REFRESH_KEYS), Never, "MCPorter's: how a local server gets its token.";
}

/// What an entry without a command or URL may set.
pub const OVERRIDE: &[&Key] = &[
    ENABLED,
    DISABLED,
    EXPOSURE,
    TOOL_EXPOSURE,
    DIRECT_TOOLS,
    ALLOWED_TOOLS,
    BLOCKED_TOOLS,
    APPROVE_TOOLS,
    EXPOSE_RESOURCES,
    SANDBOX,
];

keys! { SANDBOX_KEYS:
    LEVEL = ["level"], LEVELS, Always, "The level that these rules add to. Without it, strict.";
    READ = ["read"], TextList, Always, "More paths that it may read.";
    WRITE = ["write"], TextList, Always, "More paths that it may write.";
    DENY = ["deny"], TextList, Always, "Paths that it may neither read nor write, nor ask for.";
    NETWORK = ["network"], Any(&[Flag, TextList]), Always,
        "The hosts that it may reach, as api.example.com, *.example.com or localhost:5432. False is none, and true all.";
}

keys! { OAUTH_KEYS:
    CLIENT_ID = ["clientId"], Text, Never, "A registered client.";
    CLIENT_SECRET = ["clientSecret"], Text, Never, "Its secret.";
    CLIENT_SECRET_ENV = ["clientSecretEnv"], Text, Never, "The variable that holds its secret.";
    CLIENT_NAME = ["clientName"], Text, Never, "The name to register under.";
    CLIENT_REGISTRATION = ["clientRegistration"], OneOf(&["auto", "dcr", "cimd"]), Never,
        "Whether to register, or to use a client ID metadata document.";
    CLIENT_METADATA_URL = ["clientMetadataUrl"], Text, Never, "Your own client ID metadata document.";
    SCOPE = ["scope"], Any(&[Text, TextList]), Never, "Scopes to ask for, beside those that the server demands.";
    SCOPES = ["scopes"], Any(&[Text, TextList]), Always, "The only scopes to ask for, as in Claude Code.";
    CALLBACK_PORT = ["callbackPort"], Port, Never, "The port of the redirect.";
    CALLBACK_URL = ["callbackUrl", "redirectUri"], Text, Never, "A redirect URI on loopback.";
    METADATA_URL = ["authServerMetadataUrl"], Text, Never, "The authorization server's metadata, in place of discovery.";
    ISSUER = ["issuer"], Text, Never, "The issuer to expect in that metadata.";
    RESOURCE = ["resource"], Any(&[Text, Flag]), Never, "The resource parameter, or false to leave it out.";
    AUTHORIZATION_PARAMS = ["authorizationParams"], TextMap, Never, "More parameters for the sign-in page.";
    GRANT_TYPE = ["grantType"], OneOf(&["authorization_code", "client_credentials"]), Never,
        "client_credentials signs in without a user.";
    PRIVATE_KEY = ["privateKey"], Text, Never, "A P-256 or RSA key in PEM, for private_key_jwt.";
    PRIVATE_KEY_FILE = ["privateKeyFile"], Text, Never, "A file with such a key.";
    TOKEN_AUTH_METHOD = ["tokenEndpointAuthMethod"], OneOf(&["none", "client_secret_basic", "client_secret_post"]), Never,
        "How the secret is sent.";
}

keys! { AUTH_KEYS:
    PROVIDER = ["provider"], Text, Never, "Sends pi's credential for this model provider. Only in pi's own user file.";
    CURSOR_CLIENT_ID = ["CLIENT_ID"], Text, Never, "Cursor's: the same as oauth.clientId.";
    CURSOR_CLIENT_SECRET = ["CLIENT_SECRET"], Text, Never, "Cursor's: the same as oauth.clientSecret.";
    CURSOR_SCOPES = ["scopes"], Any(&[Text, TextList]), Never, "Cursor's: the same as oauth.scope.";
}

keys! { INPUT_KEYS:
    INPUT_ID = ["id"], Text, Never, "The ID of ${input:ID}.";
    INPUT_DESCRIPTION = ["description"], Text, Never, "What to ask.";
    INPUT_DEFAULT = ["default"], Text, Never, "The value of an empty answer.";
    INPUT_OPTIONS = ["options"], TextList, Never, "The values to choose from.";
    INPUT_PASSWORD = ["password"], Flag, Never, "False shows the value as it is typed.";
}

keys! { LIFECYCLE_KEYS:
    MODE = ["mode"], LIFECYCLES, Never, "When the server starts and stops.";
    IDLE_TIMEOUT_MS = ["idleTimeoutMs"], Number, Never, "Stop after this long without a call.";
}

keys! { OPENCODE_TIMEOUT:
    STARTUP_MS = ["startup"], Number, Never, "Milliseconds for the handshake.";
    CATALOG_MS = ["catalog"], Number, Never, "Milliseconds for each list.";
    EXECUTION_MS = ["execution"], Number, Never, "Milliseconds for a call.";
}

keys! { CODEX_VARIABLE:
    VARIABLE_NAME = ["name"], Text, Never, "The variable.";
    VARIABLE_SOURCE = ["source"], OneOf(&["local"]), Never, "The machine that has it.";
}

keys! { CODEX_TOOL:
    APPROVAL_MODE = ["approvalMode"], Text, Always, "With a mode that asks, the tool needs approval.";
    TOOL_ENABLED = ["enabled"], Flag, Unless(true), "False hides the tool.";
}

keys! { REFRESH_KEYS:
    ACCESS_TOKEN_ENV = ["accessTokenEnv"], Text, Never, "The variable in which the program gets the token.";
}
