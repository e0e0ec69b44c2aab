//! Who may do what, as pure types. Nothing here touches a file, a socket or WebAssembly.

mod access;
mod grant;
pub(crate) mod hosts;
mod limits;
pub(crate) mod paths;
mod principal;

pub(crate) use self::access::{Access, Granted, Grants};
pub(crate) use self::grant::{Grant, Right};
pub(crate) use self::limits::{Limit, Limits};
pub(crate) use self::principal::{Place, Principal, ProjectLimit};
