//! The fake host's handles. Each is its authority's name behind a prefix.

use crate::fake::{JOINED, acting_as, with};
use crate::{Code, Failure, Reason, Result, actions};

const PREFIX: &str = "handle of ";

/// The authority's name.
pub(super) fn open(handle: &str) -> Result<String> {
    let name = handle.strip_prefix(PREFIX).map(str::to_owned);
    name.ok_or_else(|| Failure::new(Code::Denied, "that is no handle that this family was given"))
}

pub fn get_handle() -> Result<String> {
    Ok(with(|host| format!("{PREFIX}{}", host.authority)))
}

pub fn check(handle: &str) -> Result<()> {
    let name = open(handle)?;
    match with(|host| host.why_ended(&name)) {
        Some(reason) => Err(Failure::new(Code::Denied, reason).with_reason(Reason::AuthorityEnded)),
        None => Ok(()),
    }
}

pub fn narrow(handle: &str) -> Result<String> {
    open(handle)?;
    Ok(with(|host| format!("{handle}{JOINED}{}", host.authority)))
}

pub fn invoke_as(handle: &str, action: &str, input: &str) -> Result<String> {
    check(handle)?;
    acting_as(open(handle)?, || actions::invoke(action, input))
}
