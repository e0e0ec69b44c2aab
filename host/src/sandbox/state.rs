//! What the host keeps for one instance, and the limits that its store enforces.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};

use wasmtime::component::{InstancePre, ResourceTable};
use wasmtime::{Store, UpdateDeadline};

use super::Sandbox;
use super::memory::{self, Budget, Share};
use super::wasi::Wasi;
use crate::capabilities::Call;
use crate::rules::policy::Limit;

/// A guest needs a few, for its output, its timers, and each open file and request.
pub(super) const MAX_HANDLES: usize = 1024;

pub(crate) struct State {
    pub(super) call: CallSlot,
    pub(super) memory: Share,
    pub(super) handles: ResourceTable,
    pub(super) wasi: Wasi,
}

/// The call that an instance serves. Whatever a guest asks of the host begins by reaching it.
pub(super) struct CallSlot {
    /// None while the instance is a spare.
    call: Option<Call>,
    was_used: AtomicBool,
}

const NO_CALL: &str = "a spare is made only of a component whose start asks for nothing";

impl CallSlot {
    pub(super) fn fill(&mut self, call: Call) {
        self.call = Some(call);
    }

    pub(super) fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }
}

impl Deref for CallSlot {
    type Target = Call;

    fn deref(&self) -> &Call {
        self.was_used.store(true, Ordering::Relaxed);
        self.call.as_ref().expect(NO_CALL)
    }
}

impl DerefMut for CallSlot {
    fn deref_mut(&mut self) -> &mut Call {
        *self.was_used.get_mut() = true;
        self.call.as_mut().expect(NO_CALL)
    }
}

/// The limits that a store is made with.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Room {
    memory_bytes: usize,
    budget_bytes: usize,
    data_bytes: usize,
}

impl Room {
    pub(super) fn of(call: &Call) -> Self {
        let limits = &call.trace.grantee.limits;
        Self {
            memory_bytes: limits.bytes(Limit::MemoryMib),
            budget_bytes: memory::budget_bytes(call.settings()),
            data_bytes: limits.bytes(Limit::DataMib),
        }
    }

    /// Whether a call and a spare could both reach their limit, beside what is in use.
    pub(super) fn fits_twice(self, budget: &Budget) -> bool {
        let free = self.budget_bytes.saturating_sub(budget.used_bytes());
        self.memory_bytes <= free / 2
    }
}

impl Sandbox {
    pub(super) fn store(
        &self,
        linked: &InstancePre<State>,
        room: Room,
        call: Option<Call>,
    ) -> Store<State> {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let state = State {
            memory: Share::new(&self.budget, room.budget_bytes, room.memory_bytes),
            call: CallSlot {
                call,
                was_used: AtomicBool::new(false),
            },
            handles,
            wasi: Wasi::default(),
        };
        let mut store = Store::new(linked.engine(), state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(room.data_bytes);
        store.set_max_component_handles(MAX_HANDLES);
        store.set_epoch_deadline(1);
        // tokio's own yield lets it look for new requests first. A plain wake-up would not.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        store
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn no_spare_fits_into_memory_that_a_call_may_need() {
        let room = Room {
            memory_bytes: 20 * MIB,
            budget_bytes: 40 * MIB,
            data_bytes: MIB,
        };
        let budget = Arc::default();
        assert!(room.fits_twice(&budget));

        let running = Share::new(&budget, room.budget_bytes, room.memory_bytes);
        running.take(3 * MIB).unwrap();
        assert!(!room.fits_twice(&budget));
    }
}
