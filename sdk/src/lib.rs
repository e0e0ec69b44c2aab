//! Write a Chamberlain component in Rust.
//!
//! An action is a plain function over typed input and output. The input's fields and their doc
//! comments become the CLI's flags, the agent's tool schema and the host's input checks.
//!
//! ```
//! use chamberlain_sdk::{Action, Family, Result, fake};
//! use schemars::JsonSchema;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Input {
//!     /// Whom to greet
//!     who: String,
//! }
//!
//! #[derive(Serialize)]
//! struct Greeting {
//!     text: String,
//! }
//!
//! fn greet(input: Input) -> Result<Greeting> {
//!     Ok(Greeting { text: format!("Hello, {}", input.who) })
//! }
//!
//! fn family() -> Family {
//!     Family::new("hello", "0.1.0", "Greetings")
//!         .action(Action::new("greet", "Greet someone", greet).read_only())
//! }
//!
//! chamberlain_sdk::export!(family);
//!
//! let output = fake::call(family, "hello.greet", serde_json::json!({"who": "you"}))?;
//! assert_eq!(output["text"], "Hello, you");
//! # Ok::<(), chamberlain_sdk::Failure>(())
//! ```
//!
//! Outside WebAssembly, every host function is served by [`fake`], so `cargo test` just works.

mod action;
mod attachment;
mod failure;
#[cfg(not(target_family = "wasm"))]
pub mod fake;
mod family;
mod helpers;
mod host;
pub mod import;
mod json;
mod parameters;
mod prompt;
mod records;
pub mod selection;
mod setup;
mod transaction;
mod turn;
mod view;

pub use action::{Action, NoInput, ScopeRule};
pub use attachment::Attachment;
pub use bindings::chamberlain::component::types::{Code, Failure, ModelRef, Project, Selection};
pub use failure::{Reason, Result, if_found};
pub use family::{Family, Feature, Offered, Tool, Trigger};
pub use host::{
    actions, asks, authority, browser, call, catalog, connectors, events, feeds, files, http,
    inference, lifecycle, restrictions, review, sessions, settings, spaces, storage, workspaces,
    worktrees,
};
pub use setup::{Config, Number, Secret};
pub use view::{Cell, View};

/// The generated bindings, public only for [`export!`].
#[doc(hidden)]
#[allow(
    missing_docs,
    reason = "generated; the WIT package holds the documentation"
)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "family",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_guest",
        default_bindings_module: "chamberlain_sdk::bindings",
    });
}

/// Makes this crate a component. The argument is a `fn() -> Family`.
#[macro_export]
macro_rules! export {
    ($family:path) => {
        // Natively nothing is exported, and the family must not look unused.
        const _: fn() -> $crate::Family = $family;

        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Component;

            impl $crate::bindings::Guest for Component {
                fn describe() -> String {
                    $crate::report_panics();
                    $family().manifest().to_string()
                }

                fn invoke(action: String, input: String) -> $crate::Result<String> {
                    $crate::report_panics();
                    $family().invoke(&action, &input)
                }
            }

    $crate::bindings::export_guest!(Component with_types_in $crate::bindings);
        };
    };
}

/// Sends a panic's message to the host, which otherwise sees only a trap.
#[doc(hidden)]
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        call::log(call::Level::Error, &panic.to_string())
    }));
}
