//! Whose authority a task runs with: that of whoever wrote its prompt. Retiming or running a task
//! gives it no other, and changing how it runs narrows it. When that authority ends, the task
//! stops.

use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Failure, Reason, Result, authority, call};

/// A task with no author of its own is the operator's: a loop file's, or one that 1.0.0 stored.
fn operators_key() -> Result<String> {
    Ok(format!("operator/{}", call::project()?.id))
}

/// Keeps the operator's authority for the project. Only a trigger may call this, since it has that.
pub(crate) fn keep_operators() -> Result<()> {
    let key = operators_key()?;
    if storage::get(&key)?.is_some() {
        return Ok(());
    }
    let handle = authority::get_handle()?;
    storage::transact(|transaction| transaction.put(&key, &handle))
}

/// The handle that is stored under `key`, else the operator's.
/// Until the trigger has run in a new project, the caller stands in for the operator.
pub(crate) fn of(key: &str, transaction: &mut Transaction) -> Result<String> {
    if let Some(handle) = transaction.get(key)? {
        return Ok(handle);
    }
    storage::load(&operators_key()?)?.map_or_else(authority::get_handle, Ok)
}

/// Makes the caller the author, and returns their handle.
pub(crate) fn set_to_caller(key: &str, transaction: &mut Transaction) -> Result<String> {
    let handle = authority::get_handle()?;
    transaction.put(key, &handle)?;
    Ok(handle)
}

/// For a task that is to run.
pub(crate) fn check(handle: &str) -> Result<()> {
    authority::check(handle).map_err(|failure| {
        if failure.reason() != Some(Reason::AuthorityEnded) {
            return failure;
        }
        let message = format!(
            "this task cannot run, because {}; the operator can take it over with schedule.adopt",
            failure.message
        );
        Failure { message, ..failure }
    })
}
