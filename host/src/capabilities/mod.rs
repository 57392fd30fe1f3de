//! What an instance can be granted. None of it knows of instances or of the bridge.

pub mod approvals;
pub mod browser;
pub mod component;
mod console;
pub mod diagnostics;
pub mod escape;
pub mod files;
pub mod holders;
pub mod http;
pub mod input;
pub mod json_file;
pub mod lock;
pub mod log;
pub mod machine_code;
mod mask;
pub mod process;
pub mod sandbox;
pub mod secrets;
mod shell;
pub mod sign_in;
pub mod storage;
pub mod sweep;
