//! The catalog role: one instance, behind a queue, with a typed function for each request of `wit/catalog.wit`.

mod driver;
mod history;
mod routes;

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use self::driver::{Delivery, Driver, Message, Pending, Request};
use self::routes::Routes;
use super::connection::Connections;
use super::services::Services;
use crate::error::Error;
use crate::wasm::{self, Entered};
use crate::wit::catalog::{
    Briefing, Event, Findings, Need, Observation, Offer, Opening, Overview, PromptContext, Route, Scope, Selection,
    Subject, ToolRow,
};
use crate::wit::refusals::Refusal;
use crate::wit::reports::Report;

/// Past these, whoever sends waits.
pub const MAX_UNREAD_MESSAGES: usize = 16;

pub struct Catalog {
    messages: mpsc::Sender<Message>,
    routes: Arc<Routes>,
}

/// Defines a function that calls the export of the same name. Arguments are owned, and passed on as written.
macro_rules! requests {
    ($($name:ident($($argument:ident: $type:ty),*) -> $reply:ty = $export:ident($($passed:expr),*);)*) => {$(
        pub async fn $name(&self, $($argument: $type),*) -> Result<$reply, Error> {
            self.request(move |call| {
                Box::pin(async move { call.exports.pi_mcp_catalog().$export(&mut *call.store, $($passed),*).await })
            })
            .await
        }
    )*};
}

impl Catalog {
    pub fn start(
        services: Arc<Services>,
        connections: Arc<Connections>,
        opening: Opening,
        reports: mpsc::Receiver<(String, Report)>,
    ) -> Self {
        let (messages, queue) = mpsc::channel(MAX_UNREAD_MESSAGES);
        let routes = Arc::<Routes>::default();
        let driver = Driver::new(services.clone(), connections, routes.clone(), opening);
        services.tasks.spawn(driver.serve(queue, reports));
        Self { messages, routes }
    }

    pub async fn send(&self, event: Event) {
        let _ = self.messages.send(Message::Event(event)).await;
    }

    /// Also returns if the instance traps, since the request that follows gets a new one.
    pub async fn wait_for(&self, need: Need) {
        let (waiter, ready) = oneshot::channel();
        let _ = self.messages.send(Message::Wait(need, waiter)).await;
        let _ = ready.await;
    }

    pub async fn close(&self) {
        let _ = self.messages.send(Message::Close).await;
    }

    pub fn known_route(&self, server: &str, tool: &str) -> Option<Route> {
        self.routes.get(server, tool)
    }

    pub async fn resolve(&self, server: String, subject: Subject) -> Result<Route, Error> {
        let routes = self.routes.clone();
        let resolve = self.request(move |call| {
            Box::pin(async move {
                let route = call.exports.pi_mcp_catalog().call_resolve(&mut *call.store, &server, &subject).await?;
                // Here, in step with the catalog, so that a route cannot outlive the change that ends it.
                if let (Ok(route), Subject::Tool(tool)) = (&route, subject) {
                    routes.insert(server, tool, *route);
                }
                Ok(route)
            })
        });
        Ok(resolve.await??)
    }

    requests! {
        brief(context: PromptContext) -> Briefing = call_brief(&context);
        search(query: String, limit: Option<u32>) -> Findings = call_search(&query, limit);
        describe(selector: String, limit: Option<u32>) -> Result<Findings, Refusal> = call_describe(&selector, limit);
        select(selector: String, inactive: Vec<String>) -> Result<Selection, Refusal> = call_select(&selector, &inactive);
        list_tools(server: String) -> Result<Vec<ToolRow>, Refusal> = call_list_tools(&server);
        make_offer(server: Option<String>) -> Result<Offer, Refusal> = call_make_offer(server.as_deref());
        introduce(server: String) -> Result<String, Refusal> = call_introduce(&server);
        link_advice(server: String) -> Option<String> = call_link_advice(&server);
        announce(server: String) -> Result<String, Refusal> = call_announce(&server);
        resource_servers(name: Option<String>) -> Result<Vec<String>, Refusal> = call_resource_servers(name.as_deref());
        status(observations: Vec<Observation>) -> Overview = call_status(&observations);
        summarize(scope: Scope) -> Result<String, Refusal> = call_summarize(&scope);
        problems() -> Vec<String> = call_problems();
        policy_status(now: u64) -> String = call_policy_status(now);
        forget(scope: Scope) -> Result<(), Refusal> = call_forget(&scope);
        accept_changes(server: String) -> Result<(), Refusal> = call_accept_changes(&server);
    }

    /// The call runs in the driver's task, so a caller that gives up does not stop the instance half-way.
    async fn request<T: Send + 'static>(
        &self,
        call: impl for<'a> FnOnce(&'a mut Entered<'_>) -> Pending<'a, T> + Send + 'static,
    ) -> Result<T, Error> {
        let (asker, reply) = oneshot::channel();
        let request: Request = Box::new(move |mut entered| {
            Box::pin(async move {
                match call(&mut entered).await {
                    Ok(value) => Ok(Box::new(move || {
                        let _ = asker.send(Ok(value));
                    }) as Delivery),
                    Err(trap) => {
                        let _ = asker.send(Err(Error::Trapped(wasm::cause(&trap))));
                        Err(trap)
                    }
                }
            })
        });
        self.messages.send(Message::Request(request)).await.map_err(|_| Error::Closed)?;
        reply.await.map_err(|_| {
            if self.messages.is_closed() { Error::Closed } else { Error::Trapped("the catalog failed".into()) }
        })?
    }
}
