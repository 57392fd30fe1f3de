//! An MCP server that keeps notes between sessions. docs/components.md explains it.

mod stdio;
mod store;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;

use self::store::Store;

#[derive(Deserialize, schemars::JsonSchema)]
struct Note {
    /// A short name for the note.
    title: String,
    text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Query {
    /// Words that a note must all have. Without any, every note is listed.
    #[serde(default)]
    words: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Title {
    title: String,
}

struct Notes(Store);

#[tool_router]
impl Notes {
    #[tool(description = "Keep a note for later sessions. It replaces a note of the same title.")]
    fn remember(&self, Parameters(Note { title, text }): Parameters<Note>) -> Result<String, String> {
        self.0.save(&title, &text).map_err(|error| error.to_string())?;
        Ok(format!("Remembered {title}."))
    }

    #[tool(description = "Find the notes of earlier sessions.", annotations(read_only_hint = true))]
    fn recall(&self, Parameters(Query { words }): Parameters<Query>) -> Result<String, String> {
        let words = words.to_lowercase();
        let has_all = |note: &String| {
            let note = note.to_lowercase();
            words.split_whitespace().all(|word| note.contains(word))
        };
        let notes = self.0.all().map_err(|error| error.to_string())?;
        let found: Vec<String> =
            notes.iter().map(|(title, text)| format!("# {title}\n{text}")).filter(has_all).collect();
        Ok(if found.is_empty() { "No note was found.".into() } else { found.join("\n\n") })
    }

    #[tool(description = "Delete a note.")]
    fn forget(&self, Parameters(Title { title }): Parameters<Title>) -> Result<String, String> {
        self.0.remove(&title).map_err(|error| format!("{title} was not deleted: {error}"))?;
        Ok(format!("Forgot {title}."))
    }
}

#[tool_handler]
impl ServerHandler for Notes {}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::var("XDG_DATA_HOME").map_err(|_| "set XDG_DATA_HOME to the folder for the notes")?;
    let notes = Notes(Store::open(folder.into())?);
    stdio::runtime()?.block_on(async {
        notes.serve((stdio::Stdin, stdio::Stdout)).await?.waiting().await?;
        Ok(())
    })
}
