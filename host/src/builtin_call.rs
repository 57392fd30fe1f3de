//! A call of a tool that is ours and no server's, and what comes of it.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::output::Output;
use crate::wit::registration::BuiltinTool;

#[derive(Debug, Deserialize, TS)]
pub struct BuiltinCall {
    pub tool: BuiltinTool,
    pub input_json: String,
    /// Also return the whole result as JSON.
    pub whole: bool,
    /// Registered tools that the user has switched off.
    pub inactive: Vec<String>,
}

#[derive(Debug, Serialize, TS)]
pub enum BuiltinResult {
    Output(Output),
    /// The embedder is to call this registered tool, so that its permission checks see the real one.
    Delegation(Delegation),
}

#[derive(Debug, Serialize, TS)]
pub struct Delegation {
    pub name: String,
    pub server: String,
    pub tool: String,
    pub arguments_json: String,
    pub timeout_ms: Option<u32>,
    /// To add to an error about the arguments.
    pub usage: String,
}
