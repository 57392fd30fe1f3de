//! Puts a server's question, or one of ours, to the client that it is for. Any doubt declines it.

use std::rc::Rc;

use serde_json::Value;

use super::addressee::{self, Addressee};
use super::client::ClientAnswer;
use super::state::State;
use crate::connection::jsonrpc::{self, RpcError};
use crate::wit::dialogs::{Answer, Dialog};
use crate::wit::gateway::{Action, Question};
use crate::{holder, json};

const ELICITATION: &str = "elicitation/create";
const SAMPLING: &str = "sampling/createMessage";

pub fn begin(state: &Rc<State>, id: u64, question: Question) {
    let own = state.clone();
    let task = state.io.spawn(async move {
        let answer = answer(&own, question).await.unwrap_or(Answer::Declined);
        own.io.act(Action::Answer((id, answer)));
        own.questions.borrow_mut().remove(&id);
    });
    state.questions.borrow_mut().insert(id, task);
}

async fn answer(state: &State, question: Question) -> Option<Answer> {
    match question.dialog {
        Dialog::Relay(relayed) => {
            let addressee = owner(state, &question.server, relayed.tag)?;
            Some(match ask(&addressee, &relayed.method, &json::parse(&relayed.params_json)?).await? {
                Ok(result) => Answer::Text(result.to_string()),
                Err(error) => Answer::Failed(error.to_json().to_string()),
            })
        }
        Dialog::Choose(choice) => {
            let addressee = owner(state, &question.server, None)?;
            Some(holder::answer_in(&ask(&addressee, ELICITATION, &holder::elicitation(&choice)).await?.ok()?))
        }
        Dialog::Input(_) | Dialog::Visit(_) | Dialog::Sample(_) => None,
    }
}

/// Where there is a doubt, the calls that may have caused the question get a note on it.
fn owner(state: &State, server: &str, tag: Option<u64>) -> Option<Addressee> {
    let found = addressee::find(state, server, tag);
    if found.is_none() {
        addressee::calling(state, server, tag).iter().for_each(|exchange| exchange.has_missed_question.set(true));
    }
    found
}

async fn ask(addressee: &Addressee, method: &str, params: &Value) -> Option<ClientAnswer> {
    let Addressee { client, exchange } = addressee;
    let capabilities = exchange.as_ref().map_or_else(|| client.capabilities.borrow().clone(), |it| it.capabilities());
    if !can_answer(&capabilities, method, params) {
        let lacking = RpcError::new(jsonrpc::METHOD_NOT_FOUND, "The client has no sampling");
        return (method == SAMPLING).then_some(Err(lacking));
    }
    if let Some(exchange) = exchange.as_ref().filter(|exchange| exchange.is_stateless) {
        let may_require_input = ["tools/call", "prompts/get", "resources/read"].contains(&&*exchange.request.method);
        return if may_require_input { exchange.park(method, params).await.map(Ok) } else { None };
    }
    client.initialized().await;
    let sink = exchange.as_ref().and_then(|exchange| exchange.sink()).or(client.standing.borrow().clone())?;
    client.request(&sink, method, params).await
}

/// An instance that has been taken over may name any method, and gets only these two through.
fn can_answer(capabilities: &Value, method: &str, params: &Value) -> bool {
    let modes = capabilities["elicitation"].as_object();
    match (method, params["mode"].as_str()) {
        (ELICITATION, Some("url")) => modes.is_some_and(|modes| modes.contains_key("url")),
        (ELICITATION, _) => modes.is_some_and(|modes| modes.is_empty() || modes.contains_key("form")),
        (SAMPLING, _) => capabilities["sampling"].is_object(),
        _ => false,
    }
}
