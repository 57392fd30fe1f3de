//! The one way to a server: a call that the catalog has given a route.

use super::Bridge;
use crate::error::Error;
use crate::output::{self, Output};
use crate::roles::connection::Progress;
use crate::wit::arguments::Declaration;
use crate::wit::catalog::{Reader, Route, Subject};
use crate::wit::connection::{Fault, Operation, Outcome, Relay, RelaySubject, Request, ToolCall};
use crate::wit::refusals::RefusalKind;

impl Bridge {
    /// Calls a server by name, starting it if need be. Dropping the future cancels the call.
    ///
    /// What the config hides, a pin withholds or the user does not approve is not called, and gives an output with a fault.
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

    /// Starts the server of a call that is likely to come, unless that call would be refused or need approval.
    pub async fn anticipate(&self, server: &str, tool: &str) {
        if self.route_to(server, tool).await.is_ok_and(|route| !route.needs_approval) {
            self.connections.anticipate(server);
        }
    }

    /// The same for the tool that a selector means, if that is known already.
    pub async fn anticipate_selector(&self, selector: &str) {
        if let Ok(Ok(selection)) = self.catalog.select(selector.to_owned(), Vec::new()).await {
            self.anticipate(&selection.server, &selection.tool).await;
        }
    }

    pub(super) async fn deliver(&self, outcome: Outcome) -> Output {
        output::deliver(outcome, self.reader == Reader::Model).await
    }

    /// Also gives what the sandbox refused meanwhile, which is among the outcome's notes too.
    pub(super) async fn perform(&self, server: &str, request: Request, progress: Progress) -> (Outcome, Vec<String>) {
        let route = match self.resolve(server, &request.operation).await {
            Ok(route) => route,
            Err(error) => return (output::text(error.to_string(), Some(fault_of(&error))), Vec::new()),
        };
        if route.needs_approval
            && let Some(call) = tool_call(&request.operation)
            && let Err(why) = Box::pin(self.approve(server, call)).await
        {
            return (output::text(why, Some(Fault::Tool)), Vec::new());
        }
        let (mut outcome, refusals) = self.connections.call(server, request, route.timeout_ms, progress).await;
        if outcome.has_links {
            outcome.notes.extend(Box::pin(self.catalog.link_advice(server.to_owned())).await.ok().flatten());
        }
        (outcome, refusals)
    }

    async fn approve(&self, server: &str, call: &ToolCall) -> Result<(), String> {
        let grant = self.grant(server).map_err(|error| error.to_string())?;
        grant.approvals.obtain(&grant.diagnostics, call).await
    }

    async fn resolve(&self, server: &str, operation: &Operation) -> Result<Route, Error> {
        let subject = match operation {
            _ if let Some(call) = tool_call(operation) => return self.route_to(server, &call.tool).await,
            Operation::Relay(Relay { subject: RelaySubject::UncheckedCall(_), .. }) => {
                return Err(Error::refused(RefusalKind::Invalid, "only a holder makes a call unchecked".into()));
            }
            Operation::GetPrompt(_) | Operation::CompletePrompt(_) => Subject::Prompts,
            Operation::ReadResource(_) => Subject::ResourceContents,
            Operation::ListResources(_) => Subject::ResourceLists,
            Operation::Relay(Relay { subject: RelaySubject::Request(raw), .. }) => {
                Subject::Relayed(Some(raw.method.clone()))
            }
            _ => Subject::Relayed(None),
        };
        Box::pin(self.catalog.resolve(server.to_owned(), subject)).await
    }

    async fn route_to(&self, server: &str, tool: &str) -> Result<Route, Error> {
        match self.catalog.known_route(server, tool) {
            Some(route) => Ok(route),
            // Boxed, so that a call with a known route does not carry the room for this.
            None => Box::pin(self.catalog.resolve(server.to_owned(), Subject::Tool(tool.to_owned()))).await,
        }
    }
}

fn tool_call(operation: &Operation) -> Option<&ToolCall> {
    match operation {
        Operation::CallTool(call) | Operation::Relay(Relay { subject: RelaySubject::CallTool(call), .. }) => Some(call),
        _ => None,
    }
}

fn fault_of(error: &Error) -> Fault {
    match error {
        Error::Refused(refusal) if refusal.kind == RefusalKind::NeedsSignIn => Fault::SignIn,
        _ => Fault::Unavailable,
    }
}
