//! Elicitation by URL, and what it shares with forms.

use serde_json::{Value, json};

use crate::connection::io::Io;
use crate::wit::dialogs::{Answer, Choice, Dialog, Visit};
use crate::{holder, text};

pub const MAX_QUESTION_CHARS: usize = 2000;

/// The elicitation result for an answer that is not the one asked for.
pub fn refusal(answer: &Answer) -> Value {
    json!({ "action": if *answer == Answer::Dismissed { "cancel" } else { "decline" } })
}

/// A holder's own question.
pub async fn choose(io: &Io, choice: Choice) -> Value {
    match io.ask(Dialog::Choose(choice)).await {
        Answer::Text(chosen) => holder::result_of(&chosen),
        other => refusal(&other),
    }
}

pub async fn visit(io: &Io, params: &Value) -> Value {
    // Parsing shows the user the address as the browser will read it, look-alike letters included.
    let url = params["url"].as_str().and_then(|url| url::Url::parse(url).ok());
    let Some(url) = url.filter(|url| matches!(url.scheme(), "https" | "http")) else {
        return refusal(&Answer::Declined);
    };
    let title = text::clean(params["message"].as_str().unwrap_or(""), MAX_QUESTION_CHARS);
    match io.ask(Dialog::Visit(Visit { title, url: url.into() })).await {
        Answer::Agreed => json!({ "action": "accept" }),
        other => refusal(&other),
    }
}
