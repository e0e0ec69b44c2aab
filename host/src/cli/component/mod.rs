//! `chamberlain component`: the operator's commands. They work with or without a running server.

mod list;
mod secret;

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Context, author, consent, project};
use crate::failure::{Failure, Result};
use crate::manifest::{Audience, Manifest};
use crate::policy::{Grant, Limit};
use crate::registry::{Admin, Candidate, Record, Workshop};
use crate::text::listed;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    #[command(flatten)]
    Author(author::Command),
    /// Install or upgrade a component, after showing what it asks for
    Add {
        file: PathBuf,
        /// Refuse a file with any other digest
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
        #[command(flatten)]
        agreement: Agreement,
    },
    /// List the components, or show one in full
    List { name: Option<String> },
    #[command(flatten)]
    Change(Change),
    /// Set, list or remove a secret that the server attaches to the component's requests
    Secret(secret::Arguments),
}

#[derive(clap::Args, Clone, Copy)]
pub(super) struct Agreement {
    /// Agree to the access without being asked
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Let it take a built-in's place
    #[arg(long)]
    pub(super) replace_built_in: bool,
}

#[derive(clap::Subcommand)]
pub(super) enum Change {
    /// Give grants, such as storage, 'files.read=docs/**' or http=example.com
    Grant {
        name: String,
        #[arg(required = true)]
        grants: Vec<Grant>,
        /// Only in this project, by path, id or label. Repeatable
        #[arg(long)]
        project: Vec<String>,
    },
    /// Take grants away. A kind alone, such as http, takes all of that kind
    Revoke {
        name: String,
        #[arg(required = true)]
        grants: Vec<String>,
    },
    /// Take a disabled component back into service
    Enable { name: String },
    /// Refuse its calls and hold its wake-ups. Its data stays
    Disable { name: String },
    /// Hide actions from agents, MCP clients, tokens and other components
    Hide {
        name: String,
        #[arg(required = true)]
        actions: Vec<String>,
    },
    /// Show hidden actions again
    Unhide {
        name: String,
        #[arg(required = true)]
        actions: Vec<String>,
    },
    /// Restore the previous version with its grants. Stored data stays as it is
    Rollback { name: String },
    /// Uninstall a component, and delete its secrets
    Remove {
        name: String,
        /// Delete its storage and wake-ups too
        #[arg(long)]
        purge: bool,
    },
    /// Set or show a value that the component can read. Secrets do not belong here
    Config {
        name: String,
        key: Option<String>,
        #[arg(allow_hyphen_values = true)]
        value: Option<String>,
        /// Remove the key
        #[arg(long, requires = "key", conflicts_with = "value")]
        unset: bool,
    },
    /// Set a limit. With no value, return it to the component's own
    Limit {
        name: String,
        limit: Limit,
        value: Option<u32>,
    },
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    let admin = || Admin::open(&context.local_home()?);
    match command {
        Command::Author(command) => author::run(context, command).await,
        Command::List { name } => list::run(context, &admin()?, name.as_deref()),
        Command::Secret(arguments) => secret::run(context, &admin()?, arguments),
        Command::Add {
            file,
            sha256,
            agreement,
        } => {
            let Candidate {
                manifest, digest, ..
            } = add(context, &file, sha256.as_deref(), agreement, false).await?;
            let result =
                json!({"name": manifest.name, "version": manifest.version, "digest": digest});
            context.output.result(
                result,
                &format!("Installed {} {}.", manifest.name, manifest.version),
                &manifest.name,
            );
            Ok(())
        }
        Command::Change(Change::Config {
            name,
            key,
            value: None,
            unset: false,
        }) => list::config(context, &admin()?.record(&name)?, key.as_deref()),
        Command::Change(change) => {
            let (name, what) = apply(context, &admin()?, change)?;
            context.announce_change().await;
            context.output.done(&format!("{name}: {what}."));
            Ok(())
        }
    }
}

/// With `only_if_new`, the operator is asked only about access that they have not agreed to before.
pub(super) async fn add(
    context: &Context,
    file: &Path,
    sha256: Option<&str>,
    agreement: Agreement,
    only_if_new: bool,
) -> Result<Candidate> {
    let home = context.local_home()?;
    let admin = Admin::open(&home)?;
    let install = async {
        let candidate = Workshop::open(&home)?.inspect(file, sha256).await?;
        let replaced = admin
            .check(&candidate, agreement.replace_built_in)
            .map_err(|failure| {
                failure
                    .code
                    .because(format!("{} is refused: {failure}", file.display()))
            })?;
        if !only_if_new || !consent::additions(&candidate.manifest, replaced.as_ref()).is_empty() {
            consent::ask(
                context.output,
                &consent::summary(&candidate, replaced.as_ref()),
                agreement.yes,
            )?;
        }
        admin.install(&candidate)?;
        context.announce_change().await;
        Ok(candidate)
    };
    let installed = install.await;
    admin.prune().and(installed)
}

/// The family's name, and what was done.
fn apply(context: &Context, admin: &Admin, change: Change) -> Result<(String, String)> {
    let switch = |name: &str, disabled| {
        admin.change(name, |installation, _| {
            installation.disabled = disabled;
            Ok(if disabled { "disabled" } else { "enabled" }.to_owned())
        })
    };
    let hide = |name: &str, actions: &[String], hidden| {
        admin.change(name, |installation, manifest| {
            for action in actions {
                let action = open_action(manifest, action)?;
                _ = if hidden {
                    installation.hidden.insert(action)
                } else {
                    installation.hidden.remove(&action)
                };
            }
            Ok(format!(
                "hidden from agents: {}",
                listed(&installation.hidden)
            ))
        })
    };
    let (what, name) = match change {
        Change::Grant {
            name,
            grants,
            project,
        } => (
            admin.grant(&name, grants, &project::limit(&context.home, &project)?),
            name,
        ),
        Change::Revoke { name, grants } => (admin.revoke(&name, &grants), name),
        Change::Enable { name } => (switch(&name, false), name),
        Change::Disable { name } => (switch(&name, true), name),
        Change::Hide { name, actions } => (
            hide(&name, &actions, true).and_then(|what| Ok(what + &dependents(admin, &name)?)),
            name,
        ),
        Change::Unhide { name, actions } => (hide(&name, &actions, false), name),
        Change::Rollback { name } => (admin.rollback(&name), name),
        Change::Remove { name, purge } => (
            admin
                .remove(&name, purge)
                .and_then(|what| admin.prune().map(|()| what)),
            name,
        ),
        Change::Config {
            name, key, value, ..
        } => (
            configure(admin, &name, key.unwrap_or_default(), value),
            name,
        ),
        Change::Limit { name, limit, value } => (set_limit(admin, &name, limit, value), name),
    };
    Ok((name, what?))
}

/// Warns of the components that call an action which is now hidden from them too.
fn dependents(admin: &Admin, name: &str) -> Result<String> {
    let hidden: Vec<String> = admin
        .record(name)?
        .installation
        .hidden
        .iter()
        .map(|action| format!("{name}.{action}"))
        .collect();
    let calls_one = |record: &Record| {
        record
            .manifest
            .needs
            .iter()
            .any(|need| hidden.iter().any(|action| need.covers_action(action)))
    };
    let names: Vec<String> = Record::all(Some(&admin.store))?
        .into_iter()
        .filter(|(_, record)| record.as_ref().is_ok_and(calls_one))
        .map(|(name, _)| name)
        .collect();
    Ok(if names.is_empty() {
        String::new()
    } else {
        format!(
            ". WARNING: these components may need a hidden action, and are refused it too: {}",
            listed(names)
        )
    })
}

fn open_action(manifest: &Manifest, written: &str) -> Result<String> {
    let name = written
        .strip_prefix(&format!("{}.", manifest.name))
        .unwrap_or(written);
    let open = || {
        manifest
            .actions
            .iter()
            .filter(|action| action.audience == Audience::Agents)
            .map(|action| action.name.clone())
    };
    open().find(|open| open == name).ok_or_else(|| {
        Failure::not_found(format!(
            "{} offers agents no action {written}; it offers {}",
            manifest.name,
            listed(open())
        ))
    })
}

/// The value stays out of the audit.
fn configure(admin: &Admin, name: &str, key: String, value: Option<String>) -> Result<String> {
    admin.change(name, |installation, _| match value {
        Some(value) => {
            installation.config.insert(key.clone(), value);
            Ok(format!("set the config key {key}"))
        }
        None => match installation.config.remove(&key) {
            Some(_) => Ok(format!("removed the config key {key}")),
            None => Err(Failure::not_found(format!(
                "{name} has no config key {key}"
            ))),
        },
    })
}

fn set_limit(admin: &Admin, name: &str, limit: Limit, value: Option<u32>) -> Result<String> {
    admin.change(name, |installation, manifest| {
        installation.limits.0.remove(&limit);
        if let Some(value) = value {
            limit.check(value).map_err(Failure::invalid)?;
            installation.limits.0.insert(limit, value);
        }
        Ok(format!(
            "{limit} is {}",
            value.unwrap_or(manifest.limits.get(limit))
        ))
    })
}
