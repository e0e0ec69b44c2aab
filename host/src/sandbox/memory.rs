//! Bounds a call's memories and tables together. wasmtime's `StoreLimits` counts each alone.

use wasmtime::ResourceLimiter;

pub(super) struct MemoryBudget {
    pub(super) left: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("out of memory")]
pub(super) struct OutOfMemory;

impl MemoryBudget {
    /// Ends the call, where a refused growth would leave the guest to abort with no reason.
    fn take(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.left = self.left.checked_sub(bytes).ok_or(OutOfMemory)?;
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take(desired.saturating_sub(current))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let new_elements = desired.saturating_sub(current);
        self.take(new_elements.saturating_mul(size_of::<usize>()))
    }

    /// The same as the pool's limit on a component's core instances.
    fn instances(&self) -> usize {
        128
    }
}
