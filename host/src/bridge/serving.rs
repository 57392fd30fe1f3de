//! The bridge as an MCP server. The gateway's orders pass the same checks as any other front end's requests.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::Bridge;
use crate::builtin_call::{BuiltinCall, BuiltinResult};
use crate::error::Error;
use crate::output;
use crate::roles::connection::Progress;
use crate::roles::gateway::{Backend, Gateway};
use crate::sync::locked;
use crate::wit::catalog::{Offer, Scope as Servers};
use crate::wit::connection::{Fault, Operation, Relay, RelaySubject, Request};
use crate::wit::gateway::{Completion, Delegation, Order, Scope};
use crate::wit::registration::BuiltinTool;

struct Served {
    bridge: Arc<Bridge>,
    only: Option<String>,
    warned_of: Mutex<BTreeSet<String>>,
}

impl Bridge {
    /// Offers one server under its own names, or all. The config must have been read under
    /// [`Surface::Serve`](crate::wit::servers::Surface::Serve). The future runs the gateway, and ends only if that fails.
    pub async fn serve(
        self: &Arc<Self>,
        only: Option<String>,
    ) -> Result<(Gateway, impl Future<Output = Error> + use<>), Error> {
        let scope = only.clone().map_or(Scope::All, Scope::One);
        let served = Served { bridge: self.clone(), only, warned_of: Mutex::default() };
        served.offer(false).await?;
        Ok(Gateway::new(self.services.clone(), Arc::new(served), scope))
    }
}

impl Backend for Served {
    async fn carry_out(&self, order: Order, progress: Progress) -> Completion {
        match order {
            Order::Offer(waits) => Box::pin(self.offer(waits))
                .await
                .map_or_else(|error| Completion::Refused(error.to_string()), Completion::Offer),
            Order::Call((server, request)) => self.call(&server, request, progress).await,
            Order::UseProxy(input) => Box::pin(self.use_proxy(input))
                .await
                .unwrap_or_else(|error| Completion::Outcome(output::text(error.to_string(), Some(Fault::Unavailable)))),
        }
    }
}

impl Served {
    async fn offer(&self, waits: bool) -> Result<Offer, Error> {
        if waits {
            self.bridge.discover(self.only.clone().map_or(Servers::Registered, Servers::Server)).await;
        }
        if waits && self.only.is_none() {
            self.warn_of_failures().await?;
        }
        Ok(self.bridge.catalog.make_offer(self.only.clone()).await??)
    }

    /// A client sees only that tools are missing, and keeps our stderr as its log.
    async fn warn_of_failures(&self) -> Result<(), Error> {
        for row in self.bridge.status().await?.servers {
            if let Some(problem) = row.problem.filter(|_| locked(&self.warned_of).insert(row.name.clone())) {
                self.bridge.services.embedder.warn(format!("MCP server {}: {problem}", row.name));
            }
        }
        Ok(())
    }

    async fn call(&self, server: &str, request: Request, progress: Progress) -> Completion {
        let is_for_model =
            matches!(request.operation, Operation::Relay(Relay { subject: RelaySubject::CallTool(_), .. }));
        self.bridge.connections.apply_revocations_to(server);
        let (outcome, _) = self.bridge.perform(server, request, progress).await;
        Completion::Outcome(if is_for_model { output::whole_or_cut(outcome).await } else { outcome })
    }

    async fn use_proxy(&self, input_json: String) -> Result<Completion, Error> {
        let call = BuiltinCall { tool: BuiltinTool::Proxy, input_json, whole: false, inactive: Vec::new() };
        Ok(match self.bridge.call_builtin(call).await? {
            BuiltinResult::Output(output) => Completion::Outcome(output.into()),
            BuiltinResult::Delegation(to) => Completion::Delegation(Delegation {
                server: to.server,
                tool: to.tool,
                arguments_json: to.arguments_json,
                timeout_ms: to.timeout_ms,
                usage: to.usage,
            }),
        })
    }
}
