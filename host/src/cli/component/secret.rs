//! `component secret`. A value is read from stdin, because anyone can read a command line.

use std::io::{IsTerminal, Write};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use serde_json::{Value, json};

use crate::cli::Context;
use crate::cli::output::table;
use crate::failure::{Doing, Failure, Result};
use crate::policy::hosts::HostPattern;
use crate::registry::Admin;
use crate::secret::Secret;
use crate::store::BoundSecret;

/// A shorter one would be blanked out all over every response.
const MIN_BYTES: usize = 6;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The component
    name: String,
    /// The secret's name. Without it, the names and hosts are listed
    #[arg(requires = "change")]
    secret: Option<String>,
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

pub(super) fn run(
    context: &Context,
    admin: &Admin,
    Arguments {
        name,
        secret,
        host,
        in_url,
        ..
    }: Arguments,
) -> Result<()> {
    let record = admin.record(&name)?;
    let what = match (secret, host) {
        (None, _) => {
            let secrets = admin.store.secrets(&name)?;
            let shown = table(
                &[],
                secrets
                    .iter()
                    .map(|(name, secret)| vec![name.clone(), secret.host.to_string()]),
            );
            let described: Value = secrets
                .iter()
                .map(|(name, secret)| json!({"name": name, "host": secret.host.to_string()}))
                .collect();
            context
                .output
                .result(json!({"secrets": described}), &shown, &shown);
            return Ok(());
        }
        (_, Some(host)) if host.to_string().contains('*') => {
            return Err(Failure::invalid(
                "a secret is bound to one host; name it without *",
            ));
        }
        (Some(secret), Some(host)) => {
            let what = format!("set the secret {secret}, for {host} only");
            admin
                .store
                .set_secret(
                    &name,
                    &secret,
                    &BoundSecret {
                        host,
                        value: read_value()?,
                        in_url,
                    },
                )
                .map(|()| what)?
        }
        (Some(secret), None) if admin.store.remove_secret(&name, &secret)? => {
            format!("removed the secret {secret}")
        }
        (Some(secret), None) => {
            return Err(Failure::not_found(format!("{name} has no secret {secret}")));
        }
    };
    admin.note(&name, &record.digest, what.clone())?;
    context.output.done(&format!("{name}: {what}."));
    Ok(())
}

fn read_value() -> Result<Secret> {
    let (stdin, mut line) = (std::io::stdin(), String::new());
    let terminal = tcgetattr(&stdin).ok().filter(|_| stdin.is_terminal());
    if let Some(mut silent) = terminal.clone() {
        _ = write!(std::io::stderr(), "Value: ");
        silent.local_modes = (silent.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(&stdin, OptionalActions::Now, &silent).doing("hide the input")?;
    }
    let read = stdin.read_line(&mut line);
    terminal
        .map_or(Ok(()), |terminal| {
            tcsetattr(&stdin, OptionalActions::Now, &terminal)
        })
        .doing("restore the terminal")?;
    read.doing("read the value")?;
    match line.trim_start_matches('\u{feff}').trim() {
        value if value.len() < MIN_BYTES => Err(Failure::invalid(format!(
            "give the secret's value on stdin, as one line of at least {MIN_BYTES} bytes"
        ))),
        value => Ok(Secret::new(value)),
    }
}
