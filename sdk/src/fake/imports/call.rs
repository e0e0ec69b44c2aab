//! The fake `call`. Its clock moves only when an action sleeps or a test moves it.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::call::{Caller, Level, Scope, User};
use crate::fake::with;
use crate::{Failure, Result};

pub fn get_caller() -> Caller {
    with(|host| host.caller.clone())
}

pub fn get_user() -> Option<User> {
    with(|host| host.user.clone())
}

pub fn get_scope() -> Option<Scope> {
    with(|host| host.scope.clone())
}

pub fn is_own_scope() -> bool {
    with(|host| host.is_own_scope)
}

pub fn awake_since() -> u64 {
    with(|host| host.awake_since)
}

pub fn get_id() -> String {
    with(|host| host.call_id.clone())
}

pub fn is_running(id: &str) -> bool {
    with(|host| host.call_id == id || host.other_calls.iter().any(|other| other == id))
}

pub fn now() -> u64 {
    with(|host| host.now)
}

pub fn time_zone() -> String {
    "UTC".to_owned()
}

/// It knows epoch milliseconds, and whole minutes, hours and days.
pub fn parse_since(text: &str) -> Result<u64> {
    let units = [('m', 60_000), ('h', 3_600_000), ('d', 86_400_000)];
    let length = units.iter().find_map(|(unit, milliseconds)| {
        Some(text.strip_suffix(*unit)?.parse::<u64>().ok()? * milliseconds)
    });
    let time = length
        .map(|length| now().saturating_sub(length))
        .or(text.parse().ok());
    time.ok_or_else(|| Failure::invalid(format!("{text:?} must be a length of time")))
}

pub fn random() -> u64 {
    let mut hasher = DefaultHasher::new();
    with(|host| {
        host.random_calls += 1;
        host.random_calls.hash(&mut hasher);
    });
    hasher.finish()
}

pub fn sleep(milliseconds: u32) {
    with(|host| host.now += u64::from(milliseconds));
}

pub fn log(_: Level, message: &str) {
    with(|host| host.log.push(message.to_owned()));
}

pub fn progress(_: &str) {}
pub fn notice(message: &str) {
    with(|host| host.notices.push(message.to_owned()));
}

pub fn set_failure_details(details: &str) {
    with(|host| host.failure_details = serde_json::from_str(details).unwrap_or_default());
}

pub fn config(key: &str) -> Option<String> {
    with(|host| host.config.get(key).cloned())
}
