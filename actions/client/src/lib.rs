//! The `client` family: actions that an application offers with a prompt, and carries out itself.

#[cfg(target_os = "unknown")]
mod entropy;
mod invoke;
mod offer;
mod schema;
#[cfg(test)]
mod tests;

use chamberlain_sdk::{Action, Family, Feature, Offered};

chamberlain_sdk::export!(family);

/// The manifest and actions.
pub fn family() -> Family {
    Family::new(
        "client",
        env!("CARGO_PKG_VERSION"),
        "Let agents act in their user's own application",
    )
    .requires(&[Feature::Asks, Feature::Structures, Feature::Users])
    .needs(&["asks", "opencode.read", "storage", "wakeups"])
    .config(invoke::DEADLINE_SECONDS.declared())
    .offered(Offered::Never)
    .action(
        Action::new(
            "invoke",
            "For agents: have the application do what it has offered",
            invoke::invoke,
        )
        .example("--name zoom --input '{\"level\": 3}'")
        .timeout_seconds(invoke::MAX_DEADLINE_SECONDS + 30),
    )
    .action(
        Action::new(
            "offer",
            "For components: attach an application's actions to a prompt",
            offer::offer,
        )
        .example("--prompt-id msg_7c9e --actions '[]'"),
    )
    .action(Action::new("forget", "Delete an old offer", offer::forget).internal())
}
