//! Whether a local server's process is kept by a holder, for more clients than this one.

use std::collections::BTreeSet;

use crate::config::keys::{Keys, table};
use crate::config::machine::Machine;
use crate::digest;
use crate::wit::grants::Sharing;
use crate::wit::servers::Surface;

const IDLE_MS: u32 = 10 * 60_000;
/// The servers that MCPorter keeps alive unasked, by their usual names and their packages. Each holds a browser, a
/// device or a sign-in.
const KEPT_NAMES: [&str; 4] = ["chrome-devtools", "mobile-mcp", "playwright", "cloudbase"];
const KEPT_PACKAGES: [&str; 4] =
    ["chrome-devtools-mcp", "@mobilenext/mobile-mcp", "@playwright/mcp", "@cloudbase/cloudbase-mcp"];
/// Variables that say where a client runs, and differ from one terminal or launcher to the next. Any other may tell a
/// server what to work on, as `AWS_PROFILE` does. The program that `PATH` leads to counts by itself.
const INCIDENTAL: &str = "_ PWD OLDPWD SHLVL PATH PS1 PROMPT_COMMAND COLUMNS LINES COLORTERM COLORFGBG NO_COLOR \
    FORCE_COLOR TERM TERM_* TERMINFO* TTY GPG_TTY SSH_CLIENT SSH_CONNECTION SSH_TTY TMUX* STY WINDOW WINDOWID ZELLIJ* \
    KITTY_* WEZTERM_* GHOSTTY_* ALACRITTY_* KONSOLE_* ITERM_* GNOME_TERMINAL_* VTE_VERSION WT_* WSL_INTEROP VSCODE_* \
    XDG_SESSION_* DESKTOP_STARTUP_ID INVOCATION_ID JOURNAL_STREAM STARSHIP_* ATUIN_* FNM_MULTISHELL_PATH INIT_CWD NODE \
    npm_command npm_execpath npm_lifecycle_* npm_package_* AI_AGENT CLAUDECODE CLAUDE_CODE_* PI_CODING_AGENT \
    PI_SESSION_* PI_SUBAGENT* PI_PROVIDER PI_MODEL PI_REASONING_LEVEL PI_OFFLINE PI_SKIP_* PI_MCP_*";

/// A command ends after one call, so it needs a holder for any server that is meant to keep its state.
pub fn is_wanted(keys: &Keys, machine: &Machine, name: &str, words: &[String]) -> Result<bool, String> {
    let mode = keys.within(table::LIFECYCLE).get(table::MODE).or(keys.get(table::LIFECYCLE)).and_then(|it| it.as_str());
    let is_known =
        KEPT_NAMES.contains(&name) || words.iter().any(|word| KEPT_PACKAGES.iter().any(|it| word.contains(it)));
    let is_kept = mode.map_or(is_known, |mode| mode.ends_with("keep-alive"));
    Ok(keys.flag(table::SHARED)?.unwrap_or(is_kept && machine.context.surface == Surface::Shell))
}

/// `named` are the variables that the entry passes by name, and `stamps` those of its scripts.
pub fn grant(
    machine: &Machine,
    named: &BTreeSet<String>,
    withheld: &[String],
    stamps: &str,
    idle_ms: Option<u32>,
) -> Sharing {
    let counts = |name: &String| named.contains(name) || !(withheld.contains(name) || is_incidental(name));
    let values: Vec<_> = machine.env.iter().filter(|(name, _)| counts(name)).collect();
    let inherited = digest::sha256(format!("{values:?}"));
    Sharing { inherited, scripts: digest::sha256(stamps), idle_ms: idle_ms.unwrap_or(IDLE_MS) }
}

fn is_incidental(name: &str) -> bool {
    let matches = |pattern: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
    INCIDENTAL.split_whitespace().any(matches)
}
