//! A family's keys, and the transactions that change them.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Wakeup, WritePermit};
use crate::base::failure::{Code, Failure};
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

impl Space {
    /// How both stores write it.
    pub(super) fn column(&self) -> Cow<'static, str> {
        match self {
            Self::Operator => "".into(),
            Self::User(id) => format!("user:{id}").into(),
            Self::Personal(id) => format!("user:{id}:personal").into(),
            Self::Project(id) => format!("project:{id}").into(),
            Self::Deployment => "deployment".into(),
        }
    }

    pub(super) fn user_id(&self) -> Option<&str> {
        match self {
            Self::User(id) | Self::Personal(id) => Some(id),
            Self::Operator | Self::Project(_) | Self::Deployment => None,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) space: Space,
    pub(crate) name: String,
}

impl Key {
    /// For a check that has failed.
    pub(super) fn changed(&self) -> Failure {
        Code::Conflict.because(format!("the key {} has changed", self.name))
    }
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
