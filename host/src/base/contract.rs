//! The WIT package in Rust. Its plain records also serve as the services' own types.

wasmtime::component::bindgen!({
    path: "wit",
    world: "family",
    // Each host call runs in a span of its own.
    imports: { default: async | tracing },
    exports: { default: async },
    // Hosts send these to each other.
    additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
});

pub(crate) use self::chamberlain::component::*;

/// The package that components import, without its version.
pub(crate) const PACKAGE: &str = "chamberlain:component";
pub(crate) const VERSION: &str = "1.1.0";
