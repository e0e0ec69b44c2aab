//! `component secret`. A value is read from stdin, because anyone can read a command line.

use serde_json::json;

use crate::admin::components::ShowComponent;
use crate::admin::secrets::{RemoveSecret, SetSecret};
use crate::base::failure::{Failure, Result};
use crate::cli::output::table;
use crate::cli::{Context, setup};
use crate::rules::policy::hosts::HostPattern;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The component's name
    name: String,
    /// The secret's name. Without it, the names and hosts are listed
    #[arg(requires = "change")]
    secret: Option<String>,
    /// Taken only so that the error for it does not repeat it.
    #[arg(hide = true)]
    value: Option<String>,
    /// The only host that it is sent to. The value is read from stdin
    #[arg(long, group = "change", requires = "secret")]
    host: Option<HostPattern>,
    /// Let the component have it put in the URL, and not only in a header
    #[arg(long, requires = "host")]
    in_url: bool,
    /// Remove the secret
    #[arg(long, group = "change", requires = "secret")]
    unset: bool,
}

pub(super) async fn run(context: &Context, arguments: Arguments) -> Result<()> {
    if arguments.value.is_some() {
        return Err(
            Failure::invalid("a secret's value is not taken from the command line")
                .with_fix("give it on stdin, since anyone can read a command line"),
        );
    }
    let Arguments {
        name,
        secret,
        host,
        in_url,
        ..
    } = arguments;
    // Also so that nobody types a value for a component that is not there.
    let details = context
        .administer(ShowComponent { name: name.clone() })
        .await?;
    match (secret, host) {
        (Some(secret), Some(host)) => {
            let set = SetSecret {
                name,
                secret,
                host: host.to_string(),
                value: setup::read_secret("Value:")?,
                in_url,
            };
            context.change(set).await
        }
        (Some(secret), None) => context.change(RemoveSecret { name, secret }).await,
        (None, _) => {
            let secrets = &details.secrets;
            let shown = table(
                &[],
                secrets
                    .iter()
                    .map(|secret| vec![secret.name.clone(), secret.host.clone()]),
            );
            context
                .output
                .result(json!({"secrets": secrets}), &shown, &shown);
            Ok(())
        }
    }
}
