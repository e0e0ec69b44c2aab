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

pub(super) fn run(context: &Context, admin: &Admin, arguments: Arguments) -> Result<()> {
    let Arguments {
        name,
        secret,
        host,
        in_url,
        ..
    } = arguments;
    let record = admin.record(&name)?;
    let Some(secret) = secret else {
        return list(context, admin, &name);
    };
    let what = match host {
        Some(host) => set(admin, &name, &secret, host, in_url)?,
        None => remove(admin, &name, &secret)?,
    };
    admin.audit_change(&name, &record.digest, what.clone());
    context.output.done(&format!("{name}: {what}."));
    Ok(())
}

fn list(context: &Context, admin: &Admin, family: &str) -> Result<()> {
    let secrets = admin.store.secrets(family)?;
    let rows = secrets
        .iter()
        .map(|(name, secret)| vec![name.clone(), secret.host.to_string()]);
    let shown = table(&[], rows);
    let described: Value = secrets
        .iter()
        .map(|(name, secret)| json!({"name": name, "host": secret.host.to_string()}))
        .collect();
    context
        .output
        .result(json!({"secrets": described}), &shown, &shown);
    Ok(())
}

fn set(
    admin: &Admin,
    family: &str,
    secret: &str,
    host: HostPattern,
    in_url: bool,
) -> Result<String> {
    if host.to_string().contains('*') {
        return Err(Failure::invalid(
            "a secret is bound to one host; name it without *",
        ));
    }
    let what = format!("set the secret {secret}, for {host} only");
    let bound = BoundSecret {
        host,
        value: read_value()?,
        in_url,
    };
    admin.store.set_secret(family, secret, &bound)?;
    Ok(what)
}

fn remove(admin: &Admin, family: &str, secret: &str) -> Result<String> {
    if !admin.store.remove_secret(family, secret)? {
        return Err(Failure::not_found(format!(
            "{family} has no secret {secret}"
        )));
    }
    Ok(format!("removed the secret {secret}"))
}

fn read_value() -> Result<Secret> {
    let stdin = std::io::stdin();
    let mut line = String::new();
    let terminal = tcgetattr(&stdin).ok().filter(|_| stdin.is_terminal());
    if let Some(mut silent) = terminal.clone() {
        _ = write!(std::io::stderr(), "Value: ");
        silent.local_modes = (silent.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(&stdin, OptionalActions::Now, &silent).doing("hide the input")?;
    }
    let read = stdin.read_line(&mut line);
    if let Some(terminal) = terminal {
        tcsetattr(&stdin, OptionalActions::Now, &terminal).doing("restore the terminal")?;
    }
    read.doing("read the value")?;
    let value = line.trim_start_matches('\u{feff}').trim();
    if value.len() < MIN_BYTES {
        return Err(Failure::invalid(format!(
            "give the secret's value on stdin, as one line of at least {MIN_BYTES} bytes"
        )));
    }
    Ok(Secret::new(value))
}
