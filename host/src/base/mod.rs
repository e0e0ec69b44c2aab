//! Types and helpers that every layer shares.

pub(crate) mod clock;
pub(crate) mod contract;
pub(crate) mod failure;
pub(crate) mod locks;
pub(crate) mod metrics;
pub(crate) mod names;
pub(crate) mod pem;
pub(crate) mod process_memory;
pub(crate) mod rate;
pub(crate) mod secret;
pub(crate) mod spans;
pub(crate) mod text;
pub(crate) mod wasm_target;
