//! The config role: a fresh instance for each load or edit.

use std::path::Path;

use super::services::Services;
use crate::capabilities::lock::{Lock, OWN_LOCK_STALE};
use crate::wasm::{Access, Instance};
use crate::wit::config::{Addition, Change, Consent, Context, FileText, Loaded, Pasted};
use crate::wit::refusals::Refusal;
use crate::wit::servers::Policy;

/// The policy, and the project's policy file if that waits for consent.
pub type LoadedPolicy = (Policy, Option<Consent>);

/// `last_good` is carried from one load to the next.
pub async fn load(
    services: &Services,
    context: &Context,
    last_good: &mut Vec<FileText>,
) -> wasmtime::Result<(Loaded, LoadedPolicy)> {
    let mut instance = Instance::new(&services.runtime, Access::Config { may_write: false }).await?;
    let call = instance.enter();
    let config = call.exports.pi_mcp_config();
    let (loaded, texts) = config.call_load(&mut *call.store, &services.folders, context, last_good).await?;
    *last_good = texts;
    Ok((loaded, config.call_load_policy(&mut *call.store, &services.folders, context).await?))
}

pub async fn load_policy(services: &Services, context: &Context) -> wasmtime::Result<LoadedPolicy> {
    let mut instance = Instance::new(&services.runtime, Access::Config { may_write: false }).await?;
    let call = instance.enter();
    call.exports.pi_mcp_config().call_load_policy(&mut *call.store, &services.folders, context).await
}

pub async fn read_pasted(
    services: &Services,
    context: &Context,
    pasted: &Pasted,
) -> wasmtime::Result<Result<Vec<Addition>, Refusal>> {
    let mut instance = Instance::new(&services.runtime, Access::Config { may_write: false }).await?;
    let call = instance.enter();
    call.exports.pi_mcp_config().call_read_pasted(&mut *call.store, &services.folders, context, pasted).await
}

pub async fn edit(
    services: &Services,
    context: &Context,
    change: &Change,
) -> wasmtime::Result<Result<String, Refusal>> {
    // Another process may be editing too. A read-only home has no lock to take, but a project's file may be writable.
    let _lock = Lock::acquire(&Path::new(&services.folders.pi).join("mcp-edit"), OWN_LOCK_STALE).await;
    let mut instance = Instance::new(&services.runtime, Access::Config { may_write: true }).await?;
    let call = instance.enter();
    call.exports.pi_mcp_config().call_edit(&mut *call.store, &services.folders, context, change).await
}
