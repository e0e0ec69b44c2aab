//! The WIT package in Rust. Its plain records also serve as the services' own types.

wasmtime::component::bindgen!({
    path: "wit",
    world: "family",
    // Each host call runs in a span of its own.
    imports: { default: async | tracing },
    exports: { default: async },
    additional_derives: [PartialEq],
});

pub(crate) use self::chamberlain::component::*;

/// The package that components import, without its version.
pub(crate) const PACKAGE: &str = "chamberlain:component";
pub(crate) const VERSION: &str = "1.1.0";
