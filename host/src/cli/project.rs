//! `chamberlain project`: registers and unregisters project folders in the settings.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Context, absolute};
use crate::failure::{Failure, Result};
use crate::home::Home;
use crate::policy::ProjectLimit;
use crate::settings::{Editor, Project, Settings, SettingsFile};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Register a folder, which agents and MCP clients can then work in
    Add {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
        /// Default: the folder's name
        #[arg(long)]
        label: Option<String>,
    },
    /// Unregister a folder. Its files and sessions stay, and its tasks rest
    Remove {
        /// Its path, id or label
        project: String,
    },
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    let home = context.local_home()?;
    let (project, what) = match command {
        Command::Add { folder, label } => {
            let (project, is_new) = add(&home, &folder, label)?;
            (project, if is_new { "Added" } else { "Already there:" })
        }
        Command::Remove { project } => {
            let editor = Editor::open(&home)?;
            let project = find(&editor.before, &project)?;
            editor.remove_project(&project.path);
            editor.save()?;
            (project, "Removed")
        }
    };
    context.announce_change().await;
    let result =
        json!({"project": {"id": project.id, "path": project.path, "label": project.label}});
    context.output.result(
        result,
        &format!("{what} {} ({})", project.label, project.path.display()),
        &project.id,
    );
    Ok(())
}

/// The project, and whether it is new.
pub(super) fn add(home: &Home, folder: &Path, label: Option<String>) -> Result<(Project, bool)> {
    let project = Project::at(&absolute(folder)?, label);
    if !project.path.is_dir() || project.path.to_str().is_none() {
        return Err(Failure::invalid(format!(
            "{} is not a directory with a UTF-8 path",
            project.path.display()
        )));
    }
    let editor = Editor::open(home)?;
    if let Some(known) = editor.before.projects.at(&project.path) {
        return Ok((known.clone(), false));
    }
    editor.add_project(&project);
    editor.save()?;
    Ok((project, true))
}

fn find(settings: &Settings, name: &str) -> Result<Project> {
    let path = Project::at(&absolute(Path::new(name))?, None).path;
    let by_path = settings.projects.at(&path);
    let found = settings.projects.named(name).or(by_path).cloned();
    found.ok_or_else(|| {
        Failure::not_found(format!(
            "{name} is no project's path, id or label; `chamberlain projects` lists them"
        ))
    })
}

/// From the values of `--project`.
pub(super) fn limit(home: &Home, names: &[String]) -> Result<ProjectLimit> {
    let settings = SettingsFile::open(home.settings())?.current();
    names
        .iter()
        .map(|name| Ok(find(&settings, name)?.path))
        .collect::<Result<_>>()
        .map(ProjectLimit::to)
}
