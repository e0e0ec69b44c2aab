//! What a server does as one of several hosts.

pub(super) mod passing;
mod presence;
mod routes;

pub(super) use self::presence::Presence;
pub(crate) use self::presence::host_name;
pub(super) use self::routes::{router, vouched};
