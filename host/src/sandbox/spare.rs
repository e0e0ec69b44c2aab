//! An interpreter takes longer to instantiate than to answer. So while one is being called, its
//! next instance is made ahead, on another thread. That instance too serves only one call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedSemaphorePermit};
use tokio::task::JoinHandle;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use super::Sandbox;
use super::state::{Room, State};
use crate::capabilities::Call;

/// Over all components. The pool has room for them beside the calls.
pub(super) const MAX_SPARES: u32 = 16;
/// Python's and JavaScript's function tables are larger, and most compiled programs' are smaller.
const INTERPRETERS_TABLE_ELEMENTS: u64 = 4096;
/// A spare is made outside any call's CPU time, so a slow start gets none.
const MAX_START: Duration = Duration::from_millis(100);

/// Where a component's instances come from.
pub(super) struct Instances {
    pub(super) linked: InstancePre<State>,
    /// None for a component that is no interpreter.
    next: Option<Mutex<Option<Spare>>>,
}

struct Spare {
    room: Room,
    /// Until then it may wait for a thread, behind work of any length.
    has_begun: Arc<AtomicBool>,
    made: JoinHandle<wasmtime::Result<(Store<State>, Instance)>>,
    _place: OwnedSemaphorePermit,
}

impl Instances {
    pub(super) fn new(linked: InstancePre<State>) -> Self {
        let is_interpreter = linked
            .component()
            .resources_required()
            .and_then(|needs| needs.max_initial_table_size)
            .is_some_and(|elements| elements >= INTERPRETERS_TABLE_ELEMENTS);
        Self {
            linked,
            next: is_interpreter.then(Mutex::default),
        }
    }

    pub(super) fn drop_spare(&self) {
        if let Some(Ok(mut next)) = self.next.as_ref().map(Mutex::try_lock) {
            *next = None;
        }
    }

    #[cfg(test)]
    pub(super) fn has_spare(&self) -> bool {
        let next = self.next.as_ref().map(Mutex::try_lock);
        matches!(next, Some(Ok(next)) if next.is_some())
    }
}

impl Sandbox {
    /// An instance that no call has had.
    pub(super) async fn instantiate(
        &self,
        instances: &Instances,
        call: Call,
    ) -> wasmtime::Result<(Store<State>, Instance)> {
        let Instances { linked, next } = instances;
        let room = Room::of(&call);
        // One caller at a time deals with the spare, so a crowd starts no crowd of threads.
        let Some(Ok(mut next)) = next.as_ref().map(Mutex::try_lock) else {
            return instance_in(self.store(linked, room, Some(call)), linked).await;
        };
        if let Some((mut store, instance)) = take(&mut next, room).await {
            store.data_mut().call.fill(call);
            *next = self.begin_spare(linked, room);
            return Ok((store, instance));
        }

        let began = Instant::now();
        let (store, instance) = instance_in(self.store(linked, room, Some(call)), linked).await?;
        // A start that asks the host for nothing does the same each time, so it needs no call.
        if !store.data().call.was_used() && began.elapsed() < MAX_START {
            *next = self.begin_spare(linked, room);
        }
        Ok((store, instance))
    }

    fn begin_spare(&self, linked: &InstancePre<State>, room: Room) -> Option<Spare> {
        if !room.fits_twice(&self.budget) {
            return None;
        }
        let place = self.spares.clone().try_acquire_owned().ok()?;
        let store = self.store(linked, room, None);
        let linked = linked.clone();
        let has_begun = Arc::<AtomicBool>::default();
        let beginning = has_begun.clone();
        // A task would wait behind its spawner, on the same thread.
        let make = move || {
            beginning.store(true, Ordering::Relaxed);
            Handle::current().block_on(instance_in(store, &linked))
        };
        Some(Spare {
            room,
            has_begun,
            made: tokio::task::spawn_blocking(make),
            _place: place,
        })
    }
}

async fn instance_in(
    mut store: Store<State>,
    linked: &InstancePre<State>,
) -> wasmtime::Result<(Store<State>, Instance)> {
    let instance = linked.instantiate_async(&mut store).await?;
    Ok((store, instance))
}

/// None if there is no spare for those limits, it is not under way, or it has failed.
async fn take(next: &mut Option<Spare>, room: Room) -> Option<(Store<State>, Instance)> {
    let spare = next.as_mut()?;
    if spare.room != room || !spare.has_begun.load(Ordering::Relaxed) {
        next.take()?.made.abort();
        return None;
    }
    let made = (&mut spare.made).await;
    *next = None;
    made.ok()?.ok()
}
