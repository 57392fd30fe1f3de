//! The allocator, and the return of its free memory to the host after a large message.

use std::cell::Cell;

/// A heap this small is not worth a wake-up.
const MIN_TRIMMED_BYTES: usize = 2 << 20;
/// A large result is often followed by another, which would only fault the same pages in again.
const DELAY_MS: u64 = 2000;

thread_local! {
    static DUE_AT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Called after each step. Gives the time of the next one, which may be sooner than `wake_at`.
pub fn trim_when_due(now: u64, wake_at: Option<u64>) -> Option<u64> {
    match DUE_AT.get() {
        Some(due_at) if due_at <= now => {
            DUE_AT.set(None);
            allocator::trim();
        }
        None if allocator::size() >= MIN_TRIMMED_BYTES => DUE_AT.set(Some(now + DELAY_MS)),
        _ => {}
    }
    wake_at.into_iter().chain(DUE_AT.get()).min()
}

#[cfg(not(target_arch = "wasm32"))]
mod allocator {
    pub fn size() -> usize {
        0
    }

    pub fn trim() {}
}

/// talc is faster than the default allocator, which reading schemas spends much of its time in.
#[cfg(target_arch = "wasm32")]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout};
    use std::cell::UnsafeCell;

    use talc::cell::TalcCell;
    use talc::wasm::{WasmBinning, WasmGrowAndExtend};

    const PAGE_BYTES: usize = 64 << 10;
    /// Free blocks are looked for from 64 MiB down to 128 KiB.
    const BLOCK_BITS: std::ops::RangeInclusive<u32> = 17..=26;
    const MAX_BLOCKS: usize = 1024;

    struct Heap(UnsafeCell<TalcCell<WasmGrowAndExtend, WasmBinning>>);

    // SAFETY: an instance has one thread.
    unsafe impl Sync for Heap {}

    #[global_allocator]
    static HEAP: Heap = Heap(UnsafeCell::new(TalcCell::new(WasmGrowAndExtend::new())));

    // SAFETY: each call goes to talc as it came. The one exclusive reference, in `trim`, ends before any other call.
    unsafe impl GlobalAlloc for Heap {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            unsafe { (*self.0.get()).alloc(layout) }
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            unsafe { (*self.0.get()).dealloc(block, layout) }
        }

        unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            unsafe { (*self.0.get()).realloc(block, layout, size) }
        }
    }

    pub fn size() -> usize {
        std::arch::wasm32::memory_size::<0>() * PAGE_BYTES
    }

    /// Takes every large free block, so that it holds none of the allocator's own records, and has it discarded.
    pub fn trim() {
        let mut taken = Vec::with_capacity(MAX_BLOCKS);
        for bits in BLOCK_BITS.rev() {
            let layout = Layout::from_size_align(1 << bits, 1).expect("the size is small enough");
            // SAFETY: the size is not zero, and nothing else uses the allocator during the call.
            let take = || unsafe { (*HEAP.0.get()).get_mut().try_allocate(layout) };
            while taken.len() < MAX_BLOCKS
                && let Some(block) = take()
            {
                taken.push((block, layout));
            }
        }
        for (block, layout) in taken {
            // SAFETY: the block is ours until it is freed here, and WebAssembly's memory is always initialised.
            unsafe {
                crate::wit::memory::discard(std::slice::from_raw_parts(block.as_ptr(), layout.size()));
                HEAP.dealloc(block.as_ptr(), layout);
            }
        }
    }
}
