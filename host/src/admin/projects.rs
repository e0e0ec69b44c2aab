//! Registers and unregisters project folders, in the settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Operation};
use crate::base::failure::{Failure, Result, blocking};
use crate::base::text::shorten;
use crate::rules::home::Home;
use crate::rules::policy::ProjectLimit;
use crate::rules::settings::{Editor, Project, Settings, SettingsFile};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProjectInfo {
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    pub(crate) label: String,
}

impl From<&Project> for ProjectInfo {
    fn from(project: &Project) -> Self {
        Self {
            id: project.id.clone(),
            path: project.path.clone(),
            label: project.label.clone(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProjectList {
    pub(crate) projects: Vec<ProjectInfo>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProjectChange {
    pub(crate) project: ProjectInfo,
    /// False if it was so already.
    pub(crate) changed: bool,
}

/// List the projects
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListProjects {}

impl Operation for ListProjects {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/projects";
    type Output = ProjectList;

    async fn run(self, admin: &Admin) -> Result<ProjectList> {
        let settings = admin.read_settings().await?;
        let projects = settings.projects.iter().map(ProjectInfo::from).collect();
        Ok(ProjectList { projects })
    }
}

/// Register a folder as a project
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct AddProject {
    /// Absolute, on the server.
    pub(crate) path: PathBuf,
    /// Default: the folder's name.
    pub(crate) label: Option<String>,
}

impl Operation for AddProject {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/projects";
    type Output = ProjectChange;

    async fn run(self, admin: &Admin) -> Result<ProjectChange> {
        let home = admin.home.clone();
        let added = blocking(move || add(&home, &self.path, self.label)).await?;
        if added.changed {
            admin.audit_project(&added.project, "added");
        }
        Ok(added)
    }
}

/// Unregister a project. Its files and sessions stay
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RemoveProject {
    /// Its id, label or absolute path.
    pub(crate) project: String,
}

impl Operation for RemoveProject {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/projects";
    type Output = ProjectChange;

    async fn run(self, admin: &Admin) -> Result<ProjectChange> {
        let home = admin.home.clone();
        let removed = blocking(move || {
            let editor = Editor::open(&home)?;
            let project = ProjectInfo::from(find(&editor.before, &self.project)?);
            editor.remove_project(&project.path);
            editor.save()?;
            Ok(project)
        });
        let project = removed.await?;
        admin.audit_project(&project, "removed");
        Ok(ProjectChange {
            project,
            changed: true,
        })
    }
}

/// This blocks.
pub(crate) fn add(home: &Home, folder: &Path, label: Option<String>) -> Result<ProjectChange> {
    let project = Project::at(folder, label);
    if !folder.is_absolute() || !project.path.is_dir() || project.path.to_str().is_none() {
        let shown = project.path.to_string_lossy();
        return Err(Failure::invalid(format!(
            "{} is not a directory with an absolute UTF-8 path",
            shorten(&shown, 300)
        )));
    }
    let editor = Editor::open(home)?;
    if let Some(known) = editor.before.projects.at(&project.path) {
        return Ok(ProjectChange {
            project: known.into(),
            changed: false,
        });
    }
    editor.add_project(&project);
    editor.save()?;
    Ok(ProjectChange {
        project: (&project).into(),
        changed: true,
    })
}

/// This blocks.
pub(super) fn find<'a>(settings: &'a Settings, name: &str) -> Result<&'a Project> {
    let by_path = || {
        let path = Some(Path::new(name)).filter(|path| path.is_absolute())?;
        settings.projects.at(&Project::at(path, None).path)
    };
    settings
        .projects
        .named(name)
        .or_else(by_path)
        .ok_or_else(|| {
            Failure::not_found(format!(
                "{} is no project's path, id or label",
                shorten(name, 300)
            ))
            .with_fix("`chamberlain projects` lists them")
        })
}

impl Admin {
    pub(super) async fn read_settings(&self) -> Result<Arc<Settings>> {
        let path = self.home.settings();
        blocking(move || Ok(SettingsFile::open(path)?.current())).await
    }

    /// Each name is a project's id, label or absolute path. With none, there is no limit.
    pub(super) async fn project_limit(&self, names: Vec<String>) -> Result<ProjectLimit> {
        let settings = self.read_settings().await?;
        blocking(move || {
            let paths = names
                .iter()
                .map(|name| Ok(find(&settings, name)?.path.clone()));
            paths.collect::<Result<_>>().map(ProjectLimit::to)
        })
        .await
    }

    fn audit_project(&self, project: &ProjectInfo, what: &str) {
        let subject = format!("project {}", project.label);
        self.audit_change(&subject, "", &format!("{what} {}", project.path.display()));
    }
}
