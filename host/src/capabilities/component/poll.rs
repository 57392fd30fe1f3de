//! `wasi:io/poll`, with a rest for an instance that only keeps asking whether input has come.
//!
//! tokio cannot wait for WASI's streams, so many servers on it do that. Each would keep a core busy while it is idle.

use std::time::Duration;

use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::io::poll::{self, Host, HostPollable};

/// An instance that works between its polls is slowed only once it has made this many in vain.
const POLLS_BEFORE_REST: u32 = 1000;
/// A rest ends as soon as what was asked about is ready. Its length only delays the instance's timers.
const MAX_REST_MS: u32 = 50;

pub struct Polls<'a> {
    pub table: &'a mut ResourceTable,
    /// In a row.
    pub fruitless: &'a mut u32,
}

impl HasData for Polls<'static> {
    type Data<'a> = Polls<'a>;
}

pub fn add_to_linker<T: Send>(linker: &mut Linker<T>, view: fn(&mut T) -> Polls<'_>) -> wasmtime::Result<()> {
    poll::add_to_linker::<T, Polls<'static>>(linker, view)
}

impl Host for Polls<'_> {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> wasmtime::Result<Vec<u32>> {
        *self.fruitless = 0;
        self.table.poll(pollables).await
    }
}

impl HostPollable for Polls<'_> {
    async fn ready(&mut self, pollable: Resource<DynPollable>) -> wasmtime::Result<bool> {
        let rest_ms = (self.fruitless.saturating_sub(POLLS_BEFORE_REST) / 10).min(MAX_REST_MS);
        let is_ready = match rest_ms {
            0 => self.table.ready(pollable).await?,
            _ => {
                let rest = Duration::from_millis(rest_ms.into());
                tokio::time::timeout(rest, self.table.block(pollable)).await.ok().transpose()?.is_some()
            }
        };
        *self.fruitless = if is_ready { 0 } else { self.fruitless.saturating_add(1) };
        Ok(is_ready)
    }

    async fn block(&mut self, pollable: Resource<DynPollable>) -> wasmtime::Result<()> {
        *self.fruitless = 0;
        self.table.block(pollable).await
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> wasmtime::Result<()> {
        HostPollable::drop(self.table, pollable)
    }
}
