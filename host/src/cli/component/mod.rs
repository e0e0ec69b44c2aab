//! `chamberlain component`: the operator's commands. They work with or without a running server.

mod list;
mod secret;

use std::path::PathBuf;

use serde_json::json;

use super::install::{self, Agreement};
use super::{Context, author, project};
use crate::failure::{Failure, Result};
use crate::manifest::{Audience, Manifest};
use crate::policy::{Grant, Limit};
use crate::registry::{Admin, Candidate, Record};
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
            } = install::add(context, &file, sha256.as_deref(), agreement, false).await?;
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

/// The family's name, and what was done.
fn apply(context: &Context, admin: &Admin, change: Change) -> Result<(String, String)> {
    let (what, name) = match change {
        Change::Grant {
            name,
            grants,
            project,
        } => {
            let projects = project::limit(&context.home, &project)?;
            (admin.grant(&name, grants, &projects)?, name)
        }
        Change::Revoke { name, grants } => (admin.revoke(&name, &grants)?, name),
        Change::Enable { name } => (set_disabled(admin, &name, false)?, name),
        Change::Disable { name } => (set_disabled(admin, &name, true)?, name),
        Change::Hide { name, actions } => {
            let what = set_hidden(admin, &name, &actions, true)?;
            let warning = dependents_warning(admin, &name)?;
            (format!("{what}{warning}"), name)
        }
        Change::Unhide { name, actions } => (set_hidden(admin, &name, &actions, false)?, name),
        Change::Rollback { name } => (admin.rollback(&name)?, name),
        Change::Remove { name, purge } => {
            let what = admin.remove(&name, purge)?;
            admin.prune()?;
            (what, name)
        }
        Change::Config {
            name, key, value, ..
        } => {
            let key = key.unwrap_or_default();
            (configure(admin, &name, key, value)?, name)
        }
        Change::Limit { name, limit, value } => (set_limit(admin, &name, limit, value)?, name),
    };
    Ok((name, what))
}

fn set_disabled(admin: &Admin, name: &str, disabled: bool) -> Result<String> {
    admin.change(name, |installation, _| {
        installation.disabled = disabled;
        Ok(if disabled { "disabled" } else { "enabled" }.to_owned())
    })
}

fn set_hidden(admin: &Admin, name: &str, actions: &[String], hidden: bool) -> Result<String> {
    admin.change(name, |installation, manifest| {
        for action in actions {
            let action = agent_action(manifest, action)?;
            if hidden {
                installation.hidden.insert(action);
            } else {
                installation.hidden.remove(&action);
            }
        }
        Ok(format!(
            "hidden from agents: {}",
            listed(&installation.hidden)
        ))
    })
}

/// Warns of the components that call an action which is now hidden from them too.
fn dependents_warning(admin: &Admin, name: &str) -> Result<String> {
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
    if names.is_empty() {
        return Ok(String::new());
    }
    Ok(format!(
        ". WARNING: these components may need a hidden action, and are refused it too: {}",
        listed(names)
    ))
}

/// The short name of an action that agents can call, written with or without the family's name.
fn agent_action(manifest: &Manifest, written: &str) -> Result<String> {
    let name = written
        .strip_prefix(&format!("{}.", manifest.name))
        .unwrap_or(written);
    let offered: Vec<&str> = manifest
        .actions
        .iter()
        .filter(|action| action.audience == Audience::Agents)
        .map(|action| action.name.as_str())
        .collect();
    if !offered.contains(&name) {
        return Err(Failure::not_found(format!(
            "{} offers agents no action {written}; it offers {}",
            manifest.name,
            listed(offered)
        )));
    }
    Ok(name.to_owned())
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
        let effective = value.unwrap_or(manifest.limits.get(limit));
        Ok(format!("{limit} is {effective}"))
    })
}
