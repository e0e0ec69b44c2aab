//! Keeps one project from filling the storage that all share. A project may grow only while it
//! holds less than is still free, so there is always room for the others' tasks and runs.

use chamberlain_sdk::{Code, Failure, Result, storage};

/// `prefixes` are those of the project's keys.
pub(crate) fn is_used_up(prefixes: &[String]) -> Result<bool> {
    let usage = storage::get_usage()?;
    let free = usage.limit.saturating_sub(usage.used);
    // Measuring a project reads all its keys, and no project holds more than the family.
    if usage.used < free {
        return Ok(false);
    }
    let held: Result<u64> = prefixes.iter().map(|prefix| storage::measure(prefix)).sum();
    Ok(held? >= free)
}

pub(crate) fn used_up() -> Failure {
    Failure::new(
        Code::TooLarge,
        "this project's tasks and runs use its share of the storage; delete some tasks, or have \
         the operator raise it with `chamberlain component limit schedule storage-mib N`",
    )
}
