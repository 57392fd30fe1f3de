//! A server on its way into a config file.

use serde_json::Value;

pub struct Draft {
    /// `None` if the user gave none.
    pub name: Option<String>,
    pub entry: Value,
    pub in_project: bool,
}
