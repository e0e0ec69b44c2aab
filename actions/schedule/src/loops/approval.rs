//! With `loopFiles: "confirm"`, a file's text becomes a task only once the operator has approved
//! just that text. Until then the task stays as it last was.

use std::collections::BTreeMap;

use chamberlain_sdk::{Failure, Result, call, settings, storage};

use crate::store::prefix;

/// The digest that was last approved, by file name.
type Approvals = BTreeMap<String, String>;

fn key() -> Result<String> {
    Ok(prefix("approved", &call::project()?.id))
}

pub(super) fn check(name: &str, digest: &str) -> Result<()> {
    if !settings::confirms_loop_files()? {
        return Ok(());
    }
    let approvals: Approvals = storage::load(&key()?)?.unwrap_or_default();
    if approvals
        .get(name)
        .is_some_and(|approved| approved == digest)
    {
        return Ok(());
    }
    Err(Failure::invalid(format!(
        "it is new or changed, and waits for the operator: read it, then run `chamberlain schedule approve --digest {digest}`"
    )))
}

pub(super) fn record(name: &str, digest: &str) -> Result<()> {
    let key = key()?;
    storage::transact(|transaction| {
        let mut approvals: Approvals = transaction.get(&key)?.unwrap_or_default();
        approvals.insert(name.to_owned(), digest.to_owned());
        transaction.put(&key, &approvals)
    })
}
