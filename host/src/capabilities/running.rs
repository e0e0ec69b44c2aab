//! Knows which calls are still at work, so that a family's claim ends with the call that holds it.
//! Only a call that has asked for its id is listed.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub(crate) struct RunningCalls(Arc<Mutex<HashSet<String>>>);

/// Dropping it takes the call off the list.
pub(super) struct Listed {
    calls: RunningCalls,
    pub(super) id: String,
}

impl RunningCalls {
    pub(super) fn list(&self, id: String) -> Listed {
        self.0.lock().insert(id.clone());
        Listed {
            calls: self.clone(),
            id,
        }
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.0.lock().contains(id)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.calls.0.lock().remove(&self.id);
    }
}
