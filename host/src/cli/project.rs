//! `chamberlain project`: registers and unregisters project folders in the settings.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Context, absolute};
use crate::admin::members::{AddMember, RemoveMember};
use crate::admin::projects::{AddProject, ListProjects, ProjectChange, RemoveProject};
use crate::base::failure::Result;
use crate::cli::help::example;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Register a folder, which agents and MCP clients can then work in
    #[command(after_help = example("project add ~/code/shop --label shop"))]
    Add {
        /// The folder to register
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
        /// What commands and agents call it. Default: the folder's name
        #[arg(long)]
        label: Option<String>,
    },
    /// Unregister a folder. Its files and sessions stay, and its tasks rest
    #[command(after_help = example("project remove shop"))]
    Remove {
        /// Its path, id or label
        project: String,
    },
    /// Let users work in a project, or end that
    #[command(subcommand)]
    Member(MemberCommand),
}

#[derive(clap::Subcommand)]
pub(super) enum MemberCommand {
    /// Let a user work in private clones of a project
    #[command(after_help = example("project member add shop first"))]
    Add(Member),
    /// End a membership, with the calls, turns and tasks that rest on it
    #[command(after_help = example("project member remove shop first"))]
    Remove(Member),
}

#[derive(clap::Args)]
pub(super) struct Member {
    /// Its path, id or label
    project: String,
    /// The user's name, from `user list`
    user: String,
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Add { folder, label } => {
            let path = absolute(&folder)?;
            let change = context.administer(AddProject { path, label }).await?;
            show(context, "Added", change);
        }
        Command::Remove { project } => {
            let project = resolve_one(context, project).await?;
            let change = context.administer(RemoveProject { project }).await?;
            show(context, "Removed", change);
        }
        Command::Member(MemberCommand::Add(Member { project, user })) => {
            let project = resolve_one(context, project).await?;
            context.change(AddMember { project, user }).await?;
        }
        Command::Member(MemberCommand::Remove(Member { project, user })) => {
            let project = resolve_one(context, project).await?;
            context.change(RemoveMember { project, user }).await?;
        }
    }
    Ok(())
}

fn show(context: &Context, verb: &str, ProjectChange { project, changed }: ProjectChange) {
    let what = if changed { verb } else { "Already there:" };
    let human = format!("{what} {} ({})", project.label, project.path.display());
    context
        .output
        .result(json!({"project": project}), &human, &project.id);
}

async fn resolve_one(context: &Context, name: String) -> Result<String> {
    Ok(resolve(context, vec![name]).await?.concat())
}

/// What is neither a project's id nor the label of just one is a path, and is made absolute.
pub(super) async fn resolve(context: &Context, names: Vec<String>) -> Result<Vec<String>> {
    if names.is_empty() {
        return Ok(names);
    }
    let projects = context.administer(ListProjects {}).await?.projects;
    let name_or_path = |name: String| {
        let named = projects
            .iter()
            .filter(|project| project.id == name || project.label == name);
        if named.count() == 1 {
            return Ok(name);
        }
        Ok(absolute(Path::new(&name))?.to_string_lossy().into_owned())
    };
    names.into_iter().map(name_or_path).collect()
}
