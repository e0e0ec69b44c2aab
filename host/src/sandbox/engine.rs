//! Configures the engine. It pools instances where the address space allows, and otherwise
//! allocates them on demand.

use std::ffi::{OsStr, OsString};

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use super::spare::MAX_SPARES;

/// Calls at once, over all families.
pub(crate) const MAX_CALLS: u32 = 2048;

/// The function table of componentize-py's interpreter has about 10,000 entries.
const TABLE_ELEMENTS: usize = 50_000;

/// What a slot keeps mapped between calls, which then take no page fault for it. Where the kernel
/// tells which pages a call wrote, only those count, and this covers an interpreter's.
const KEPT_OF_WRITTEN: Kept = Kept {
    memory: 16 << 20,
    table: 256 << 10,
};
/// Before Linux 6.7 all of it is cleared after each call, so it only covers a small one.
const KEPT_OF_ALL: Kept = Kept {
    memory: 256 << 10,
    table: 16 << 10,
};

/// In bytes.
struct Kept {
    memory: usize,
    table: usize,
}

/// With this many slots warm, a call takes one of them before it takes a new one.
const WARM_SLOTS: u32 = 16;

/// What one caller's ordinary calls leave behind, also in an interpreter. Kept, that saves more
/// time than it is worth in memory.
const MAX_IDLE_STACKS: u32 = 4;
const MAX_IDLE_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Allocation {
    Pooled,
    OnDemand,
}

impl Allocation {
    /// How a child process is told of it.
    pub(crate) fn argument(self) -> &'static OsStr {
        OsStr::new(match self {
            Self::Pooled => "--pooled",
            Self::OnDemand => "--on-demand",
        })
    }

    pub(crate) fn named_in(arguments: &[OsString]) -> Self {
        if arguments
            .iter()
            .any(|word| word == Self::OnDemand.argument())
        {
            return Self::OnDemand;
        }
        Self::Pooled
    }
}

pub(super) fn create() -> wasmtime::Result<(Engine, Allocation)> {
    if let Ok(engine) = pooled() {
        return Ok((engine, Allocation::Pooled));
    }
    // The pool reserves terabytes of address space, which `ulimit -v` and small machines refuse.
    let engine = Engine::new(&config(Allocation::OnDemand))?;
    Ok((engine, Allocation::OnDemand))
}

pub(super) fn pooled() -> wasmtime::Result<Engine> {
    Engine::new(config(Allocation::Pooled).allocation_strategy(pool()))
}

/// Whether finished calls have left much memory in its pool. A pool never gives that back.
pub(super) fn is_swollen(engine: &Engine) -> bool {
    engine.pooling_allocator_metrics().is_some_and(|pool| {
        let bytes = pool.unused_memory_bytes_resident() + pool.unused_table_bytes_resident();
        bytes > MAX_IDLE_BYTES || pool.unused_warm_stacks() > MAX_IDLE_STACKS
    })
}

/// All that machine code depends on.
pub(super) fn config(allocation: Allocation) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    if allocation == Allocation::OnDemand {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(2 << 20)
            .memory_guard_size(64 << 10);
    }
    config
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(MAX_CALLS + MAX_SPARES)
        .total_stacks(MAX_CALLS + MAX_SPARES)
        .total_memories(MAX_CALLS + MAX_CALLS / 4);
    pool.total_tables(3 * MAX_CALLS)
        .total_core_instances(64 * MAX_CALLS)
        .table_elements(TABLE_ELEMENTS);
    pool.max_memories_per_component(4)
        .max_tables_per_component(8)
        .max_core_instances_per_component(128);
    pool.max_memories_per_module(4)
        .max_tables_per_module(4)
        .max_component_instance_size(8 << 20)
        .max_core_instance_size(4 << 20);
    let kept = if PoolingAllocationConfig::is_pagemap_scan_available() {
        KEPT_OF_WRITTEN
    } else {
        KEPT_OF_ALL
    };
    pool.linear_memory_keep_resident(kept.memory)
        .table_keep_resident(kept.table)
        .pagemap_scan(Enabled::Auto);
    pool.max_unused_warm_slots(WARM_SLOTS);
    pool
}
