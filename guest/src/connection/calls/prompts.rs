//! A server's prompts as commands: reads what the user typed after one, and completes it.

use serde_json::{Map, Value, json};

use super::call::Call;
use crate::connection::content;
use crate::connection::content::Content;
use crate::connection::failure::Failure;
use crate::wit::connection::{Outcome, PromptLine};
use crate::wit::dialogs::{Answer, Dialog, Input};
use crate::{json, schema, text};

const MAX_COMPLETIONS: usize = 50;
const MAX_QUESTION_CHARS: usize = 500;

pub async fn get(call: &Call<'_>, typed: &PromptLine) -> Result<Outcome, Failure> {
    let prompt = definition(call, typed)?;
    let mut arguments = assign(&names(&prompt), &typed.line);
    for argument in json::items(&prompt["arguments"]).iter().filter(|argument| argument["required"] == true) {
        let name = json::plain(&argument["name"]);
        if !arguments.contains_key(&name) {
            let value = ask_for(call, &typed.prompt, &name, argument).await.ok_or_else(|| {
                Failure::Arguments(format!("the prompt needs {name}. It takes: {}", schema::prompt_usage(&prompt)))
            })?;
            arguments.insert(name, value.into());
        }
    }
    let members = format!("\"name\":{},\"arguments\":{}", json::quote(&typed.prompt), Value::from(arguments));
    let mut result = json::parse(&call.session.request(call.spec("prompts/get", &typed.prompt, &members)).await?)
        .unwrap_or_default();
    let mut shown = Content::default();
    let messages = result.get_mut("messages").and_then(Value::as_array_mut).map_or(&mut [][..], Vec::as_mut_slice);
    // pi takes one user message, so a dialogue keeps its speakers as labels.
    let is_dialogue = messages.iter().any(|message| message["role"] == "assistant");
    for message in messages {
        if is_dialogue {
            shown.push_text(if message["role"] == "assistant" { "[Assistant]" } else { "[User]" }.into());
        }
        match message.get_mut("content") {
            Some(Value::Array(blocks)) => blocks.iter_mut().for_each(|block| shown.push(block)),
            Some(block) => shown.push(block),
            None => {}
        }
    }
    Ok(shown.finish("(The prompt is empty.)", None, None))
}

async fn ask_for(call: &Call<'_>, prompt: &str, name: &str, argument: &Value) -> Option<String> {
    let about = argument["description"].as_str().map(|it| format!(" ({it})")).unwrap_or_default();
    let title = text::line(&format!("{name} for the prompt {prompt}{about}"), MAX_QUESTION_CHARS);
    match call.session.peer.io.ask(Dialog::Input(Input { title, placeholder: String::new() })).await {
        Answer::Text(value) if !value.trim().is_empty() => Some(value),
        _ => None,
    }
}

/// Gives `[{ value, label }]`, where each value is the whole line as it would be after the choice.
pub async fn complete(call: &Call<'_>, typed: &PromptLine) -> Result<Outcome, Failure> {
    let prompt = definition(call, typed)?;
    let names = names(&prompt);
    let (before, word) = typed.line.split_at(typed.line.rfind(' ').map_or(0, |at| at + 1));
    let given = assign(&names, before);
    let named = word.split_once('=').filter(|(name, _)| names.contains(name));
    let free = || names.iter().copied().filter(|name| !given.contains_key(*name));
    let Some((name, start)) = named.or(free().next().map(|name| (name, word))) else {
        return Ok(content::data(&json!([])));
    };
    let mut choices = Vec::new();
    if call.session.greeting["capabilities"].get("completions").is_some() {
        let reference = json!({ "type": "ref/prompt", "name": typed.prompt });
        let argument = json!({ "name": name, "value": start });
        let members =
            format!("\"ref\":{reference},\"argument\":{argument},\"context\":{}", json!({ "arguments": given }));
        let result = json::parse(&call.session.request(call.session.peer.spec("completion/complete", &members)).await?)
            .unwrap_or_default();
        let key = &word[..word.len() - start.len()];
        for value in
            json::strings(&result["completion"]["values"]).take(MAX_COMPLETIONS).map(|value| text::line(value, 500))
        {
            choices.push(json!({ "value": format!("{before}{key}{}", shlex::try_quote(&value).unwrap_or_default()), "label": value }));
        }
    }
    if choices.is_empty() && named.is_none() {
        let keys = free().filter(|name| name.starts_with(word) && text::is_plain(name));
        choices.extend(keys.map(|name| json!({ "value": format!("{before}{name}="), "label": format!("{name}=") })));
    }
    Ok(content::data(&choices.into()))
}

fn definition(call: &Call, typed: &PromptLine) -> Result<Value, Failure> {
    call.session.prompt(&typed.prompt).ok_or(Failure::Protocol("the server no longer offers this prompt".into()))
}

fn names(prompt: &Value) -> Vec<&str> {
    json::items(&prompt["arguments"]).iter().filter_map(|argument| argument["name"].as_str()).collect()
}

/// `name=value` words go by name and the others in order. The last free argument takes all that is left as
/// it was typed, so a sentence or a chunk of code needs no quotes.
fn assign(names: &[&str], line: &str) -> Map<String, Value> {
    let mut arguments = Map::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let free: Vec<&str> = names.iter().copied().filter(|name| !arguments.contains_key(*name)).collect();
        let (name, text) = match (rest.split_once('=').filter(|(name, _)| free.contains(name)), free.first()) {
            (Some(named), _) => named,
            (None, Some(name)) => (*name, rest),
            (None, None) => break,
        };
        let (value, after) =
            Some(word(text)).filter(|(_, after)| free.len() > 1 || after.is_empty()).unwrap_or((text, ""));
        arguments.insert(name.into(), value.into());
        rest = after.trim_start();
    }
    arguments
}

/// The first word and what follows. Unlike in a shell, a quote counts only at the start, and `\` and `#` never do:
/// people type apostrophes, Windows paths and issue numbers here.
fn word(text: &str) -> (&str, &str) {
    let quoted = text.chars().next().filter(|c| matches!(c, '"' | '\'')).and_then(|quote| text[1..].split_once(quote));
    quoted.unwrap_or(text.split_at(text.find(char::is_whitespace).unwrap_or(text.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_the_line_is_sent_as_typed() {
        for code in ["def f():\n    print(\"hi\",  'a b')", "why does code=5 fail", "'a' or 'b'"] {
            assert_eq!(assign(&["code"], code)["code"], code);
        }
        assert_eq!(assign(&["code"], "code='a b'")["code"], "a b");
    }

    #[test]
    fn the_last_free_argument_takes_the_rest() {
        let assigned = assign(&["file", "style", "note"], r#"style="very terse" src\a.rs it's about #12, isn't it"#);
        assert_eq!(
            Value::from(assigned),
            json!({ "style": "very terse", "file": r"src\a.rs", "note": "it's about #12, isn't it" })
        );
    }
}
