//! Backups of the home, OpenCode's database and users' folders.
//!
//! Making one needs no pause of the server. Restoring one replaces nothing that exists.

mod archive;
mod create;
mod layout;
mod restore;
mod staging;
#[cfg(test)]
mod tests;
mod tree;
mod unpack;
pub(crate) mod user_database;

pub(crate) use self::create::create;
pub(crate) use self::restore::{Sessions, restore};
