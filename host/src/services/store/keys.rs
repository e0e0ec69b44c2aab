//! A family's keys, and the transactions that change them.

use std::sync::Arc;

use super::{Wakeup, WritePermit};
use crate::base::names::FamilyName;

/// Whose data a key is. The same key in two spaces is two keys.
#[derive(Clone, PartialEq, Debug)]
pub(crate) enum Space {
    /// The operator's own, which their tokens and agents use too. It holds what 1.0.0 stored.
    Operator,
    /// By the user's id.
    User(String),
    /// What is the project's space in that user's personal scope.
    Personal(String),
    /// By the project's id.
    Project(String),
    Deployment,
}

#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) space: Space,
    pub(crate) name: String,
}

#[derive(PartialEq, Debug)]
pub(crate) struct Item {
    pub(crate) name: String,
    pub(crate) value: Vec<u8>,
}

/// A page of keys, in the order of their bytes.
pub(crate) struct Scan {
    pub(crate) prefix: Key,
    pub(crate) after: Option<String>,
    pub(crate) max_items: u32,
    /// A page ends early rather than pass this, but it holds one item at least.
    pub(crate) max_bytes: usize,
}

/// One step of a transaction.
pub(crate) enum Change {
    Check(Key, Option<Vec<u8>>),
    Put(Key, Vec<u8>),
    Delete(Key),
    Wake(String, Box<Wakeup>),
    CancelWakeup(String),
    /// Sets a wake-up of that other family, by name. It counts toward that family's quota.
    WakeSubscriber(FamilyName, String, Box<Wakeup>),
}

pub(crate) struct Commit {
    pub(crate) changes: Vec<Change>,
    /// Whose wake-ups these are.
    pub(crate) user_id: Option<String>,
    /// It holds for that user's bytes, and apart from those for the shared ones.
    /// Over it, a family can still commit what does not grow it.
    pub(crate) quota_bytes: u64,
    pub(crate) permit: Arc<WritePermit>,
}

#[derive(PartialEq, Debug)]
#[must_use]
pub(crate) enum Committed {
    Yes,
    OverQuota,
}
