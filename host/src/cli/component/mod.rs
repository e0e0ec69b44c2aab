//! `chamberlain component`: the operator's commands. They work with or without a running server.

mod list;
mod secret;
mod updates;

use serde_json::json;

use super::install::{self, Pending};
use super::{Context, author, logs, project, setup};
use crate::admin::components::{RemoveComponent, RollBack, SetEnabled};
use crate::admin::grants::{GiveGrants, RevokeGrants, SetHidden};
use crate::admin::settings::{SetConfig, SetLimit};
use crate::base::failure::{Failure, Result};
use crate::cli::help::example;
use crate::rules::policy::{Grant, Limit};
use crate::services::distribution::Source;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    #[command(flatten)]
    Author(author::Command),
    /// Install or upgrade a component, after showing what it asks for
    #[command(after_help = example("component add digest.wasm"))]
    Add {
        /// A .wasm file, oci://REGISTRY/NAME:TAG or an https address
        #[arg(value_name = "SOURCE")]
        source: String,
        #[command(flatten)]
        options: install::Options,
        #[command(flatten)]
        proof: install::Proof,
        #[command(flatten)]
        given: setup::Given,
    },
    /// List the components whose origin has another file now, with the new access that it asks for
    #[command(after_help = example("component outdated"))]
    Outdated,
    /// Install what each component's origin has now, after showing any new access
    #[command(after_help = example("component update digest"))]
    Update {
        /// The components. Default: all that came from a registry or an address
        names: Vec<String>,
        /// Agree to new access without being asked
        #[arg(short, long)]
        yes: bool,
    },
    /// Show a component's last 500 log lines and denials, from the running server
    #[command(after_help = example("component logs digest --follow"))]
    Logs {
        /// The component's name
        name: String,
        /// Go on printing new lines. With --json, one a line
        #[arg(short, long)]
        follow: bool,
    },
    /// List the components, or show one in full
    #[command(after_help = example("component list schedule"))]
    List {
        /// Show this one in full. Default: list all
        name: Option<String>,
    },
    #[command(flatten)]
    Change(Change),
    /// Set, list or remove a secret that the server attaches to the component's requests
    #[command(after_help = example("component secret webhook key --host example.com"))]
    Secret(secret::Arguments),
}

#[derive(clap::Subcommand)]
pub(super) enum Change {
    /// Give grants, such as storage, 'files.read=docs/**' or http=example.com
    #[command(after_help = example("component grant webhook http=example.com"))]
    Grant {
        /// The component's name
        name: String,
        /// The grants to give
        #[arg(required = true)]
        grants: Vec<Grant>,
        /// Only in this project, by path, id or label. Repeatable
        #[arg(long)]
        project: Vec<String>,
    },
    /// Take grants away. A kind alone, such as http, takes all of that kind
    #[command(after_help = example("component revoke webhook http"))]
    Revoke {
        /// The component's name
        name: String,
        /// The grants to take away
        #[arg(required = true)]
        grants: Vec<String>,
    },
    /// Take a disabled component back into service
    #[command(after_help = example("component enable browser"))]
    Enable {
        /// The component's name
        name: String,
    },
    /// Refuse its calls and hold its wake-ups. Its data stays
    #[command(after_help = example("component disable browser"))]
    Disable {
        /// The component's name
        name: String,
    },
    /// Hide actions from agents, MCP clients, tokens and other components
    #[command(after_help = example("component hide schedule delete"))]
    Hide {
        /// The component's name
        name: String,
        /// The actions, without the family's name
        #[arg(required = true)]
        actions: Vec<String>,
    },
    /// Show hidden actions again
    #[command(after_help = example("component unhide schedule delete"))]
    Unhide {
        /// The component's name
        name: String,
        /// The actions, without the family's name
        #[arg(required = true)]
        actions: Vec<String>,
    },
    /// Restore the previous version with its grants. Stored data stays as it is
    #[command(after_help = example("component rollback digest"))]
    Rollback {
        /// The component's name
        name: String,
    },
    /// Uninstall a component, and delete its secrets
    #[command(after_help = example("component remove digest --purge"))]
    Remove {
        /// The component's name
        name: String,
        /// Delete its storage and wake-ups too
        #[arg(long)]
        purge: bool,
    },
    /// Set or show a value that the component can read. Secrets do not belong here
    #[command(after_help = example("component config schedule maxRuns 8"))]
    Config {
        /// The component's name
        name: String,
        /// The key to set or show. Default: show all
        key: Option<String>,
        /// Its new value. Default: show the one that it has
        #[arg(allow_hyphen_values = true)]
        value: Option<String>,
        /// Remove the key
        #[arg(long, requires = "key", conflicts_with = "value")]
        unset: bool,
    },
    /// Set a limit. With no value, return it to the component's own
    #[command(after_help = example("component limit digest memory-mib 256"))]
    Limit {
        /// The component's name
        name: String,
        /// The limit to set
        limit: Limit,
        /// Its new value. Default: the component's own
        value: Option<u32>,
    },
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Author(command) => author::run(context, command).await,
        Command::List { name: None } => list::all(context).await,
        Command::List { name: Some(name) } => list::one(context, name).await,
        Command::Secret(arguments) => secret::run(context, arguments).await,
        Command::Change(change) => apply(context, change).await,
        Command::Outdated => updates::outdated(context).await,
        Command::Update { names, yes } => updates::update(context, names, yes).await,
        Command::Logs { name, follow } => logs::run(context, name, follow).await,
        Command::Add {
            source,
            options,
            proof,
            given,
        } => {
            // Not by clap, whose error would repeat an address with its credentials.
            let source: Source = source.parse().map_err(Failure::invalid)?;
            let pending = Pending::review(context, source, &options, &proof).await?;
            pending.confirm(context.output)?;
            let installed = pending.install(context, &given).await?;
            let (name, version) = (&installed.name, &installed.version);
            let result = json!({"name": name, "version": version, "digest": installed.digest});
            let message = format!("Installed {name} {version}.");
            context.output.result(result, &message, name);
            Ok(())
        }
    }
}

async fn apply(context: &Context, change: Change) -> Result<()> {
    let set_enabled = |name, enabled| context.change(SetEnabled { name, enabled });
    let set_hidden = |name, actions, hidden| {
        context.change(SetHidden {
            name,
            actions,
            hidden,
        })
    };
    match change {
        Change::Grant {
            name,
            grants,
            project,
        } => {
            let projects = project::resolve(context, project).await?;
            context
                .change(GiveGrants {
                    name,
                    grants,
                    projects,
                })
                .await
        }
        Change::Revoke { name, grants } => context.change(RevokeGrants { name, grants }).await,
        Change::Enable { name } => set_enabled(name, true).await,
        Change::Disable { name } => set_enabled(name, false).await,
        Change::Hide { name, actions } => set_hidden(name, actions, true).await,
        Change::Unhide { name, actions } => set_hidden(name, actions, false).await,
        Change::Rollback { name } => context.change(RollBack { name }).await,
        Change::Remove { name, purge } => context.change(RemoveComponent { name, purge }).await,
        Change::Config {
            name,
            key: Some(key),
            value,
            unset,
        } if unset || value.is_some() => context.change(SetConfig { name, key, value }).await,
        Change::Config { name, key, .. } => list::config(context, name, key).await,
        Change::Limit { name, limit, value } => {
            context.change(SetLimit { name, limit, value }).await
        }
    }
}
