//! What several families need beside the host's own functions. `host.rs` exports each item from
//! the interface that it belongs to.

use crate::sessions::{self, Decision};
use crate::{Code, Failure, Project, Result};

/// The start of the names of the branches that the built-ins make.
pub const BRANCH_PREFIX: &str = "openchamber/";

/// The call's scope.
///
/// # Errors
/// `invalid-input` when the call has none.
pub fn scope() -> Result<crate::call::Scope> {
    crate::call::get_scope().ok_or_else(|| Failure::invalid("name a directory or a projectId"))
}

/// The project of the call's scope.
///
/// # Errors
/// `not-found` when the directory belongs to no project.
pub fn project() -> Result<Project> {
    let scope = scope()?;
    scope.project.ok_or_else(|| {
        let directory = scope.directory;
        Failure::not_found(format!(
            "{directory} is in no project; the operator can add it with `chamberlain project add`"
        ))
    })
}

/// A random version 4 UUID.
pub fn uuid() -> String {
    let high = crate::call::random() & !0xf000 | 0x4000;
    let low = crate::call::random() >> 2 | 1 << 63;
    let hex = format!("{high:016x}{low:016x}");
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}

/// As [`sessions::reply`], and false if the request no longer waits. Someone else may have been
/// quicker, and refusing one request may end its neighbours.
///
/// # Errors
/// Those of [`sessions::reply`], except `not-found` and `conflict`.
pub fn try_reply(session_id: &str, request_id: &str, decision: &Decision) -> Result<bool> {
    match sessions::reply(session_id, request_id, decision) {
        Err(failure) if matches!(failure.code, Code::NotFound | Code::Conflict) => Ok(false),
        replied => replied.map(|()| true),
    }
}

/// The id of the session that a subagent's session works for, through any number of subagents.
/// For any other session, it is the id that was given.
///
/// # Errors
/// Those of [`sessions::get`].
pub fn root_of(session_id: &str) -> Result<String> {
    let mut id = session_id.to_owned();
    while let Some(parent) = sessions::get(&id)?.parent_id {
        id = parent;
    }
    Ok(id)
}
