//! Formats and rules: what is written in the home and in manifests, and who may do what.

pub(crate) mod checkouts;
pub(crate) mod connector;
#[cfg(test)]
mod fuzz;
pub(crate) mod home;
pub(crate) mod hook;
pub(crate) mod manifest;
pub(crate) mod models;
pub(crate) mod policy;
pub(crate) mod private_variables;
pub(crate) mod settings;
pub(crate) mod signature;
