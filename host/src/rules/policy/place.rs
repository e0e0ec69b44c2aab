//! Where a call works. A user's place has paths that exist only for them: none is this machine's.

use std::path::{Path, PathBuf};

use super::UserRef;
use crate::base::contract::types;
use crate::rules::settings::Project;

/// The id of the project that stands for a user's personal scope.
pub(crate) const PERSONAL: &str = "personal";
/// Where a user's runtime has their workspaces.
pub(crate) const WORKSPACES: &str = "/workspaces";

/// A directory, and what it belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) directory: PathBuf,
    /// The project's checkout that holds the directory, else the directory.
    pub(crate) root: PathBuf,
    pub(crate) project: Option<Project>,
    /// The main checkout, if the directory lies in a linked worktree.
    pub(crate) worktree_of: Option<PathBuf>,
    /// Whose it is. Without one, the paths are real.
    pub(crate) user: Option<UserRef>,
}

impl Place {
    /// A user's scope as a whole, which has no files.
    pub(crate) fn of_user(user: UserRef, project: Option<Project>) -> Self {
        let directory = PathBuf::from(Self::scope_as_project(project.as_ref()).path);
        Self {
            root: directory.clone(),
            directory,
            project,
            worktree_of: None,
            user: Some(user),
        }
    }

    pub(crate) fn in_workspace(self, workspace: &str) -> Self {
        let directory = Path::new(WORKSPACES).join(workspace);
        Self {
            root: directory.clone(),
            directory,
            ..self
        }
    }

    /// The workspace that a directory of a runtime is.
    pub(crate) fn workspace_at(directory: &Path) -> Option<&str> {
        directory.strip_prefix(WORKSPACES).ok()?.to_str()
    }

    pub(crate) fn workspace(&self) -> Option<&str> {
        self.user.as_ref().and(Self::workspace_at(&self.directory))
    }

    /// What a user is shown of a project, or of their personal scope.
    pub(crate) fn scope_as_project(project: Option<&Project>) -> types::Project {
        let Some(project) = project else {
            return types::Project {
                id: PERSONAL.to_owned(),
                path: format!("/{PERSONAL}"),
                label: PERSONAL.to_owned(),
            };
        };
        let id = project.opaque_id();
        types::Project {
            path: format!("/projects/{id}"),
            id,
            label: project.label.clone(),
        }
    }

    /// The project as a component sees it.
    pub(crate) fn shown_project(&self) -> Option<types::Project> {
        if self.user.is_some() {
            return Some(Self::scope_as_project(self.project.as_ref()));
        }
        self.project.as_ref().map(Into::into)
    }

    /// The real path, which grants and tokens name.
    pub(crate) fn project_path(&self) -> Option<&Path> {
        self.project.as_ref().map(|project| project.path.as_path())
    }

    /// What its spending is counted under.
    pub(crate) fn account(&self) -> PathBuf {
        let Some(user) = &self.user else {
            return self.project_path().unwrap_or(&self.directory).to_owned();
        };
        let project = self.project_path().unwrap_or(Path::new(""));
        format!("user:{}{}", user.id, project.display()).into()
    }
}
