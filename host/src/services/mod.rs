//! What outlives a call and does its work. A service knows no component and no grant.

pub(crate) mod accounts;
mod aead;
pub(crate) mod audit;
pub(crate) mod backup;
pub(crate) mod browser;
pub(crate) mod confine;
pub(crate) mod connectors;
pub(crate) mod distribution;
pub(crate) mod files;
pub(crate) mod gate;
pub(crate) mod guard;
pub(crate) mod hosts;
pub(crate) mod http;
pub(crate) mod issuer;
pub(crate) mod ledger;
pub(crate) mod opencode;
pub(crate) mod proxy;
pub(crate) mod relay;
pub(crate) mod runtimes;
pub(crate) mod sealer;
pub(crate) mod sign_ins;
pub(crate) mod store;
mod subprocess;
pub(crate) mod workspaces;
pub(crate) mod worktrees;
