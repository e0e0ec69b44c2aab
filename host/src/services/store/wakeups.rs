//! Calls that components have asked for, kept until they have succeeded.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::to_json;
use crate::base::failure::Result;
use crate::rules::policy::Delegation;

#[derive(Serialize, Deserialize, Clone)]
pub(crate) struct Wakeup {
    /// The earliest time. It is 0 for one that waits for a session.
    pub(crate) at: u64,
    pub(crate) session: Option<String>,
    /// The session being blocked fires it too.
    pub(crate) on_block: bool,
    pub(crate) action: String,
    pub(crate) input: serde_json::Value,
    pub(crate) context: WakeupContext,
    /// Among several, the id of the host that has its session or its directory.
    #[serde(skip)]
    pub(crate) host: Option<String>,
}

impl Wakeup {
    pub(super) fn due_at(&self) -> i64 {
        i64::try_from(self.at).unwrap_or(i64::MAX)
    }

    /// The list of what its authority rests on, unless that is empty.
    pub(super) fn bases_json(&self) -> Result<Option<String>> {
        let bases = self.context.authority.mandate().rests_on();
        (!bases.is_empty()).then(|| to_json(bases)).transpose()
    }
}

/// What a wake-up keeps of the call that set it.
#[derive(Serialize, Deserialize, Clone)]
pub(crate) struct WakeupContext {
    pub(crate) directory: Option<PathBuf>,
    pub(crate) project: Option<PathBuf>,
    pub(crate) own_directories: Vec<PathBuf>,
    pub(crate) authority: Delegation,
}

/// Setting a wake-up's name again makes one with another id.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct WakeupId(pub(super) i64);

pub(crate) struct Pending {
    pub(crate) id: WakeupId,
    pub(crate) name: String,
    pub(crate) attempts: u32,
}

pub(crate) struct Due {
    pub(crate) pending: Vec<Pending>,
    /// By the store's clock, until the next timed one is due.
    pub(crate) next_in: Option<Duration>,
}

/// A claim, by its fencing number. It is lost once another holder has claimed the same work, which
/// they can as soon as it has expired.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Debug)]
pub(crate) struct Lease(pub(super) i64);

#[derive(Clone, Copy)]
pub(crate) enum Settlement {
    Done,
    RetryAfter(Duration),
}

/// Around the user's id at the start of a stored name.
const USER_MARK: char = '\u{1f}';

/// Keeps users' wake-ups apart: no two of them, and none of the operator's, get the same name.
pub(crate) fn stored_wakeup_name(user_id: Option<&str>, name: &str) -> String {
    if user_id.is_none() && !name.starts_with(USER_MARK) {
        return name.to_owned();
    }
    format!(
        "{USER_MARK}{}{USER_MARK}{name}",
        user_id.unwrap_or_default()
    )
}

/// The name that the family gave it.
pub(crate) fn own_wakeup_name(stored: &str) -> &str {
    let marked = stored
        .strip_prefix(USER_MARK)
        .and_then(|rest| rest.split_once(USER_MARK));
    marked.map_or(stored, |(_, name)| name)
}
