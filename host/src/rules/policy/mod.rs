//! Who may do what, as pure types. Nothing here touches a file, a socket or WebAssembly.

mod access;
mod authority;
#[cfg(test)]
mod authority_tests;
mod grant;
pub(crate) mod hosts;
mod limits;
mod mandate;
pub(crate) mod paths;
mod place;
mod reach;
pub(crate) mod topics;

pub(crate) use self::access::{Access, Granted, Grants};
pub(crate) use self::authority::{Authority, Delegation, Route};
pub(crate) use self::grant::{Grant, Right};
pub(crate) use self::limits::{Limit, Limits};
pub(crate) use self::mandate::{Actor, Basis, BasisKind, HookRef, Mandate, TokenRef, UserRef};
pub(crate) use self::place::{PERSONAL, Place, WORKSPACES};
pub(crate) use self::reach::{ActionLimit, ProjectLimit, Reach, ToolLimit};
