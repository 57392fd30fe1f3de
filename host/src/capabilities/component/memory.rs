//! One cap on the memories and tables of all instances of a server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use wasmtime::ResourceLimiter;

const MAX_BYTES: usize = 512 << 20;

/// The bytes in use.
#[derive(Default)]
pub struct Budget(Arc<AtomicUsize>);

/// One instance's part, which is given back when this is dropped.
pub struct Share {
    total: Arc<AtomicUsize>,
    own: usize,
}

impl Budget {
    pub fn share(&self) -> Share {
        Share { total: self.0.clone(), own: 0 }
    }
}

impl Share {
    fn take(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let grown = |total: usize| total.checked_add(bytes).filter(|total| *total <= MAX_BYTES);
        let fits = self.total.try_update(Ordering::Relaxed, Ordering::Relaxed, grown).is_ok();
        wasmtime::ensure!(fits, "it needed more than {} MiB of memory", MAX_BYTES >> 20);
        self.own += bytes;
        Ok(true)
    }
}

impl ResourceLimiter for Share {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.take(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.take((desired - current).saturating_mul(size_of::<usize>()))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.total.fetch_sub(self.own, Ordering::Relaxed);
    }
}
