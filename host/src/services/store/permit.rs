//! A call's leave to write. Once [`WritePermit::withdraw`] has returned, no write under that permit
//! commits, so a caller who is told `timeout` is never contradicted later.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Mutex, MutexGuard};

use super::Lease;
use crate::base::failure::{Failure, Result};

pub(crate) struct WritePermit {
    /// Locked for the length of a commit.
    is_withdrawn: Mutex<bool>,
    /// The call, or one within it, has begun to change something, in the store or outside it.
    is_used: AtomicBool,
    enclosing: Option<Arc<Self>>,
    /// A write also needs this lease, if the call runs under one.
    lease: Option<Lease>,
}

impl WritePermit {
    pub(crate) fn new(lease: Option<Lease>) -> Arc<Self> {
        Arc::new(Self {
            is_withdrawn: Mutex::new(false),
            is_used: AtomicBool::new(false),
            enclosing: None,
            lease,
        })
    }

    /// For a nested call. It holds only while this one does.
    pub(crate) fn nested(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self {
            is_withdrawn: Mutex::new(false),
            is_used: AtomicBool::new(false),
            enclosing: Some(self.clone()),
            lease: self.lease,
        })
    }

    pub(crate) fn mark_used(&self) {
        for permit in self.chain() {
            permit.is_used.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn mark_used_if(&self, is_used: bool) {
        if is_used {
            self.mark_used();
        }
    }

    /// If it is not, running the call again does nothing twice.
    pub(crate) fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Relaxed)
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |permit| permit.enclosing.as_deref())
    }

    /// Waits only for a commit that has already begun.
    pub(crate) async fn withdraw(&self) {
        *self.is_withdrawn.lock().await = true;
    }

    pub(crate) fn lease(&self) -> Option<Lease> {
        self.lease
    }

    /// The permit holds until the result is dropped.
    pub(super) async fn hold(&self) -> Result<Vec<MutexGuard<'_, bool>>> {
        let mut held = Vec::new();
        let mut next = Some(self);
        while let Some(permit) = next {
            held.push(permit.is_withdrawn.lock().await);
            next = permit.enclosing.as_deref();
        }
        if held.iter().any(|is_withdrawn| **is_withdrawn) {
            return Err(Failure::unavailable("the call has ended"));
        }
        Ok(held)
    }
}
