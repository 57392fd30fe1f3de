//! A connection instance, with the requests and questions that it has open. Dropping it ends them all.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{OnceCell, mpsc};
use tokio::time::Instant;

use super::grant::Grant;
use crate::capabilities::component::Handler;
use crate::capabilities::diagnostics::Diagnostics;
use crate::capabilities::input::Input;
use crate::capabilities::{browser, http};
use crate::embedder::Question;
use crate::sync::Task;
use crate::wasm::Instance;
use crate::wit::dialogs::{Answer, Dialog};
use crate::wit::http::{Chunk, Error, Request};

const MAX_EXCHANGES: usize = 1024;
const MAX_QUESTIONS: usize = 16;
/// An honest instance stops long before this.
const MAX_UNWANTED_QUESTIONS: usize = 64;
/// Reads that wait for the instance. Past them the server is not read, and blocks.
const MAX_UNREAD_INPUTS: usize = 4;

pub struct Running {
    pub instance: Instance,
    /// A channel for each instance, so that none gets what an earlier one asked for.
    pub sender: mpsc::Sender<Input>,
    pub inputs: mpsc::Receiver<Input>,
    pub exchanges: HashMap<u64, Task>,
    pub questions: HashMap<u64, Task>,
    /// Those put since the last call began, or the user last answered one.
    pub unwanted_questions: usize,
    pub wake_at: Option<Instant>,
    /// The component that answers its requests, if its server is one. Each handshake loads it anew.
    handler: Arc<OnceCell<Handler>>,
}

impl Running {
    pub fn new(instance: Instance) -> Self {
        let (sender, inputs) = mpsc::channel(MAX_UNREAD_INPUTS);
        Self {
            instance,
            sender,
            inputs,
            exchanges: HashMap::new(),
            questions: HashMap::new(),
            unwanted_questions: 0,
            wake_at: None,
            handler: Arc::default(),
        }
    }

    pub fn fetch(&mut self, grant: &Arc<Grant>, id: u64, request: Request) -> wasmtime::Result<()> {
        wasmtime::ensure!(self.exchanges.len() < MAX_EXCHANGES, "it had more than {MAX_EXCHANGES} requests open");
        let line = format!("{} {}", http::message::method(request.method), request.target);
        grant.diagnostics.trace("> HTTP", line.as_bytes());
        grant.diagnostics.trace(">", &request.body);
        if request.is_handshake {
            self.handler = Arc::default();
        }
        let exchange = exchange(grant.clone(), self.handler.clone(), id, request, self.sender.clone());
        self.exchanges.insert(id, Task::spawn(exchange));
        Ok(())
    }

    pub fn ask(&mut self, grant: &Grant, id: u64, dialog: Dialog) -> wasmtime::Result<()> {
        wasmtime::ensure!(self.questions.len() < MAX_QUESTIONS, "it had more than {MAX_QUESTIONS} questions open");
        self.unwanted_questions += 1;
        wasmtime::ensure!(self.unwanted_questions <= MAX_UNWANTED_QUESTIONS, "it kept asking questions");
        self.questions.insert(id, Task::spawn(ask(grant.diagnostics.clone(), id, dialog, self.sender.clone())));
        Ok(())
    }
}

async fn exchange(
    grant: Arc<Grant>,
    handler: Arc<OnceCell<Handler>>,
    id: u64,
    request: Request,
    inputs: mpsc::Sender<Input>,
) {
    if let Some(credentials) = &grant.credentials {
        return http::exchange(&credentials.origin, credentials, id, request, inputs).await;
    }
    let why = match grant.component() {
        Some((launcher, source)) => {
            match handler.get_or_try_init(async || Handler::new(launcher.load(source).await?)).await {
                Ok(handler) => return Box::pin(handler.exchange(id, request, inputs)).await,
                Err(why) => grant.diagnostics.secrets.mask(why),
            }
        }
        None => "a local server has no network access through the bridge".to_owned(),
    };
    let refusal = Error::Denied(why);
    let _ = inputs.send(Input::Http(id, Chunk { head: None, body: Vec::new(), end: Some(Err(refusal)) })).await;
}

async fn ask(diagnostics: Arc<Diagnostics>, id: u64, dialog: Dialog, inputs: mpsc::Sender<Input>) {
    let page = if let Dialog::Visit(visit) = &dialog { Some(visit.url.clone()) } else { None };
    let answer = diagnostics.embedder.ask(&diagnostics.server, Question::Dialog(dialog)).await;
    if let Some(url) = page.filter(|_| answer == Answer::Agreed) {
        browser::open(&url);
    }
    let _ = inputs.send(Input::Answer(id, answer)).await;
}
