//! The command line's grammar, which is also its help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use pi_mcp::wit::connection::ShellOption;

const AFTER_HELP: &str = "\
Examples:
  pi-mcp add files -- npx -y @modelcontextprotocol/server-filesystem .
  pi-mcp search read a file
  pi-mcp call files.read_text_file path=README.md
  pi-mcp files.list_directory path=. --output json
  pi-mcp list --http-url https://example.com/mcp

Servers come from ~/.pi/mcp.json, pi's and MCPorter's files, and the project's own once you trust them.

Exit status: 0 done; 1 the tool failed, or something needs attention; 2 wrong name or arguments;
3 sign-in needed; 4 server unavailable; 5 timeout; 130 interrupted.";

const CALL_HELP: &str = "\
Arguments, in any mix:
  key=value  key:value  --key value   text, unless the tool's schema says otherwise
  key=@file  key=@-                   a file's text, or stdin; @@ starts a value with @
  value                               the next parameter, required ones first
  'server.tool(key: 1, \"text\")'       as in JavaScript
An option of pi-mcp that the tool could take too goes before server.tool. After --, every word is the tool's.";

/// Use MCP servers from the shell, with the same config, cache and sign-ins as in pi.
#[derive(Parser)]
#[command(name = "pi-mcp", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Read this config file and no other
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub config: Option<String>,
    /// Trust the project's config files for this run
    #[arg(long, global = true, help_heading = "Global options")]
    pub approve: bool,
    /// Show the traffic on stderr, with secrets masked
    #[arg(long, global = true, help_heading = "Global options")]
    pub trace: bool,
    /// Use another build of bridge.wasm (also PI_MCP_COMPONENT)
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub component: Option<PathBuf>,
}

impl Cli {
    pub fn prints_json(&self) -> bool {
        match self.command {
            Command::Call(Call { output, .. }) | Command::Resource { output, .. } => {
                self.json || output != Format::Text
            }
            _ => self.json,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// List the servers, or one server's tools
    List {
        /// A server's name or URL
        server: Option<String>,
        /// Show each tool's input schema
        #[arg(long)]
        schema: bool,
        /// Show signatures only
        #[arg(long, conflicts_with = "schema")]
        brief: bool,
        /// Ask the servers, not the cache
        #[arg(long)]
        refresh: bool,
        /// Start no server, and show only what is cached
        #[arg(long, conflicts_with = "refresh")]
        cached: bool,
        #[command(flatten)]
        ad_hoc: AdHoc,
    },
    /// Find tools by keywords
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// How many to show, 100 at most
        #[arg(long, default_value_t = 10)]
        limit: u32,
    },
    /// Show a tool's description and schemas
    Describe {
        /// server.tool
        selector: String,
        #[command(flatten)]
        ad_hoc: AdHoc,
    },
    /// Call a tool
    #[command(after_help = CALL_HELP)]
    Call(Call),
    /// List a server's resources, or read one
    #[command(alias = "resources")]
    Resource {
        /// A server's name or URL
        server: Option<String>,
        uri: Option<String>,
        /// How to print the resource
        #[arg(long, value_enum, default_value_t = Format::Text)]
        output: Format,
        #[command(flatten)]
        ad_hoc: AdHoc,
    },
    /// Sign in to a server
    #[command(visible_alias = "login")]
    Auth {
        /// A server's name or URL
        server: String,
        /// Forget the stored sign-in and client first
        #[arg(long)]
        reset: bool,
        /// Only print the URL; paste the redirect if the browser is on another machine
        #[arg(long)]
        no_browser: bool,
    },
    /// Delete a server's stored sign-in
    Logout {
        /// A server's name or URL
        server: String,
    },
    /// Add a server to ~/.pi/mcp.json
    Add(Add),
    /// Give a server its secrets and other inputs, which are kept outside the config
    Secret {
        server: String,
        /// One of them. Without a terminal, its value is read from stdin
        name: Option<String>,
    },
    /// Remove a server from the file that defines it
    Remove { name: String },
    /// Copy another client's servers into ~/.pi/mcp.json
    Import {
        /// cursor, claude-code, claude-desktop, codex, windsurf, opencode, vscode, gemini or zed
        client: String,
    },
    /// Review the project's config files, and agree to them
    Trust {
        /// Agree without asking
        #[arg(long, short)]
        yes: bool,
        /// Confine their servers strictly, whatever the files say
        #[arg(long)]
        sandbox: bool,
    },
    /// Show what you have allowed confined servers
    Access { server: Option<String> },
    /// Take back what you have allowed a server
    Revoke {
        server: String,
        /// One path or host, as `access` shows it; without it, all
        target: Option<String>,
    },
    /// Show how a server's tool definitions have changed
    Changes {
        server: String,
        /// Accept the present definitions
        #[arg(long)]
        accept: bool,
    },
    /// Show the files read, connect to each server, and say how to fix what fails
    Doctor { server: Option<String> },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Be an MCP server for another client, over stdio
    Serve(Serve),
    /// End a shared or kept-alive server
    #[command(group = clap::ArgGroup::new("which").args(["server", "all"]).required(true))]
    Stop {
        /// A server of this project
        server: Option<String>,
        /// End those of every project
        #[arg(long)]
        all: bool,
    },
    /// Keep a shared server for its clients
    #[command(hide = true)]
    Hold { record: PathBuf },
    /// Serve pi's extension over stdin and stdout
    #[command(hide = true)]
    Pipe {
        #[arg(long)]
        exclude: Vec<String>,
    },
    /// Compile the component for this machine, beside this program
    #[command(hide = true)]
    Precompile,
    /// Print the TypeScript types of the messages to and from pi's extension
    #[command(hide = true)]
    Protocol,
}

#[derive(Args)]
pub struct Call {
    /// server.tool, or the server and the tool; then the tool's arguments. With --stdio or --http-url, the tool alone
    #[arg(value_name = "TOOL_AND_ARGUMENTS", allow_hyphen_values = true)]
    pub words: Vec<String>,
    /// The server, in place of the first word
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
    /// The tool, in place of its word
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Where the schema leaves a value's type open, keep a number as text
    #[arg(long)]
    pub raw_strings: bool,
    /// The same for every value
    #[arg(long)]
    pub no_coerce: bool,
    /// Write the result's images into this folder
    #[arg(long, value_name = "FOLDER")]
    pub save_images: Option<PathBuf>,
    /// Accepted for scripts written for MCPorter: a call never opens a browser
    #[arg(long, hide = true)]
    pub no_oauth: bool,
    /// Arguments as a JSON object, or - to read one from stdin
    #[arg(long, value_name = "JSON")]
    pub args: Option<String>,
    /// Give up after this long without progress
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: Option<u32>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub output: Format,
    #[command(flatten)]
    pub ad_hoc: AdHoc,
    /// The options that stood after the selector.
    #[arg(skip)]
    pub trailing_options: Vec<ShellOption>,
}

#[derive(Args)]
pub struct Serve {
    /// Offer only this server, under its own names
    pub server: Option<String>,
    /// Offer only the server that this command starts
    #[arg(last = true, value_name = "COMMAND", conflicts_with = "server")]
    pub command: Vec<String>,
    /// Confine that command strictly
    #[arg(long, requires = "command", conflicts_with = "server")]
    pub sandbox: bool,
    /// Pass a credential from the environment on to that command
    #[arg(long, value_name = "NAME", requires = "command", conflicts_with = "server")]
    pub inherit_env: Vec<String>,
    /// Serve Streamable HTTP on loopback instead. The token is PI_MCP_TOKEN, or a new one
    #[arg(long)]
    pub http: bool,
    /// The port for that; without it, a free one
    #[arg(long, requires = "http")]
    pub port: Option<u16>,
}

#[derive(Args)]
pub struct Add {
    /// A name, which may be left out; then a URL, a README's block in quotes, or - to read one from stdin
    #[arg(value_name = "NAME_AND_SERVER")]
    pub words: Vec<String>,
    /// The command of a local server
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
    /// The server's URL
    #[arg(long, conflicts_with = "command")]
    pub url: Option<String>,
    /// native, codemode, deferred, match, index, on-demand or hidden
    #[arg(long)]
    pub exposure: Option<String>,
    /// Confine the server strictly: to the project, the system and a folder of its own
    #[arg(long)]
    pub sandbox: bool,
    /// Use the legacy SSE transport
    #[arg(long)]
    pub sse: bool,
    /// Write the project's .pi/mcp.json
    #[arg(long, short = 'l', visible_alias = "local")]
    pub project: bool,
    #[command(flatten)]
    pub details: Details,
}

#[derive(Args, Default)]
#[command(next_help_heading = "A server that is not configured")]
pub struct AdHoc {
    /// Its command line
    #[arg(long, value_name = "COMMAND", conflicts_with = "http_url")]
    pub stdio: Option<String>,
    /// One more argument for that command
    #[arg(long, value_name = "ARGUMENT", requires = "stdio", allow_hyphen_values = true)]
    pub stdio_arg: Vec<String>,
    /// Its URL
    #[arg(long, value_name = "URL")]
    pub http_url: Option<String>,
    /// A name for it, under which its sign-in is kept
    #[arg(long = "server-name", value_name = "NAME")]
    pub server_name: Option<String>,
    /// Accepted for scripts written for MCPorter: an http:// URL needs no flag
    #[arg(long, hide = true)]
    pub allow_http: bool,
    #[command(flatten)]
    pub details: Details,
}

#[derive(Args, Default)]
pub struct Details {
    /// A variable for the command
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub env: Vec<(String, String)>,
    /// A header for the URL
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub header: Vec<(String, String)>,
    /// The folder to run the command in
    #[arg(long, value_name = "FOLDER")]
    pub cwd: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// What the model would read, uncut
    #[value(alias = "markdown")]
    Text,
    /// The structured content, else the text if it is JSON, else the whole result
    Json,
    /// The whole MCP result
    Raw,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once(['=', ':'])
        .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
        .ok_or("write it as NAME=VALUE")
}
