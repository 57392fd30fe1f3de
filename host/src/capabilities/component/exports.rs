//! Tells which kind of server a file is, without compiling it.

use wasmtime::wasmparser::{Encoding, Parser, Payload};

const COMMAND: &str = "wasi:cli/run@0.2";
const HANDLER: &str = "wasi:http/incoming-handler@0.2";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    Handler,
}

/// The error follows the file's name.
pub fn kind(bytes: &[u8]) -> Result<Kind, String> {
    let mut names = Vec::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(|_| "is not WebAssembly, or is cut short; build or download it again")? {
            Payload::Version { encoding: Encoding::Module, .. } if depth == 0 => {
                return Err("is a core module, not a component; build it for wasm32-wasip2".into());
            }
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentExportSection(exports) if depth == 1 => {
                names.extend(exports.into_iter().flatten().map(|export| export.name.name));
            }
            _ => {}
        }
    }
    // Some toolchains give a handler a `run` that does nothing.
    let kinds = [(HANDLER, Kind::Handler), (COMMAND, Kind::Command)];
    let found = kinds.into_iter().find(|(interface, _)| names.iter().any(|name| name.starts_with(interface)));
    found.map(|(_, kind)| kind).ok_or(format!("exports neither {COMMAND} nor {HANDLER}, so it is no server"))
}
