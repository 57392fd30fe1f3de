//! The one way to a server: a call that the catalog has given a route.

use tokio::sync::oneshot;

use super::Bridge;
use crate::error::Error;
use crate::output::{self, Output};
use crate::roles::connection::{Caller, Job};
use crate::sync::Finally;
use crate::wit::arguments::Declaration;
use crate::wit::catalog::{Reader, Route, Subject};
use crate::wit::connection::{Fault, Operation, Outcome, Request};
use crate::wit::refusals::RefusalKind;

impl Bridge {
    /// Calls a server by name, starting it if need be. Dropping the future cancels the call.
    ///
    /// What the config hides or a pin withholds is not called, and gives an output with a fault.
    pub async fn call(&self, server: &str, request: Request, progress: impl Fn(String) + Send + 'static) -> Output {
        let (outcome, refusals) = self.perform(server, request, Box::new(progress)).await;
        Output { refusals, ..self.deliver(outcome).await }
    }

    /// The arguments that the server would get for these, under their declared names. A value of the wrong type is
    /// [`Error::Refused`].
    pub async fn settle(&self, declaration: &Declaration, arguments_json: &str) -> Result<String, Error> {
        self.arguments.settle(declaration, arguments_json).await
    }

    /// Cuts any other text that is meant for the model, as a result is cut.
    pub async fn limit(&self, text: String) -> Output {
        self.deliver(output::text(text, None)).await
    }

    pub(super) async fn deliver(&self, outcome: Outcome) -> Output {
        output::deliver(outcome, self.reader == Reader::Model).await
    }

    /// Also gives what the sandbox refused meanwhile, which is among the outcome's notes too.
    pub(super) async fn perform(
        &self,
        server: &str,
        mut request: Request,
        progress: Box<dyn Fn(String) + Send>,
    ) -> (Outcome, Vec<String>) {
        match self.resolve(server, &request.operation).await {
            Ok(route) => request.timeout_ms = request.timeout_ms.or(route.timeout_ms),
            Err(error) => return (output::text(error.to_string(), Some(fault_of(&error))), Vec::new()),
        }
        let grant = self.connections.grant(server);
        let call = grant.as_ref().and_then(|grant| grant.sandbox()).map(|sandbox| (sandbox, sandbox.begin_call()));
        let mut outcome = self.send(server, request, progress).await;
        let refusals = call.map(|(sandbox, mark)| sandbox.end_call(mark, outcome.fault.is_some())).unwrap_or_default();
        outcome.notes.extend(refusals.iter().cloned());
        (outcome, refusals)
    }

    async fn send(&self, server: &str, request: Request, progress: Box<dyn Fn(String) + Send>) -> Outcome {
        let id = self.services.embedder.next_id();
        let (outcome, answer) = oneshot::channel();
        let jobs = self.connections.send(server, Job::Call(id, request, Caller { outcome, progress }));
        let _cancellation = Finally(|| {
            if let Some(jobs) = jobs.as_ref().and_then(|jobs| jobs.upgrade()) {
                let _ = jobs.send(Job::Cancel(id));
            }
        });
        answer.await.unwrap_or_else(|_| {
            let why = format!("{server}: the connection was closed, and the outcome of this call is unknown.");
            output::text(why, Some(Fault::Unavailable))
        })
    }

    async fn resolve(&self, server: &str, operation: &Operation) -> Result<Route, Error> {
        let subject = match operation {
            Operation::CallTool(call) if let Some(route) = self.catalog.known_route(server, &call.tool) => {
                return Ok(route);
            }
            Operation::CallTool(call) => Subject::Tool(call.tool.clone()),
            Operation::GetPrompt(_) | Operation::CompletePrompt(_) => Subject::Prompts,
            Operation::ListResources(_) | Operation::ReadResource(_) => Subject::Resources,
        };
        // Boxed, so that a call with a known route does not carry the room for this.
        Box::pin(self.catalog.resolve(server.to_owned(), subject)).await
    }
}

fn fault_of(error: &Error) -> Fault {
    match error {
        Error::Refused(refusal) if refusal.kind == RefusalKind::NeedsSignIn => Fault::SignIn,
        _ => Fault::Unavailable,
    }
}
