//! The WIT package in Rust. Its plain records also serve as the services' own types.

wasmtime::component::bindgen!({
    path: "wit",
    world: "family",
    imports: { default: async },
    exports: { default: async },
    additional_derives: [PartialEq],
});

pub(crate) use self::chamberlain::component::*;

/// The package that components import, without its version.
pub(crate) const PACKAGE: &str = "chamberlain:component";
pub(crate) const VERSION: &str = "1.0.0";
