//! `chamberlain user`: adds, lists, disables and removes users, and reports their usage.

use std::ffi::OsString;
use std::process::ExitCode;

use serde_json::json;

use super::Context;
use super::client::named_server;
use super::help::example;
use super::output::{table_or, time};
use crate::admin::users::{
    AddUser, ListUsers, ReadUsage, RemoveUser, SetUserEnabled, UsageRow, UserInfo,
};
use crate::base::failure::Result;
use crate::base::text::listed;
use crate::services::store::UserState;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Add a user. One who signs in with an issuer needs no adding
    #[command(after_help = example("user add first"))]
    Add {
        /// Lower-case letters, digits and dashes
        name: String,
    },
    /// List the users and their projects
    #[command(after_help = example("user list"))]
    List,
    /// Shut a user out, and end their calls, turns and tasks
    #[command(after_help = example("user disable first"))]
    Disable(Named),
    /// Let a disabled or removed user in again. Their tasks stay off
    #[command(after_help = example("user enable first"))]
    Enable(Named),
    /// Remove a user with their tokens and memberships. Their work stays
    #[command(after_help = example("user remove first --purge"))]
    Remove {
        #[command(flatten)]
        user: Named,
        /// Also delete their workspaces, sessions, tasks, memories and usage
        #[arg(long)]
        purge: bool,
    },
    /// Show users' model calls, tokens and cost, by day and model
    #[command(after_help = example("user usage first --since 7d"))]
    Usage {
        /// The user's name. Default: every user
        name: Option<String>,
        /// From the day of that time on, such as 7d or a date. Default: 30d
        #[arg(long, value_name = "TIME")]
        since: Option<String>,
    },
    /// Run an action's command in a user's place. The audit records that you did
    #[command(after_help = example("user as first session list"))]
    As {
        #[command(flatten)]
        user: Named,
        /// The command, without `chamberlain`
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "WORD"
        )]
        words: Vec<OsString>,
    },
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The user's name, from `user list`
    pub(super) name: String,
}

pub(super) async fn run(context: &Context, command: Command) -> Result<ExitCode> {
    let set_enabled = |name, enabled| context.change(SetUserEnabled { name, enabled });
    match command {
        Command::Add { name } => add(context, name).await?,
        Command::List => list(context).await?,
        Command::Disable(Named { name }) => set_enabled(name, false).await?,
        Command::Enable(Named { name }) => set_enabled(name, true).await?,
        Command::Remove { user, purge } => remove(context, user.name, purge).await?,
        Command::Usage { name, since } => usage(context, ReadUsage { user: name, since }).await?,
        Command::As { user, words } => {
            return Box::pin(super::visit(context, user.name, words)).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(context: &Context, name: String) -> Result<()> {
    let user = context.administer(AddUser { name }).await?;
    let name = &user.name;
    if named_server(&context.global).is_none() && !context.home.models().exists() {
        context.output.warn(&format!(
            "a server with users starts only with the model file {}",
            context.home.models().display()
        ));
    }
    let human = format!(
        "Added {name}. Give them a token with `chamberlain token create {name} --user {name}`."
    );
    context
        .output
        .result(json!({"user": user}), &human, &user.id);
    Ok(())
}

async fn remove(context: &Context, name: String, purge: bool) -> Result<()> {
    if purge {
        // So that a running server has stopped their runtime before its folder goes.
        let without_purge = RemoveUser {
            name: name.clone(),
            purge: false,
        };
        context.administer(without_purge).await?;
    }
    context.change(RemoveUser { name, purge }).await
}

async fn list(context: &Context) -> Result<()> {
    let list = context.administer(ListUsers {}).await?;
    let header = ["NAME", "STATE", "ADDED", "SUBJECT", "PROJECTS"];
    let none = "No users. Add one with `chamberlain user add NAME`.";
    let human = table_or(none, &header, list.users.iter().map(row));
    let names: Vec<&str> = list.users.iter().map(|user| user.name.as_str()).collect();
    context
        .output
        .result(json!(list), &human, &names.join("\n"));
    Ok(())
}

fn row(user: &UserInfo) -> Vec<String> {
    let state = match user.state {
        UserState::Active => "active",
        UserState::Disabled => "disabled",
        UserState::Removed => "removed",
    };
    vec![
        user.name.clone(),
        state.to_owned(),
        time(user.created_at as i64, None),
        user.subject
            .as_ref()
            .map(|named| named.subject.clone())
            .unwrap_or_default(),
        listed(user.projects.iter().map(|path| path.display())),
    ]
}

async fn usage(context: &Context, read: ReadUsage) -> Result<()> {
    let report = context.administer(read).await?;
    let header = [
        "USER", "DAY", "MODEL", "REQUESTS", "INPUT", "OUTPUT", "COST",
    ];
    let human = table_or(
        "No model calls.",
        &header,
        report.usage.iter().map(usage_row),
    );
    context.output.result(json!(report), &human, "");
    Ok(())
}

fn usage_row(used: &UsageRow) -> Vec<String> {
    vec![
        used.user.clone(),
        used.day.clone(),
        used.model.clone(),
        used.requests.to_string(),
        used.input_tokens.to_string(),
        used.output_tokens.to_string(),
        used.cost.to_string(),
    ]
}
