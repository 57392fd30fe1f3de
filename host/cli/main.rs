//! `pi-mcp`: the command line, and the process that pi's shim talks to.

mod arguments;
mod call_line;
mod commands;
mod failure;
mod http;
mod pipe;
mod signals;
mod streams;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use pi_mcp::Options;

use self::arguments::{Cli, Command};
use self::failure::Failure;

fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    let cli = match call_line::parse(words.clone()) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && call_line::asks_for_json(&words) => {
            return terminal::fail(&Failure::usage(error.to_string().trim_start_matches("error: ").trim_end()), true);
        }
        Err(error) => error.exit(),
    };
    let json = cli.prints_json();
    // One thread: a call then crosses no other on its way, and a busy instance yields to the rest.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("a runtime can always be built at start-up");
    let code = runtime.block_on(run(cli)).unwrap_or_else(|failure| terminal::fail(&failure, json));
    // A read of stdin or a DNS lookup may still be blocking a thread.
    runtime.shutdown_background();
    if terminal::OUTPUT_LOST.load(std::sync::atomic::Ordering::Relaxed) { ExitCode::FAILURE } else { code }
}

async fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let program = std::env::current_exe().and_then(std::fs::canonicalize)?;
    let installed =
        || program.ancestors().skip(1).take(2).map(|folder| folder.join("bridge.wasm")).find(|path| path.exists());
    let from_variable = std::env::var_os("PI_MCP_COMPONENT").filter(|path| !path.is_empty()).map(Into::into);
    let component =
        cli.component.clone().or(from_variable).or_else(installed).unwrap_or(program.with_file_name("bridge.wasm"));
    let options =
        Options { trace: cli.trace, holder_program: Some(program.clone()), ..Options::new(component.clone()) };
    match &cli.command {
        Command::Pipe { exclude } => pipe::serve(options, exclude.clone()).await?,
        Command::Hold { record } => pi_mcp::hold(record.clone()).await?,
        Command::Protocol => terminal::print(&pipe::protocol()),
        Command::Precompile => terminal::print(
            &pi_mcp::precompile(&component, program.parent().unwrap_or(&program))?.display().to_string(),
        ),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "pi-mcp", &mut script);
            terminal::print(&String::from_utf8_lossy(&script));
        }
        _ => return commands::run(&cli, options).await,
    }
    Ok(ExitCode::SUCCESS)
}
