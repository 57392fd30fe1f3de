//! The bridge component. This file binds the roles to the exports of `wit/world.wit`. The catalog, the connection
//! and the config get their imports from here, so they run under plain `cargo test`.

mod advice;
mod arguments;
mod auth;
mod builtin_tools;
mod catalog;
mod config;
mod connection;
mod digest;
mod executor;
mod gateway;
mod heap;
mod holder;
mod json;
mod listing;
mod patience;
mod refusal;
mod revisions;
mod schema;
mod text;
mod urls;
mod wit;

#[cfg(test)]
mod mutate;

use std::cell::RefCell;

use crate::wit::catalog::{Findings, Scope};
use crate::wit::refusals::Refusal;

/// The component's exports.
pub struct Bridge;

#[cfg(target_arch = "wasm32")]
wit::bindings::export!(Bridge with_types_in wit::bindings);

thread_local! {
    static CATALOG: RefCell<Option<catalog::Catalog>> = const { RefCell::new(None) };
    static CONNECTION: RefCell<Option<connection::Connection>> = const { RefCell::new(None) };
    static GATEWAY: RefCell<Option<gateway::Gateway>> = const { RefCell::new(None) };
}

impl wit::config::Guest for Bridge {
    fn load(
        folders: wit::config::Folders,
        context: wit::config::Context,
        last_good: Vec<wit::config::FileText>,
    ) -> (wit::config::Loaded, Vec<wit::config::FileText>) {
        let mut machine = config::Machine::real(folders, context);
        machine.last_good = config::LastGood::new(last_good);
        (config::load(&machine), machine.last_good.into_texts())
    }

    fn load_policy(
        folders: wit::config::Folders,
        context: wit::config::Context,
    ) -> (wit::servers::Policy, Option<wit::config::Consent>) {
        config::load_policy(&config::Machine::real(folders, context))
    }

    fn edit(
        folders: wit::config::Folders,
        context: wit::config::Context,
        change: wit::config::Change,
    ) -> Result<String, Refusal> {
        config::edit(&config::Machine::real(folders, context), change)
    }

    fn read_pasted(
        folders: wit::config::Folders,
        context: wit::config::Context,
        pasted: wit::config::Pasted,
    ) -> Result<Vec<wit::config::Addition>, Refusal> {
        config::read_pasted(&config::Machine::real(folders, context), pasted).map_err(Refusal::invalid)
    }
}

fn with_catalog<T>(act: impl FnOnce(&mut catalog::Catalog) -> T) -> T {
    CATALOG.with_borrow_mut(|catalog| act(catalog.as_mut().expect("the host calls `open` first")))
}

impl wit::catalog::Guest for Bridge {
    fn open(opening: wit::catalog::Opening) {
        CATALOG.set(Some(catalog::Catalog::new(opening, Box::new(catalog::HostStorage))));
    }

    fn handle(now: u64, event: wit::catalog::Event) {
        with_catalog(|catalog| catalog.handle(now, event));
    }

    fn poll(now: u64) -> wit::catalog::Step {
        let step = with_catalog(|catalog| catalog.poll(now));
        wit::catalog::Step { wake_at: heap::trim_when_due(now, step.wake_at), ..step }
    }

    fn brief(context: wit::catalog::PromptContext) -> wit::catalog::Briefing {
        with_catalog(|catalog| catalog.brief(&context))
    }

    fn search(query: String, limit: Option<u32>) -> Findings {
        with_catalog(|catalog| catalog.search(&query, limit))
    }

    fn describe(selector: String, limit: Option<u32>) -> Result<Findings, Refusal> {
        with_catalog(|catalog| catalog.describe(&selector, limit))
    }

    fn select(selector: String, inactive: Vec<String>) -> Result<wit::catalog::Selection, Refusal> {
        with_catalog(|catalog| catalog.select(&selector, &inactive))
    }

    fn resolve(server: String, subject: wit::catalog::Subject) -> Result<wit::catalog::Route, Refusal> {
        with_catalog(|catalog| catalog.resolve(&server, &subject))
    }

    fn list_tools(server: String) -> Result<Vec<wit::catalog::ToolRow>, Refusal> {
        with_catalog(|catalog| catalog.list_tools(&server))
    }

    fn announce(server: String) -> Result<String, Refusal> {
        with_catalog(|catalog| catalog.announce(&server))
    }

    fn introduce(server: String) -> Result<String, Refusal> {
        with_catalog(|catalog| catalog.introduce(&server))
    }

    fn link_advice(server: String) -> Option<String> {
        with_catalog(|catalog| catalog.link_advice(&server))
    }

    fn make_offer(server: Option<String>) -> Result<wit::catalog::Offer, Refusal> {
        with_catalog(|catalog| catalog.make_offer(server.as_deref()))
    }

    fn resource_servers(server: Option<String>) -> Result<Vec<String>, Refusal> {
        with_catalog(|catalog| catalog.resource_servers(server.as_deref()))
    }

    fn status(observations: Vec<wit::catalog::Observation>) -> wit::catalog::Overview {
        with_catalog(|catalog| catalog.status(&observations))
    }

    fn summarize(scope: Scope) -> Result<String, Refusal> {
        with_catalog(|catalog| catalog.summarize(&scope))
    }

    fn problems() -> Vec<String> {
        with_catalog(|catalog| catalog.problems())
    }

    fn policy_status(now: u64) -> String {
        with_catalog(|catalog| catalog.policy_status(now))
    }

    fn forget(scope: Scope) -> Result<(), Refusal> {
        with_catalog(|catalog| catalog.forget(&scope))
    }

    fn accept_changes(server: String) -> Result<(), Refusal> {
        with_catalog(|catalog| catalog.accept_changes(&server))
    }
}

impl wit::connection::Guest for Bridge {
    fn open(settings: wit::servers::Settings) {
        CONNECTION.set(Some(connection::Connection::new(settings, wit::secrets::mask)));
    }

    fn handle(now: u64, event: wit::connection::Event) -> wit::connection::Step {
        let step = CONNECTION
            .with_borrow_mut(|connection| connection.as_mut().expect("the host calls `open` first").handle(now, event));
        wit::connection::Step { wake_at: heap::trim_when_due(now, step.wake_at), ..step }
    }
}

impl wit::gateway::Guest for Bridge {
    fn open(scope: wit::gateway::Scope) {
        GATEWAY.set(Some(gateway::Gateway::new(scope)));
    }

    fn handle(now: u64, event: wit::gateway::Event) -> wit::gateway::Step {
        let step = GATEWAY
            .with_borrow_mut(|gateway| gateway.as_mut().expect("the host calls `open` first").handle(now, event));
        wit::gateway::Step { wake_at: heap::trim_when_due(now, step.wake_at), ..step }
    }
}

impl wit::arguments::Guest for Bridge {
    fn settle(declaration: wit::arguments::Declaration, arguments_json: String) -> Result<String, String> {
        arguments::settle(declaration, &arguments_json)
    }

    fn repair_proxy_input(input_json: String) -> Result<String, String> {
        builtin_tools::repair_proxy_input(&input_json)
    }

    fn read_plan(tool: wit::registration::BuiltinTool, input_json: String) -> Result<wit::arguments::Plan, String> {
        builtin_tools::read_plan(tool, &input_json)
    }

    fn merge_resources(templates: bool, lists: Vec<(String, Result<String, String>)>) -> wit::connection::Outcome {
        builtin_tools::merge_resources(templates, lists)
    }
}

impl wit::auth::Guest for Bridge {
    fn access(
        account: wit::auth::Account,
        rejection: Option<wit::auth::Rejection>,
    ) -> Result<Option<wit::auth::Token>, String> {
        auth::access(&account, rejection.as_ref()).map_err(|error| error.to_string())
    }

    fn log_in(account: wit::auth::Account, rejection: Option<wit::auth::Rejection>) -> Result<(), String> {
        auth::log_in(&account, rejection.as_ref()).map_err(|error| error.to_string())
    }

    fn log_out(account: wit::auth::Account) -> Result<bool, String> {
        auth::log_out(&account).map_err(|error| error.to_string())
    }
}
